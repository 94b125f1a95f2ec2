"""Exact minimum post-encroachment time (paper Eqs. 9 and 10).

Footprints are closed and axis-aligned, and move linearly between frames. For one segment of each track, the pairs of
times at which the footprints meet form a convex polygon, and the least |s - t| lies on one of its corners.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.errors import InputError
from corner_metadrive.scene import DT, Floats

PET_CAP = 4.0  # s
BLOCK = 8  # segments under one bounding box
TOUCH = 2e-13  # m: edges that touch must still touch after rounding


class Pet(NamedTuple):
    """The minimum PET in seconds, and the encounter that sets it. At the cap there is none, and the rest is None."""

    value: float
    witness: int | None  # the other vehicle's row
    point: tuple[float, float] | None  # shared by both footprints
    ego_time: float | None  # when the ego is at the point
    witness_time: float | None


def min_pet(positions: ArrayLike, sizes: ArrayLike) -> Pet:
    """The minimum PET between the ego (row 0) and any other vehicle, for positions (vehicles, frames, 2) at 25 Hz."""
    tracks, boxes = np.array(positions, np.float64, order="C"), np.array(sizes, np.float64, order="C")
    if tracks.ndim != 3 or tracks.shape[2] != 2 or boxes.shape != (len(tracks), 2) or not tracks.size:
        raise InputError(
            f"min_pet needs positions (vehicles, frames, 2) and sizes (vehicles, 2), not {tracks.shape}, {boxes.shape}."
        )
    if not (np.isfinite(tracks).all() and np.isfinite(boxes).all()):
        raise InputError("min_pet got NaN or infinity. Leave out the vehicles that were not seen throughout.")
    if (boxes <= 0).any():
        raise InputError("min_pet needs each vehicle's length and width in metres, and they must be positive.")
    value, witness, ego_time, witness_time = scene_pet(tracks, boxes)
    if witness < 0:
        return Pet(value, None, None, None, None)
    centres = np.array([position_at(tracks[0], ego_time), position_at(tracks[witness], witness_time)])
    halves = boxes[[0, witness]] / 2
    x, y = ((centres - halves).max(axis=0) + (centres + halves).min(axis=0)) / 2
    return Pet(value, witness, (float(x), float(y)), ego_time, witness_time)


def position_at(track: Floats, time: float) -> Floats:
    """Where a track (frames, 2) is at a time in seconds."""
    frame = min(int(time / DT), len(track) - 1)
    return track[frame] + (time / DT - frame) * (track[min(frame + 1, len(track) - 1)] - track[frame])


@kernel
def scene_pet(positions: Floats, sizes: Floats) -> tuple[float, int, float, float]:
    """(PET, witness or -1, the ego's time, the witness's time), in seconds."""
    best, witness, ego_at, witness_at = PET_CAP / DT, -1, 0.0, 0.0
    for other in range(1, len(positions)):
        length, width = (sizes[0, 0] + sizes[other, 0]) / 2, (sizes[0, 1] + sizes[other, 1]) / 2
        lag, s, t = _least_lag(positions[0], positions[other], length, width, best)
        if lag < best:
            best, witness, ego_at, witness_at = lag, other, s, t
    return (best * DT if witness >= 0 else PET_CAP), witness, ego_at * DT, witness_at * DT


@helper
def _least_lag(first: Floats, second: Floats, length: float, width: float, limit: float) -> tuple[float, float, float]:
    """The least |s - t| below `limit`, in frames, with centres within (length, width) of each other; and s and t."""
    best, best_s, best_t = limit, 0.0, 0.0
    length, width = length + TOUCH, width + TOUCH
    last = len(first) - 1
    segments = max(last, 1)
    ours, theirs = _block_bounds(first), _block_bounds(second)
    blocks = len(ours)
    polygon = np.empty((2, 12, 2))
    for turn in range(2 * blocks - 1):
        shift = (turn + 1) // 2 * (1 if turn % 2 else -1)
        if (abs(shift) - 1) * BLOCK >= best:
            break
        for block in range(max(0, -shift), min(blocks, blocks - shift)):
            other = block + shift
            if max(ours[block, 0] - theirs[other, 1], theirs[other, 0] - ours[block, 1]) > length:
                continue
            if max(ours[block, 2] - theirs[other, 3], theirs[other, 2] - ours[block, 3]) > width:
                continue
            for i in range(block * BLOCK, min((block + 1) * BLOCK, segments)):
                dx, dy = first[min(i + 1, last), 0] - first[i, 0], first[min(i + 1, last), 1] - first[i, 1]
                for k in range(other * BLOCK, min((other + 1) * BLOCK, segments)):
                    if abs(i - k) - 1 >= best:
                        continue
                    x, ex = first[i, 0] - second[k, 0], second[min(k + 1, last), 0] - second[k, 0]
                    if x + min(dx, 0.0) - max(ex, 0.0) > length or x + max(dx, 0.0) - min(ex, 0.0) < -length:
                        continue
                    y, ey = first[i, 1] - second[k, 1], second[min(k + 1, last), 1] - second[k, 1]
                    lag, u, v = _cell_lag(polygon, float(i - k), x, dx, ex, length, y, dy, ey, width)
                    if lag < best:
                        best, best_s, best_t = lag, min(i + u, last), min(k + v, last)
    return best, best_s, best_t


@helper
def _block_bounds(track: Floats) -> Floats:
    """Least x, most x, least y and most y of each block of segments."""
    bounds = np.empty((max(len(track) - 2, 0) // BLOCK + 1, 4))
    for block in range(len(bounds)):
        for axis in range(2):
            low = high = track[block * BLOCK, axis]
            for frame in range(block * BLOCK + 1, min((block + 1) * BLOCK + 1, len(track))):
                low, high = min(low, track[frame, axis]), max(high, track[frame, axis])
            bounds[block, 2 * axis], bounds[block, 2 * axis + 1] = low, high
    return bounds


@helper
def _cell_lag(
    polygon: Floats, offset: float, x: float, dx: float, ex: float, length: float,
    y: float, dy: float, ey: float, width: float,
) -> tuple[float, float, float]:  # fmt: skip
    """The least |offset + u - v| on the unit square where |x + dx u - ex v| <= length, and likewise in y."""
    for corner in range(4):
        polygon[0, corner, 0], polygon[0, corner, 1] = (corner + 1) // 2 % 2, corner // 2
    corners, side = 4, 0
    for a, b, c in ((-dx, ex, length - x), (dx, -ex, length + x), (-dy, ey, width - y), (dy, -ey, width + y)):
        if c + min(a, 0.0) + min(b, 0.0) >= 0:
            continue
        kept = 0
        u0, v0 = polygon[side, corners - 1, 0], polygon[side, corners - 1, 1]
        for corner in range(corners):
            u, v = polygon[side, corner, 0], polygon[side, corner, 1]
            before, here = c + a * u0 + b * v0, c + a * u + b * v
            if before * here < 0:
                share = before / (before - here)
                polygon[1 - side, kept, 0], polygon[1 - side, kept, 1] = u0 + share * (u - u0), v0 + share * (v - v0)
                kept += 1
            if here >= 0:
                polygon[1 - side, kept, 0], polygon[1 - side, kept, 1] = u, v
                kept += 1
            u0, v0 = u, v
        if kept == 0:
            return np.inf, 0.0, 0.0
        corners, side = kept, 1 - side
    best, best_u, best_v = np.inf, 0.0, 0.0
    u0, v0 = polygon[side, corners - 1, 0], polygon[side, corners - 1, 1]
    for corner in range(corners):
        u, v = polygon[side, corner, 0], polygon[side, corner, 1]
        before, here = offset + u0 - v0, offset + u - v
        if before * here < 0:
            share = before / (before - here)
            return 0.0, u0 + share * (u - u0), v0 + share * (v - v0)
        if abs(here) < best:
            best, best_u, best_v = abs(here), u, v
        u0, v0 = u, v
    return best, best_u, best_v
