"""The plain track table, for a company's own logs: box centres in metres, in any frame that is fixed to the ground."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.lanes import laid_on, road_of
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.linking import link_tracks
from corner_metadrive.recordings.tables import File, Table, folder_of, read_json, vehicle_ids
from corner_metadrive.recordings.tracks import Recording, make_tracks
from corner_metadrive.recordings.travel import STEP, Paths
from corner_metadrive.scene import Floats, Source

SOURCE = Source("own track tables")
NUMBERS = ("time", "x", "y", "length", "width")
COLUMNS = ("id", *NUMBERS)
LINE_SCALE = 10.0  # m: a given centre line's kinks and noise are smoothed over this
OVERHANG = 10.0  # m beyond a centre line's ends, up to which rows are kept
AT_REST = 0.01  # m
FLOWING = 12.0  # m/s: faster than vehicles pass each other
STRAIGHTENED = "carriageways straightened, since they curve or do not run along x"

Side = tuple[pl.DataFrame, Floats | None]  # a carriageway's samples in its own frame, and its lane edges if known


@dataclass(frozen=True)
class RoadFile:
    lane_edges: list[float] | None = None  # m, in the table's y, or to the left of the centre line
    centre_line: list[tuple[float, float]] | None = None  # the table's x and y, in the direction of travel
    center_line: list[tuple[float, float]] | None = None  # the same


def companions(file: File) -> list[File]:
    """The table's own NAME.road.json, or else its folder's road.json, if there is one."""
    roads = (folder_of(file) / name for name in (f"{file.stem}.road.json", "road.json"))
    return [road for road in roads if road.is_file()][:1]


def read(table: Table) -> Iterator[Recording]:
    origin, ledger = str(table.file), Ledger()
    edges, line = next(map(_read_road, companions(table.file)), (None, None))
    rows = table.read(NUMBERS, ["id"], clock="time")
    samples = link_tracks(rows.with_columns(id=vehicle_ids(rows["id"], origin)), origin, ledger)
    _require_fixed_frame(samples, origin)
    samples = samples.with_columns(map_x="x", map_y="y")
    if line is not None:
        samples = _along(line, samples, origin, ledger)
    # Traffic may show that a given line is not the road's, too.
    sides = [(samples, edges)] if Paths.of(samples).run_along_x(edges) else _found(samples, edges, origin, ledger)
    tracks = [each for side, lane_edges in sides for each in make_tracks(side, origin, ledger, lane_edges)]
    yield Recording(table.file.stem, tracks, ledger)


def _read_road(file: File) -> tuple[Floats | None, Floats | None]:
    road = read_json(file, RoadFile)
    points = road.center_line if road.centre_line is None else road.centre_line
    if road.lane_edges is None and points is None:
        raise InputError(f"{file} has neither lane_edges nor a centre_line. Give one of them, or remove it.")
    edges = None if road.lane_edges is None else road_of(np.sort(road.lane_edges), str(file)).lane_edges
    if points is None:
        return edges, None
    line = np.array(points).reshape(-1, 2)
    lengths = np.hypot(*np.diff(line, axis=0).T)
    if not 2 * STEP < lengths.sum() < 1e6:  # NaN too
        raise InputError(f"{file}: the centre_line must be [x, y] points in metres, over {2 * STEP:g} m to 1,000 km.")
    return edges, line[np.r_[True, np.diff(np.r_[0, lengths.cumsum()] // 1) > 0]]


def _along(points: Floats, samples: pl.DataFrame, origin: str, ledger: Ledger) -> pl.DataFrame:
    from corner_metadrive.recordings.centre_line import CentreLine  # scipy is slow to import
    from corner_metadrive.recordings.road_frame import NEAR, straightened

    through = CentreLine.of_polyline(points)
    line = CentreLine.near(through.point(through.nodes, 0 * through.nodes), LINE_SCALE)
    moved = straightened(samples, line)
    on_it = pl.col("x").is_between(-OVERHANG, line.length + OVERHANG) & (pl.col("y").abs() < 2 * NEAR)
    times = pl.col("time").filter(on_it)  # only a track's ends are cut, so that it stays in one piece
    kept = moved.filter(pl.col("time").is_between(times.min().over("id"), times.max().over("id")))
    if kept.is_empty() and len(moved):
        raise InputError(f"{origin}: no vehicle is near the centre_line. Give it in the table's x and y.")
    ledger.dropped["rows beyond the centre line"] += len(moved) - len(kept)
    return kept


def _found(samples: pl.DataFrame, edges: Floats | None, origin: str, ledger: Ledger) -> list[Side]:
    """The carriageways that the traffic shows. Given edges fit the table's y at one place at most."""
    from corner_metadrive.recordings.road_frame import carriageways

    paths = Paths.of(samples)
    mirror = -1 if paths.steps(paths.points)[:, 0].mean() < -0.9 * STEP else 1  # towards -x, y grows to the right
    sides = carriageways(samples.with_columns(given_y=mirror * pl.col("y"), x="map_x", y="map_y"), origin, ledger)
    ledger.mended[STRAIGHTENED] += len(sides)
    if len(sides) > 1 and (edges is not None or max(map(_typical_speed, sides)) < FLOWING):
        raise InputError(
            f"{origin} has traffic in two directions. With lane_edges, or in slow traffic, give one direction a table. "
            "If positions are relative to a moving car, add its own position to them."
        )
    if edges is None:
        return [(side, None) for side in sides]
    x, y, given_y = sides[0].select("x", "y", "given_y").to_numpy().T
    return [(sides[0], laid_on(np.sort(mirror * edges), x, y, y - given_y, origin))]


def _typical_speed(samples: pl.DataFrame) -> float:
    journeys = samples.filter("sound").group_by("id").agg(pl.col("x", "time").last() - pl.col("x", "time").first())
    return float(np.median(journeys["x"] / journeys["time"]))


def _require_fixed_frame(samples: pl.DataFrame, origin: str) -> None:
    at_origin = (pl.max_horizontal(pl.col("x", "y").abs()) < AT_REST).all()
    if samples.group_by("id").agg(at_origin.alias("rests"))["rests"].any():
        raise InputError(
            f"{origin}: one vehicle stays at x = 0, y = 0, so positions seem to be relative to a moving car. "
            "Add its own position to them, so that the frame is fixed to the ground."
        )
