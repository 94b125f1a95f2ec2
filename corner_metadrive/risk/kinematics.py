"""What plain kinematics says of histories: the starting point that the networks correct."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from corner_metadrive.scene import DT, HISTORY_STRIDE, HORIZON, MAX_LANES, Floats, History, Ints

LONGEST_LAG = 8.0  # s: beyond this, vehicles have nothing to do with each other
FORECAST_TIMES = np.linspace(0.0, HORIZON, 9)
FADING = np.array([1e-3, 2.0, 6.0])  # s: how soon the present acceleration dies away, one forecast each


def by_vehicle_count(histories: Sequence[History]) -> list[Ints]:
    """Indices of the histories, grouped so that each group stacks into arrays without padding."""
    groups = defaultdict(list)
    for index, history in enumerate(histories):
        groups[history.vehicles].append(index)
    return [np.array(groups[count]) for count in sorted(groups)]


def time_to_cover(distance: Floats, speed: Floats, acceleration: Floats | float) -> Floats:
    """Seconds to cover a distance at constant acceleration, and LONGEST_LAG if that takes longer or never happens."""
    distance = np.maximum(distance, 0.0)
    square = speed**2 + 2 * acceleration * distance
    time = 2 * distance / np.maximum(speed + np.sqrt(np.maximum(square, 0.0)), 1e-9)
    return np.where(square > 0, np.minimum(time, LONGEST_LAG), LONGEST_LAG)


class Kinematics:
    """Histories of one vehicle count, stacked. Arrays are (histories, vehicles, ...), at the anchor unless they say."""

    def __init__(self, histories: Sequence[History]) -> None:
        self.positions = np.array([history.positions for history in histories])
        self.velocities = np.array([history.velocities for history in histories])
        self.sizes = np.array([history.sizes for history in histories])
        self.lanes = np.array([history.road.lanes for history in histories])[:, None]
        self.lane_edges = np.full((len(histories), MAX_LANES + 1), np.inf)
        for edges, history in zip(self.lane_edges, histories, strict=True):
            edges[: history.road.lanes + 1] = history.road.lane_edges
        self.x, self.y = self.positions[..., -1, 0], self.positions[..., -1, 1]
        self.vx, self.vy = np.maximum(self.velocities[..., -1, 0], 0.0), self.velocities[..., -1, 1]
        self.ax = self.acceleration(3)[..., 0]
        self.lane = np.minimum((self.y[..., None] > self.lane_edges[:, None, 1:]).sum(axis=-1), self.lanes - 1)
        self.reach = (self.sizes + self.sizes[:, :1]) / 2  # centres closer than this to the ego's overlap it

    def acceleration(self, states: int, before: int = 0) -> Floats:
        """The mean over so many states of the history, ending `before` states ahead of the anchor."""
        change = self.velocities[..., -1 - before, :] - self.velocities[..., -1 - before - states, :]
        return np.asarray(change / (states * HISTORY_STRIDE * DT))

    @cached_property
    def forecast(self) -> tuple[Floats, Floats]:
        """x and speed, each (histories, vehicles, FADING, FORECAST_TIMES)."""
        gained = FADING[:, None] * (1 - np.exp(-FORECAST_TIMES / FADING[:, None]))
        speed = np.maximum(self.vx[..., None, None] + self.ax[..., None, None] * gained, 0.0)
        travel = (np.cumsum(speed, axis=-1) - (speed + speed[..., :1]) / 2) * FORECAST_TIMES[1]
        return self.x[..., None, None] + travel, speed

    @cached_property
    def lags(self) -> Floats:
        """Time gaps to the ego along the forecasts, whatever the lane: positive ahead, 0 alongside, negative behind."""
        x, speed = self.forecast
        ahead = x - x[:, :1]
        # Early on, the rear vehicle has yet to cover the gap. Late, the window ends, and the front one has covered it.
        rear_covers = (ahead > 0) == (FORECAST_TIMES < HORIZON / 2)
        pace = np.where(rear_covers, speed[:, :1], speed)
        return np.asarray(np.sign(ahead) * time_to_cover(np.abs(ahead) - self.reach[..., :1, None], pace, 0.0))

    @cached_property
    def rear(self) -> tuple[Floats, Floats, Floats]:
        """The gap between each vehicle and the ego, and the speed and acceleration of whichever is behind."""
        ahead = self.x > self.x[:, :1]
        gap = np.abs(self.x - self.x[:, :1]) - self.reach[..., 0]
        return gap, np.where(ahead, self.vx[:, :1], self.vx), np.where(ahead, self.ax[:, :1], self.ax)

    @cached_property
    def side_clearance(self) -> Floats:
        """Lateral room to the ego at FORECAST_TIMES if lateral speeds last a while; negative where they overlap."""
        y = self.y[..., None] + self.vy[..., None] * 3.0 * (1 - np.exp(-FORECAST_TIMES / 3.0))
        return np.asarray(np.abs(y - y[:, :1]) - self.reach[..., 1:])

    def neighbour(self, lanes_left: int, direction: int) -> tuple[Ints, Floats]:
        """The nearest vehicle ahead (+1) or behind (-1) in a lane, and the gap to it: infinite if there is none."""
        along = direction * (self.x[:, None] - self.x[..., None])
        gaps = along - (self.sizes[:, None, :, 0] + self.sizes[..., None, 0]) / 2
        gaps[(along <= 0) | (self.lane[:, None] != self.lane[..., None] + lanes_left)] = np.inf
        return gaps.argmin(axis=-1), gaps.min(axis=-1)
