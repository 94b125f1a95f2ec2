"""The plain track table, for a company's own logs: box centres in metres on one straight carriageway."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corner_metadrive.recordings.lanes import road_of
from corner_metadrive.recordings.tables import File, Table, folder_of, read_json, vehicle_ids
from corner_metadrive.recordings.tracks import Recording, make_tracks
from corner_metadrive.scene import Source

SOURCE = Source("own track tables")
NUMBERS = ("time", "x", "y", "length", "width")
COLUMNS = ("id", *NUMBERS)


@dataclass(frozen=True)
class RoadFile:
    lane_edges: list[float]  # m, in the table's y


def companions(file: File) -> list[File]:
    """The table's own NAME.road.json, or else its folder's road.json, if there is one."""
    roads = (folder_of(file) / name for name in (f"{file.stem}.road.json", "road.json"))
    return [road for road in roads if road.is_file()][:1]


def read(table: Table) -> Iterator[Recording]:
    edges = None
    for road in companions(table.file):
        edges = road_of(np.sort(read_json(road, RoadFile).lane_edges), str(road)).lane_edges
    rows = table.read(NUMBERS, ["id"])
    samples = rows.with_columns(id=vehicle_ids(rows["id"], str(table.file)))
    dropped = Counter[str]()
    carriageways = make_tracks(samples, str(table.file), dropped, edges)
    yield Recording(table.file.stem, carriageways, +dropped)
