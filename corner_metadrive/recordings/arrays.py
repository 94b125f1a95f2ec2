"""A history from a user's own arrays."""

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.errors import InputError
from corner_metadrive.recordings import checks
from corner_metadrive.recordings.clips import REACH
from corner_metadrive.recordings.clipset import PAST
from corner_metadrive.recordings.lanes import road_of
from corner_metadrive.recordings.resampling import resample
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
    try:
        t, xy, boxes, edges = (np.array(a, dtype=float) for a in (times, positions, sizes, lane_edges))
    except (TypeError, ValueError):
        raise InputError(f"{ORIGIN} takes rectangular arrays of numbers, with every vehicle at every time.") from None
    if t.ndim != 1 or edges.ndim != 1 or boxes.shape[1:] != (2,) or xy.shape != (len(boxes), len(t), 2):
        raise InputError(
            f"{ORIGIN} takes times (samples,), positions (vehicles, samples, 2), sizes (vehicles, 2) and lane_edges "
            f"(lanes + 1,), not {t.shape}, {xy.shape}, {boxes.shape} and {edges.shape}."
        )
    if not 2 <= len(boxes) <= MAX_VEHICLES:
        raise InputError(f"{ORIGIN} takes 2 to {MAX_VEHICLES} vehicles, the ego first, not {len(boxes)}.")
    first = _first_sample(t)
    t, xy = t[first:], xy[:, first:]
    _refuse(~np.isfinite(xy).all(axis=(1, 2)) | ~np.isfinite(boxes).all(axis=1), "hold NaN. Leave them out")
    length, width = np.median(boxes, axis=0)
    checks.require_vehicle_sizes(length, width, ORIGIN)
    _refuse(checks.impossible_size(*boxes.T), "have an impossible size. Give length, then width, in metres")

    edges = np.sort(edges)
    road = road_of(edges - edges[:1], ORIGIN)
    xy = xy - [xy[0, -1, 0], edges[0]]
    vx, vy = np.moveaxis(np.diff(xy, axis=1), 2, 0) / np.diff(t)
    checks.require_road_speed(float(np.median(vx)), ORIGIN)
    _refuse(vx.mean(axis=1) < -1, "drive backwards. Give one direction, with x growing along it")
    _refuse((checks.leaps(vx, vy, np.diff(t)) > checks.JUMP).any(axis=1), "jump. Leave them out")
    x, y = xy[:, -1].T
    _refuse(np.abs(x) > REACH, f"are over {REACH:.0f} m from the ego, which no model has seen. Leave them out")
    _refuse((y < 0) | (y > road.lane_edges[-1]), "are off the road. Give lane_edges in the same y as the positions")
    overlaps = (np.abs(xy[:, None, -1] - xy[:, -1]) < (boxes[:, None] + boxes) / 2).all(axis=2)
    _refuse(overlaps.sum(axis=1) > 1, "overlap. Give box centres, and each vehicle once")

    states = np.array([resample((t - t[-1]) / DT + PAST, path, PAST + 1) for path in xy])[:, ::HISTORY_STRIDE]
    return History(states[..., :2], states[..., 2:], boxes, road)


def _first_sample(times: Floats) -> int:
    """The last one at or before the start of the history."""
    if len(times) and np.isfinite(times).all() and (np.diff(times) > 0).all():
        first = int(np.searchsorted(times, times[-1] - (PAST - FRAME_SLACK) * DT)) - 1
        if first >= 0 and np.diff(times[first:]).max() <= checks.MAX_INTERVAL:
            return first
    raise InputError(
        f"{ORIGIN}: times must be ascending seconds, at least two a second, that span {PAST * DT:g} s or more."
    )


def _refuse(faulty: ArrayLike, why: str) -> None:
    if np.any(faulty):
        raise InputError(f"{ORIGIN}: the vehicles in rows {np.flatnonzero(faulty).tolist()} {why}.")
