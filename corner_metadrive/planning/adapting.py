"""What an adapter to someone else's planner needs: lanes as polylines, the rear axle, and predictions."""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.planning.protocol import Observation
from corner_metadrive.scene import DT, HISTORY_STATES, HISTORY_STRIDE, Floats, History, Road

SPACING = 10.0  # m between the points of a line
SPEED_CHANGE_OVER = (0.2, 2.0)  # s: an acceleration is measured against the newest sighting of such an age
SPEEDING_UP = 2.0  # s for which a vehicle is expected to keep gaining speed
CHANGING_LANE = 0.2  # m/s sideways; less is taken for wandering within the lane


def road_of(obs: Observation) -> Road:
    """The observation's road, as `history.road` has it."""
    return Road(obs["lane_edges"][: np.asarray(obs["lanes"]).item() + 1])


def centre_lines(road: Road, start: float, end: float, spacing: float = SPACING) -> Floats:
    """(lanes, points, 2): x and y along each lane's middle, from x = `start` to `end`. The rightmost is first."""
    return _lines(road.lane_centres, start, end, spacing)


def borders(road: Road, start: float, end: float, spacing: float = SPACING) -> Floats:
    """(lanes + 1, points, 2): the same along the markings. Lane i has border i on its right, and i + 1 on its left."""
    return _lines(road.lane_edges, start, end, spacing)


def _lines(ys: Floats, start: float, end: float, spacing: float) -> Floats:
    xs = np.linspace(start, end, math.ceil((end - start) / spacing) + 1)
    return np.stack(np.meshgrid(xs, ys), axis=-1)


def lane_headed_for(history: History) -> int:
    """The lane that the ego will be in a second from now: an episode can start halfway through a lane change."""
    return int(history.road.lane_of(history.positions[0, -1, 1] + history.velocities[0, -1, 1]))


def to_rear_axle(centre: ArrayLike, heading: ArrayLike, wheelbase: float) -> Floats:
    """From box centres (..., 2) with their headings (...) to the middle of the rear axle, half a wheelbase behind."""
    return _ahead(centre, heading, -wheelbase / 2)


def to_centre(rear_axle: ArrayLike, heading: ArrayLike, wheelbase: float) -> Floats:
    """The way back from `to_rear_axle`."""
    return _ahead(rear_axle, heading, wheelbase / 2)


def _ahead(position: Any, heading: Any, distance: float) -> Floats:
    return np.asarray(position) + distance * np.stack([np.cos(heading), np.sin(heading)], axis=-1)


def predict(obs: Observation, times: ArrayLike, accelerations: ArrayLike = 0.0) -> Floats:
    """(vehicles, times, 7): the rows of `obs["others"][obs["valid"]]`, at each of `times` seconds from now.

    Braking goes on to a stop, and speeding up for 2 s. A lane change goes on to the next lane's centre.
    """
    x, y, vx, vy, heading, length, width = obs["others"][obs["valid"] != 0].T[..., None]
    times, along = np.asarray(times, dtype=np.float64), np.reshape(accelerations, (-1, 1))
    vx = np.maximum(vx, 0.0)  # a noisy sensor can show a standing vehicle as reversing
    stops_after = np.where(along < 0, vx / np.maximum(-along, 1e-9), np.inf)
    moving = np.minimum(times, stops_after)
    accelerating = np.where(along < 0, moving, np.minimum(times, SPEEDING_UP))
    distance = vx * moving + along * accelerating * (moving - accelerating / 2)
    speed = np.maximum(vx + along * accelerating, 0.0)

    to_go = _to_next_centre(road_of(obs), y, vy)
    arrives_after = to_go / np.maximum(np.abs(vy), CHANGING_LANE)
    sideways = vy * np.minimum(moving, arrives_after)
    changing = times < np.minimum(arrives_after, stops_after)
    heading = np.where((to_go > 0) & (moving >= arrives_after), 0.0, heading)
    return np.stack(np.broadcast_arrays(x + distance, y + sideways, speed, vy * changing, heading, length, width), -1)


def _to_next_centre(road: Road, y: Floats, vy: Floats) -> Floats:
    """(vehicles, 1): how far each has to go. It is 0 for one that keeps its lane, or has no lane on that side."""
    ahead = (road.lane_centres - y) * np.sign(vy)
    nearest = np.where(ahead > 0, ahead, np.inf).min(axis=1, keepdims=True)
    return np.where(np.isfinite(nearest) & (np.abs(vy) >= CHANGING_LANE), nearest, 0.0)


class Predictor:
    """`predict`, with accelerations from how each vehicle's speed has changed. Make one for each episode."""

    def __init__(self, history: History) -> None:
        times = (np.arange(HISTORY_STATES) - (HISTORY_STATES - 1)) * HISTORY_STRIDE * DT
        speeds = np.where(history.valid, history.velocities[..., 0], np.nan)[1:]
        self._vehicles = len(speeds)
        self._sightings = deque(zip(times.tolist(), speeds.T, strict=True))  # NaN for a vehicle that was not seen

    def predict(self, obs: Observation, times: ArrayLike) -> Floats:
        return predict(obs, times, self.accelerations(obs))

    def accelerations(self, obs: Observation) -> Floats:
        """Along the road, for each of `obs["others"][obs["valid"]]`; 0 for a vehicle that has only just been seen."""
        now, seen = np.asarray(obs["time"]).item(), obs["valid"][: self._vehicles] != 0
        speeds = np.where(seen, obs["others"][: self._vehicles, 2], np.nan)
        self._sightings.append((now, speeds))
        youngest, oldest = SPEED_CHANGE_OVER
        while now - self._sightings[0][0] > oldest + DT / 2:
            self._sightings.popleft()
        found = np.zeros(self._vehicles)
        for time, earlier in self._sightings:
            if now - time > youngest - DT / 2:
                found = np.where(np.isnan(earlier), found, (speeds - earlier) / (now - time))
        return found[seen]
