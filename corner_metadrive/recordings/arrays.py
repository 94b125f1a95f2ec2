"""A history from a user's own arrays."""

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.errors import InputError
from corner_metadrive.recordings import checks
from corner_metadrive.recordings.clipset import PAST
from corner_metadrive.recordings.lanes import road_of
from corner_metadrive.recordings.resampling import resample
from corner_metadrive.recordings.scenes import REACH
from corner_metadrive.recordings.tracks import FRAME_SLACK
from corner_metadrive.scene import DT, HISTORY_STRIDE, MAX_VEHICLES, Floats, History

ORIGIN = "history_from_arrays"


def history_from_arrays(times: ArrayLike, positions: ArrayLike, sizes: ArrayLike, lane_edges: ArrayLike) -> History:
    """The history that ends at the last sample, resampled and moved into the library's frame.

    Args:
        times: (samples,) in seconds, ascending, at any rate from 2 Hz, over at least 0.96 s.
        positions: (vehicles, samples, 2) box centres in metres, the ego first. x is along the road, y to the left.
        sizes: (vehicles, 2) length and width in metres.
        lane_edges: the y of the markings, both road edges included.
    """
    t, xy, boxes, edges = checked_arrays(times, positions, sizes, lane_edges, ORIGIN)
    first = _first_sample(t)
    t, xy = t[first:], xy[:, first:]
    check_motion(t, xy, boxes, np.median(boxes, axis=0), ORIGIN)
    far = np.abs(xy[:, -1, 0] - xy[0, -1, 0]) > REACH
    _refuse(far, ORIGIN, f"are over {REACH:.0f} m from the ego, which no model has seen. Leave them out")
    states = np.array([resample((t - t[-1]) / DT + PAST, path, PAST + 1) for path in xy])
    return history_of(states, boxes, edges, ORIGIN)[0]


def checked_arrays(
    times: ArrayLike, positions: ArrayLike, sizes: ArrayLike, lane_edges: ArrayLike, origin: str
) -> tuple[Floats, Floats, Floats, Floats]:
    try:
        t, xy, boxes, edges = (np.array(a, dtype=float) for a in (times, positions, sizes, lane_edges))
    except (TypeError, ValueError):
        raise InputError(f"{origin} takes rectangular arrays of numbers, with every vehicle at every time.") from None
    if t.ndim != 1 or edges.ndim != 1 or boxes.shape[1:] != (2,) or xy.shape != (len(boxes), len(t), 2):
        raise InputError(
            f"{origin} takes times (samples,), positions (vehicles, samples, 2), sizes (vehicles, 2) and lane_edges "
            f"(lanes + 1,), not {t.shape}, {xy.shape}, {boxes.shape} and {edges.shape}."
        )
    if not 2 <= len(boxes) <= MAX_VEHICLES:
        raise InputError(f"{origin} takes 2 to {MAX_VEHICLES} vehicles, the ego first, not {len(boxes)}.")
    return t, xy, boxes, np.sort(edges)


def check_motion(t: Floats, xy: Floats, boxes: Floats, typical_size: Floats, origin: str) -> None:
    _refuse(~np.isfinite(xy).all(axis=(1, 2)) | ~np.isfinite(boxes).all(axis=1), origin, "hold NaN. Leave them out")
    checks.require_vehicle_sizes(typical_size[0], typical_size[1], origin)
    _refuse(checks.impossible_size(*boxes.T), origin, "have an impossible size. Give length, then width, in metres")
    vx, vy = np.moveaxis(np.diff(xy, axis=1), 2, 0) / np.diff(t)
    checks.require_road_speed(float(np.median(vx)), origin)
    _refuse(vx.mean(axis=1) < -1, origin, "drive backwards. Give one direction, with x growing along it")
    _refuse((checks.leaps(vx, vy, np.diff(t)) > checks.JUMP).any(axis=1), origin, "jump. Leave them out")


def history_of(states: Floats, boxes: Floats, edges: Floats, origin: str, cluster: str = "") -> tuple[History, Floats]:
    """From x, y, vx and vy in each of its frames; and the point that has become its origin."""
    road, shift = road_of(edges - edges[:1], origin), np.array([states[0, -1, 0], edges[0]])
    positions = states[:, ::HISTORY_STRIDE, :2] - shift
    last, y = positions[:, -1], positions[:, -1, 1]
    off_road = (y < 0) | (y > road.lane_edges[-1])
    _refuse(off_road, origin, "are off the road. Give lane_edges in the same y as the positions")
    overlaps = (np.abs(last[:, None] - last) < (boxes[:, None] + boxes) / 2).all(axis=2)
    _refuse(overlaps.sum(axis=1) > 1, origin, "overlap. Give box centres, and each vehicle once")
    return History(positions, states[:, ::HISTORY_STRIDE, 2:], boxes, road, cluster=cluster), shift


def _first_sample(times: Floats) -> int:
    """The last one at or before the start of the history."""
    if len(times) and np.isfinite(times).all() and (np.diff(times) > 0).all():
        first = int(np.searchsorted(times, times[-1] - (PAST - FRAME_SLACK) * DT)) - 1
        if first >= 0 and np.diff(times[first:]).max() <= checks.MAX_INTERVAL:
            return first
    raise InputError(
        f"{ORIGIN}: times must be ascending seconds, at least two a second, that span {PAST * DT:g} s or more."
    )


def _refuse(faulty: ArrayLike, origin: str, why: str) -> None:
    if np.any(faulty):
        raise InputError(f"{origin}: the vehicles in rows {np.flatnonzero(faulty).tolist()} {why}.")
