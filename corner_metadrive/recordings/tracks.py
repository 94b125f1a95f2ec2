"""The track table that every reader gives, and the one way from a reader's samples to it."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings import checks
from corner_metadrive.recordings.lanes import infer_lane_edges, road_of
from corner_metadrive.recordings.tables import MAX_ROWS
from corner_metadrive.scene import DT, Floats, Ints, Road

GRID = np.array([1e4, 1e4, 1e3, 1e3])  # steps per unit of x, y, vx, vy: on it, states are stored exactly as integers
FRAME_SLACK = 0.01  # frames: a time this near to a frame is on it


@dataclass(frozen=True, eq=False)
class Tracks:
    """The sound tracks of one carriageway at 25 Hz, by id. x is forward, and y is to the left of the right edge."""

    road: Road
    ids: Ints  # (tracks,)
    sizes: Floats  # (tracks, 2)
    offsets: Ints  # (tracks + 1,) into the rows
    frames: Ints  # (rows,), consecutive within a track
    states: Floats  # (rows, 4): x, y, vx, vy
    unsound: pl.DataFrame  # id, time, x of the dropped tracks: a scene would be wrong without them


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    carriageways: list[Tracks]
    dropped: Counter[str]  # reason -> count


def make_tracks(
    samples: pl.DataFrame,
    origin: str,
    dropped: Counter[str],
    lane_edges: Floats | None = None,
    *,
    smoothing: float = 0.0,
    jump: float = checks.JUMP,
) -> list[Tracks]:
    """Check, clean and resample the samples of one carriageway. The list is empty if no track is sound.

    `samples` has id, time (s), x, y, length, width (m), and may have vx, vy. `origin` names their file in messages, and
    `dropped` is added to. `smoothing` is a window in seconds. A track that leaps by `jump` metres is dropped.
    """
    checks.require_values(samples, origin)
    length, width = samples.select(pl.col("length", "width").median()).row(0)
    checks.require_vehicle_sizes(length, width, origin)
    samples, unsound = checks.drop_unsound(samples, origin, dropped, jump)
    if samples.is_empty():
        return []
    edges = infer_lane_edges(samples["y"].to_numpy(), origin) if lane_edges is None else lane_edges
    road = road_of(edges - edges[0], origin)
    checks.require_on_road(samples["y"].to_numpy(), edges, origin)

    vehicles = (
        samples.set_sorted("id").group_by("id", maintain_order=True).agg(pl.col("length", "width").median(), pl.len())
    )
    offsets = np.r_[0, vehicles["len"].to_numpy().cumsum(dtype=np.int64)]
    frames = samples["time"].to_numpy() / DT
    positions = samples.select("x", pl.col("y") - edges[0]).to_numpy()
    if "vx" in samples.columns and _is_25_hz(frames, offsets):
        states = np.column_stack([positions, samples.select("vx", "vy").to_numpy()])
    else:
        offsets, frames, states = _resample(offsets, frames, positions, smoothing, origin)
    tracks = Tracks(
        road=road,
        ids=vehicles["id"].to_numpy(),
        sizes=vehicles.select("length", "width").to_numpy(order="c"),
        offsets=offsets,
        frames=np.rint(frames).astype(np.int64),
        states=np.rint(states * GRID, order="C") / GRID + 0.0,  # adding zero clears -0.0, which hashes differently
        unsound=unsound,
    )
    return [tracks]


def _is_25_hz(frames: Floats, offsets: Ints) -> bool:
    consecutive = np.rint(frames[offsets[1:] - 1] - frames[offsets[:-1]]) == np.diff(offsets) - 1
    return bool(consecutive.all() and np.abs(frames - np.rint(frames)).max() < FRAME_SLACK)


def _resample(
    offsets: Ints, frames: Floats, positions: Floats, smoothing: float, origin: str
) -> tuple[Ints, Floats, Floats]:
    """The offsets, frames and states of each track at the whole frames within it."""
    from corner_metadrive.recordings.resampling import resample

    first = np.ceil(frames[offsets[:-1]] - FRAME_SLACK)
    counts = (np.floor(frames[offsets[1:] - 1] + FRAME_SLACK) - first + 1).astype(np.int64)
    if counts.sum() > MAX_ROWS:
        raise InputError(f"{origin} has {counts.sum():,} rows at 25 Hz; the limit is {MAX_ROWS:,}. Split it by time.")
    tracks = [
        resample(frames[start:stop] - frame, positions[start:stop], count, smoothing)
        for (start, stop), frame, count in zip(pairwise(offsets), first, counts, strict=True)
    ]
    return np.r_[0, counts.cumsum()], ranges(first.astype(np.int64), counts).astype(float), np.concatenate(tracks)


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
