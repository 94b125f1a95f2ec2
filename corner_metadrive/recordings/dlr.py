"""DLR Highway Traffic: map coordinates at 20 Hz, on a curved road without lanes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.checks import require_values
from corner_metadrive.recordings.lanes import infer_lane_edges
from corner_metadrive.recordings.tables import Table, seconds, vehicle_ids
from corner_metadrive.recordings.tracks import Recording, make_tracks
from corner_metadrive.scene import Floats, Source

SOURCE = Source(
    "DLR Highway Traffic (A39)", "By the German Aerospace Center (DLR), doi:10.5281/zenodo.14012005, CC BY-NC-SA 4.0."
)
COLUMNS = ("timestamp", "id", "center_easting", "center_northing", "dimension_length", "dimension_width")
MIN_TRAVEL = 20.0  # m: a shorter track has no clear direction
MIN_VEHICLES = 3  # in a direction


def read(table: Table) -> Iterator[Recording]:
    origin = str(table.file)
    rows = table.read(COLUMNS[2:], COLUMNS[:2])
    require_values(rows, origin)
    rows = rows.select(
        id=vehicle_ids(rows["id"], origin),
        time=seconds(rows["timestamp"], origin),
        x="center_easting",
        y="center_northing",
        length="dimension_length",
        width="dimension_width",
    )
    rows = rows.with_columns(pl.col("time") - pl.col("time").min().floor()).sort("id", "time")
    journeys = (
        rows.drop_nulls().group_by("id", maintain_order=True).agg(pl.col("x", "y").last() - pl.col("x", "y").first())
    )
    travel = journeys.select("x", "y").to_numpy()
    distance = np.hypot(*travel.T)
    if (distance > MIN_TRAVEL).sum() < MIN_VEHICLES:
        raise InputError(f"{origin} has too few moving vehicles to find the road. Give a longer recording.")
    axis = np.linalg.eigh(travel.T @ travel)[1][:, -1]
    axis *= np.sign(axis[1]) or 1  # northbound first
    along = travel @ axis
    if np.mean((np.abs(along) < 0.7 * distance)[distance > MIN_TRAVEL]) > 0.1:
        raise InputError(
            f"{origin}: traffic crosses or turns, as in DLR Urban Traffic. Only motorways can be used: "
            "give DLR Highway Traffic."
        )

    carriageways, dropped = [], Counter[str]()
    for sign in (1, -1):
        ids = journeys["id"].filter(sign * along > MIN_TRAVEL).to_list()
        if len(ids) >= MIN_VEHICLES:
            samples, edges = _in_road_frame(rows.filter(pl.col("id").is_in(ids)), sign * axis, origin, dropped)
            carriageways += make_tracks(samples, origin, dropped, edges)
            rows = rows.filter(~pl.col("id").is_in(ids).fill_null(False))
    dropped["tracks that follow no carriageway"] = rows["id"].n_unique()
    yield Recording(table.file.stem, carriageways, +dropped)


def _in_road_frame(
    samples: pl.DataFrame, forward: Floats, origin: str, dropped: Counter[str]
) -> tuple[pl.DataFrame, Floats]:
    """One direction's samples, straightened and cut to where there are no ramps, and its lane edges."""
    from corner_metadrive.recordings import road_frame  # scipy is slow to import, and highD needs none of it

    east, north = (pl.col(name) - pl.col(name).median() for name in "xy")
    samples = samples.with_columns(x=east * forward[0] + north * forward[1], y=north * forward[0] - east * forward[1])
    along, across = samples.drop_nulls().select("x", "y").to_numpy().T
    line = road_frame.fit_line(along, across, origin)
    x, y = road_frame.straighten(line, *samples.select("x", "y").to_numpy().T)
    samples = samples.with_columns(x=pl.Series(x, nan_to_null=True), y=pl.Series(y, nan_to_null=True))
    edges = infer_lane_edges(samples.drop_nulls()["y"].to_numpy(), origin)
    kept = samples.filter(
        pl.col("x").is_between(*road_frame.longest_without_ramps(samples.drop_nulls(), edges)).fill_null(True)
    )
    dropped["rows at ramps and beyond them"] += len(samples) - len(kept)
    return kept, edges
