"""highD: NN_tracks.csv with its NN_tracksMeta.csv and NN_recordingMeta.csv."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.linking import link_tracks
from corner_metadrive.recordings.tables import File, Table, folder_of
from corner_metadrive.recordings.tracks import ENDING_LANES, Recording, make_tracks
from corner_metadrive.scene import Floats, Source

SOURCE = Source("highD", "By Krajewski, Bock, Kloeker and Eckstein (2018), for non-commercial research.")
COLUMNS = ("frame", "id", "x", "y", "width", "height", "xVelocity", "yVelocity")
# By drivingDirection: the column of its markings, and the sign of forward in x. Left has the other sign in y.
DIRECTIONS = {1: ("upperLaneMarkings", -1.0), 2: ("lowerLaneMarkings", 1.0)}
RAMP_LOCATION, RAMP_ROAD = 6, 4  # there, the outermost of so many upper lanes is an on-ramp


def name_of(file: File) -> str:
    return re.sub(r"_?tracks$", "", file.stem, flags=re.IGNORECASE) or file.stem


def companions(file: File) -> list[File]:
    """The tracksMeta and recordingMeta files."""
    beside = {other.name.lower(): other for other in folder_of(file).iterdir()}
    names = [f"{name_of(file)}_{kind}{file.suffix}" for kind in ("tracksMeta", "recordingMeta")]
    for name in names:
        if name.lower() not in beside:
            raise InputError(f"{file} is in highD's layout, and needs {name} beside it. Copy that from highD's data/.")
    return [beside[name.lower()] for name in names]


def read(table: Table) -> Iterator[Recording]:
    vehicles_file, meta_file = companions(table.file)
    about = Table(meta_file)
    numbers = ["frameRate", *["locationId"] * about.has("locationId")]
    meta = about.read(numbers, [column for column, _ in DIRECTIONS.values()]).unique()
    if len(meta) != 1 or not 0 < (meta["frameRate"][0] or 0) < np.inf:
        raise InputError(f"{meta_file} must have one row, with a positive frameRate.")
    rows = table.read(COLUMNS).with_columns(pl.col("id").cast(pl.Int64, strict=False))
    vehicles = _directions(vehicles_file, rows["id"].drop_nulls().unique())
    origin, ledger = str(table.file), Ledger()
    ledger.dropped["tracks listed in tracksMeta that have no rows"] = len(vehicles) - rows["id"].drop_nulls().n_unique()
    upper = pl.col("id").is_in(vehicles.filter(drivingDirection=1)["id"].to_list())
    forward = pl.col("forward")
    samples = rows.with_columns(forward=pl.when(upper).then(-1.0).otherwise(1.0)).select(
        "id",
        "forward",
        time=pl.col("frame") / meta["frameRate"][0],
        x=forward * (pl.col("x") + pl.col("width") / 2),
        y=-forward * (pl.col("y") + pl.col("height") / 2),
        length="width",
        width="height",
        vx=forward * pl.col("xVelocity"),
        vy=-forward * pl.col("yVelocity"),
    )
    samples, carriageways = link_tracks(samples, origin, ledger), []
    for column, sign in DIRECTIONS.values():
        if len(side := samples.filter(forward=sign)):
            edges = np.sort(-sign * _markings(meta[column][0], column, meta_file))
            if sign < 0 and len(edges) == RAMP_ROAD + 1 and meta.row(0, named=True).get("locationId") == RAMP_LOCATION:
                edges = edges[1:]
                ledger.dropped[ENDING_LANES] += 1
            carriageways += make_tracks(side, origin, ledger, edges)
    yield Recording(name_of(table.file), carriageways, ledger)


def _directions(file: File, ids: pl.Series) -> pl.DataFrame:
    """id and drivingDirection, once for each vehicle. All of `ids` are among them."""
    vehicles = Table(file).read(["id", "drivingDirection"]).cast(pl.Int64, strict=False).drop_nulls().unique()
    vehicles = vehicles.filter(pl.col("drivingDirection").is_in(list(DIRECTIONS)) & pl.col("id").is_unique())
    if len(unknown := np.setdiff1d(ids.to_numpy(), vehicles["id"].to_numpy())):
        raise InputError(
            f"{file} does not give one drivingDirection (1 or 2) for vehicle {unknown[0]}. "
            "Check that it is whole, and from the same recording as the tracks."
        )
    return vehicles


def _markings(text: str | None, column: str, file: File) -> Floats:
    try:
        markings = np.array(str(text).replace(",", ".").strip(";").split(";"), dtype=float)
    except ValueError:
        markings = np.empty(0)
    if len(markings) < 2:
        raise InputError(
            f"{file}: {column} is {text!r}, but must be like 8.51;12.59;16.43. "
            "If the file's separator is a semicolon too, put the markings in quotes."
        )
    return markings
