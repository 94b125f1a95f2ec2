"""DLR Highway Traffic: map coordinates at 20 Hz, on a curved road without lanes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from corner_metadrive.recordings.lanes import infer_lane_edges
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.linking import link_tracks
from corner_metadrive.recordings.tables import Table, vehicle_ids
from corner_metadrive.recordings.tracks import Recording, make_tracks
from corner_metadrive.scene import Floats, Source

SOURCE = Source(
    "DLR Highway Traffic (A39)", "By the German Aerospace Center (DLR), doi:10.5281/zenodo.14012005, CC BY-NC-SA 4.0."
)
COLUMNS = ("timestamp", "id", "center_easting", "center_northing", "dimension_length", "dimension_width")
OTHER_TABLES = r"(traffic-volume|road-condition|weather)_.*"  # that the download has beside its tracks
BIN = 10.0  # m along the road
RAMP_SHARE = 0.02  # of the vehicles passing a place are beside the lanes
RAMP_MARGIN = 50.0  # m


def read(table: Table) -> Iterator[Recording]:
    from corner_metadrive.recordings.road_frame import carriageways  # scipy is slow to import, and highD needs none

    origin, ledger = str(table.file), Ledger()
    rows = table.read(("timestamp", *COLUMNS[2:]), ["id"], clock="timestamp")
    rows = rows.select(
        id=vehicle_ids(rows["id"], origin),
        time=pl.col("timestamp") - pl.col("timestamp").min().floor(),
        x="center_easting",
        y="center_northing",
        length="dimension_length",
        width="dimension_width",
    )
    sides = []
    for samples in carriageways(link_tracks(rows, origin, ledger), origin, ledger):
        edges = infer_lane_edges(samples.select("x", "y").to_numpy(), origin)
        kept = samples.filter(pl.col("x").is_between(*_longest_without_ramps(samples, edges)))
        ledger.dropped["rows at ramps and beyond them"] += len(samples) - len(kept)
        sides += make_tracks(kept, origin, ledger, edges)
    yield Recording(table.file.stem, sides, ledger)


def _longest_without_ramps(samples: pl.DataFrame, edges: Floats) -> tuple[float, float]:
    """The x from and to which nearly all traffic is within the lanes."""
    places = samples.group_by(place=(pl.col("x") / BIN).floor() * BIN).agg(
        passing=pl.col("id").n_unique(), beside=pl.col("id").filter(~pl.col("y").is_between(*edges[[0, -1]])).n_unique()
    )
    ramps = places.filter(pl.col("beside") > pl.max_horizontal(1, RAMP_SHARE * pl.col("passing")))["place"].to_numpy()
    start, end = np.quantile(places["place"].to_numpy(), [0, 1])
    bounds = np.r_[start - RAMP_MARGIN, np.sort(ramps), end + BIN + RAMP_MARGIN]
    longest = np.diff(bounds).argmax()
    return bounds[longest] + RAMP_MARGIN, bounds[longest + 1] - RAMP_MARGIN
