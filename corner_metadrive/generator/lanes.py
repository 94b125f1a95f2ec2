"""Lateral plans: keeping a lane, or changing to another."""

from functools import cache

import numpy as np

from corner_metadrive.generator.basis import TIMES
from corner_metadrive.scene import DT, Floats, History, to_frames

SETTLING = 3.0  # s to come to rest within a lane
EDGE_ROOM = 0.1  # m between a settled vehicle and the marking


def glide(y: Floats, start: float, duration: float, goal: float) -> Floats:
    """One vehicle's `y` until `start`, and from there the path of least jerk that comes to rest at `goal`."""
    frame = round(start / DT)
    shift, drift = _profiles(frame, duration)
    return np.concatenate([y[:frame], y[frame] + (goal - y[frame]) * shift + (y[frame + 1] - y[frame]) * drift])


@cache
def _profiles(frame: int, duration: float) -> tuple[Floats, Floats]:
    share = np.minimum((TIMES[frame:] - TIMES[frame]) / duration, 1.0)
    return share**3 * (10 - 15 * share + 6 * share**2), duration / DT * share * (1 - share) ** 3 * (1 + 3 * share)


def keeping_lane(history: History, y: Floats, vehicles: np.ndarray | list[int]) -> Floats:
    """A copy of `y` (vehicles, frames) in which these vehicles stay in the lane that they start in."""
    y = y.copy()
    for vehicle in vehicles:
        lane = history.road.lane_of(y[vehicle, 0])
        right, left = history.road.lane_edges[lane : lane + 2]
        room = max((left - right - history.sizes[vehicle, 1]) / 2 - EDGE_ROOM, 0.0)
        resting = y[vehicle, 0] + history.velocities[vehicle, -1, 1] * SETTLING / 3
        middle = (right + left) / 2
        y[vehicle] = glide(y[vehicle], 0.0, SETTLING, min(max(resting, middle - room), middle + room))
    return y


def crossing_ego_lane(history: History, y: Floats) -> np.ndarray:
    """The vehicles, the ego among them, that enter or leave the lane that the ego starts in."""
    inside = history.road.lane_of(y[:, :: to_frames(0.24)]) == history.road.lane_of(y[0, 0])
    return np.flatnonzero(inside.any(axis=1) & ~inside.all(axis=1))
