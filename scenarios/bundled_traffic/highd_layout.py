"""Write two carriageways as one highD recording. The columns about neighbours and sight are left out."""

from pathlib import Path

import numpy as np
import polars as pl

from corner_metadrive.scene import DT

from .conditions import Condition
from .sumo_files import SECTION

VERGE = 4.0  # m from the top of the picture to the upper road
MEDIAN = 5.0  # m between the roads
DECIMALS = 4  # highD has 2, but differences of centimetres would make slow vehicles jitter


def write_recording(
    folder: Path, number: int, condition: Condition, lane_width: float, upper: pl.DataFrame, lower: pl.DataFrame
) -> None:
    """Each table is in its own road's frame. In the picture y points down, and the upper road runs to -x."""
    upper_markings = VERGE + lane_width * np.arange(condition.lanes + 1)
    lower_markings = upper_markings - VERGE + upper_markings[-1] + MEDIAN
    rows = pl.concat([_in_picture(upper, 1, upper_markings[0]), _in_picture(lower, 2, lower_markings[-1])])
    entry = pl.col("frame").min().over("drivingDirection", "vehicle")
    rows = rows.with_columns(
        id=pl.struct(entry, "drivingDirection", "vehicle").rank("dense"),
        laneId=1 + np.searchsorted([*upper_markings, *lower_markings], rows["y"] + rows["height"] / 2),
    ).sort("id", "frame")
    vehicles = _tracks_meta(rows)
    trucks = (vehicles["class"] == "Truck").sum()
    recording = {
        "id": number,
        "frameRate": round(1 / DT),
        "locationId": condition.lanes,
        "speedLimit": -1.0,
        "duration": float(condition.duration),
        "totalDrivenDistance": vehicles["traveledDistance"].sum(),
        "totalDrivenTime": len(rows) * DT,
        "numVehicles": len(vehicles),
        "numCars": len(vehicles) - trucks,
        "numTrucks": trucks,
        "upperLaneMarkings": ";".join(f"{y:.2f}" for y in upper_markings),
        "lowerLaneMarkings": ";".join(f"{y:.2f}" for y in lower_markings),
    }
    tracks = rows.select("frame", "id", pl.exclude("frame", "id", "vehicle", "class", "drivingDirection"))
    tracks.write_csv(folder / f"{number:02}_tracks.csv", float_precision=DECIMALS)
    vehicles.write_csv(folder / f"{number:02}_tracksMeta.csv", float_precision=2)
    pl.DataFrame(recording).write_csv(folder / f"{number:02}_recordingMeta.csv", float_precision=2)


def _in_picture(table: pl.DataFrame, direction: int, right_edge: float) -> pl.DataFrame:
    """highD gives a box's upper left corner, and calls its length `width` and its width `height`."""
    forward, start = (-1, SECTION) if direction == 1 else (1, 0)
    return table.select(
        "vehicle",
        pl.when("truck").then(pl.lit("Truck")).otherwise(pl.lit("Car")).alias("class"),
        drivingDirection=direction,
        frame=pl.col("frame") + 1,
        x=start + forward * pl.col("x") - pl.col("length") / 2,
        y=right_edge - forward * pl.col("y") - pl.col("width") / 2,
        width="length",
        height="width",
        xVelocity=forward * pl.col("vx"),
        yVelocity=-forward * pl.col("vy"),
        xAcceleration=forward * pl.col("ax"),
        yAcceleration=-forward * pl.col("ay"),
    )


def _tracks_meta(rows: pl.DataFrame) -> pl.DataFrame:
    speed = pl.col("xVelocity").abs()
    return rows.group_by("id", maintain_order=True).agg(
        pl.first("width", "height"),
        pl.min("frame").alias("initialFrame"),
        pl.max("frame").alias("finalFrame"),
        pl.len().alias("numFrames"),
        pl.first("class", "drivingDirection"),
        traveledDistance=pl.max("x") - pl.min("x"),
        minXVelocity=speed.min(),
        maxXVelocity=speed.max(),
        meanXVelocity=speed.mean(),
        numLaneChanges=(pl.col("laneId").diff() != 0).sum(),
    )
