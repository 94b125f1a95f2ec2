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
VELOCITY_WINDOW = 7  # frames over which a velocity is taken from positions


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
    dropped: Counter[str]


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    carriageways: list[Tracks]
    dropped: Counter[str]  # what the reader left out before it made tracks


def make_tracks(
    samples: pl.DataFrame, origin: str, lane_edges: Floats | None = None, *, smoothing: float = 0.0, jump: float = 2.0
) -> Tracks:
    """Check, clean and resample the samples of one carriageway.

    `samples` has id, time (s), x, y, length, width (m), and may have vx, vy. `origin` names their file in messages.
    `smoothing` is a window in seconds for noisy positions. A track that leaps by `jump` metres is dropped.
    """
    checks.require_metres(samples, origin)
    samples, unsound, dropped = checks.drop_unsound(samples, origin, jump)
    edges = infer_lane_edges(samples["y"].to_numpy(), origin) if lane_edges is None else lane_edges
    road = road_of(edges - edges[0], origin)
    checks.require_on_road(samples["y"].to_numpy(), edges, origin)

    vehicles = samples.group_by("id", maintain_order=True).agg(pl.col("length", "width").median(), pl.len())
    offsets = np.r_[0, vehicles["len"].to_numpy().cumsum(dtype=np.int64)]
    frames = samples["time"].to_numpy() / DT
    positions = samples.select("x", pl.col("y") - edges[0]).to_numpy()
    if "vx" in samples.columns and _is_25_hz(frames, offsets):
        states = np.column_stack([positions, samples.select("vx", "vy").to_numpy()])
    else:
        offsets, frames, states = _resample(offsets, frames, positions, smoothing, origin)
    return Tracks(
        road=road,
        ids=vehicles["id"].to_numpy(),
        sizes=vehicles.select("length", "width").to_numpy(order="c"),
        offsets=offsets,
        frames=np.rint(frames).astype(np.int64),
        states=np.rint(states * GRID, order="C") / GRID + 0.0,  # adding zero clears -0.0, which hashes differently
        unsound=unsound,
        dropped=dropped,
    )


def _is_25_hz(frames: Floats, offsets: Ints) -> bool:
    consecutive = np.rint(frames[offsets[1:] - 1] - frames[offsets[:-1]]) == np.diff(offsets) - 1
    return bool(consecutive.all() and np.abs(frames - np.rint(frames)).max() < FRAME_SLACK)


def _resample(
    offsets: Ints, frames: Floats, positions: Floats, smoothing: float, origin: str
) -> tuple[Ints, Floats, Floats]:
    """Interpolate each track at the whole frames within it. Velocities come from the positions, so the two agree."""
    from scipy.interpolate import PchipInterpolator  # slow to import, and highD needs none of them
    from scipy.optimize import isotonic_regression
    from scipy.signal import savgol_filter

    first = np.ceil(frames[offsets[:-1]] - FRAME_SLACK)
    counts = (np.floor(frames[offsets[1:] - 1] + FRAME_SLACK) - first + 1).astype(np.int64)
    if counts.sum() > MAX_ROWS:
        raise InputError(f"{origin} has {counts.sum():,} rows at 25 Hz; the limit is {MAX_ROWS:,}. Split it by time.")
    tracks = []
    for (start, stop), frame, count in zip(pairwise(offsets), first, counts, strict=True):
        # A monotone cubic does not overshoot, so a vehicle that stops does not roll back.
        path = PchipInterpolator(frames[start:stop] - frame, positions[start:stop])(np.arange(count))
        if smoothing:
            path = savgol_filter(path, min(round(smoothing / DT), count - 2) | 1, 2, axis=0)
            path[:, 0] = isotonic_regression(path[:, 0]).x
        tracks.append(np.hstack([path, savgol_filter(path, VELOCITY_WINDOW, 2, deriv=1, delta=DT, axis=0)]))
    return np.r_[0, counts.cumsum()], ranges(first.astype(np.int64), counts).astype(float), np.concatenate(tracks)


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
