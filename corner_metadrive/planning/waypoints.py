"""Drives a trajectory planner: asks it for timed waypoints at its own rate, and tracks them at every step."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.planning.logbook import log_plan
from corner_metadrive.planning.protocol import Observation, Planner, numbers, refusal
from corner_metadrive.scene import Floats, History
from corner_metadrive.sim.steering import PREVIEW, pursue, slowness
from corner_metadrive.sim.vehicle import WHEELBASE

DEFAULT_RATE = 5.0  # Hz
EXPECTED = "rows of finite (seconds from now, x, y), with times that ascend from 0 or later and end after 0"


class Trajectory:
    """A spline through waypoints, which goes on at a steady velocity after the last of them."""

    def __init__(self, answer: Any, obs: Observation) -> None:
        points = numbers(answer, EXPECTED)
        if points.ndim != 2 or points.shape[1] != 3 or not len(points) or not np.isfinite(points).all():
            raise refusal(answer, EXPECTED)
        if points[0, 0] > 0:
            points = np.vstack([[0.0, *obs["ego"][:2]], points])
        if len(points) < 2 or points[0, 0] < 0 or (np.diff(points[:, 0]) <= 0).any():
            raise refusal(answer, EXPECTED)
        log_plan(points)
        self._start = np.asarray(obs["time"]).item()
        self._spline = CubicSpline(points[:, 0], points[:, 1:])
        self._end = points[-1, 0]
        self._final_velocity = (points[-1, 1:] - points[-2, 1:]) / (points[-1, 0] - points[-2, 0])

    def track(self, obs: Observation) -> tuple[float, float]:
        """The action that, if held, would put the ego on the trajectory a moment from now: later, if it is slow."""
        (x, y, vx, _, heading, _, _), vehicle = obs["ego"], obs["vehicle"]
        preview = PREVIEW + slowness(vehicle, float(vx))
        when = np.asarray(obs["time"]).item() - self._start + preview
        aim: Floats = self._spline(min(when, self._end)) + self._final_velocity * max(when - self._end, 0.0)
        ahead, left = aim[0] - x, aim[1] - y
        return 2 * (ahead - vx * preview) / preview**2, pursue(ahead, left, heading, vehicle[WHEELBASE])


class Clock:
    """Says when a planner with its own rate is due. A tick between two steps is served at the later one."""

    def __init__(self, rate: Any) -> None:
        if not isinstance(rate, Real) or not 0 < float(rate) < math.inf:
            raise InputError(f"A planner's `rate` is how many plans it makes a second, above 0; not {rate!r}.")
        self._rate = float(rate)
        self.reset()

    def reset(self) -> None:
        self._tick = -1

    def due(self, obs: Observation) -> bool:
        served, self._tick = self._tick, int(np.asarray(obs["time"]).item() * self._rate + 1e-6)
        return self._tick != served


class WaypointTracker:
    """Gives `act` to an object that has `plan(obs)` and, optionally, a `rate` in Hz."""

    def __init__(self, planner: Any) -> None:
        self._plan, self._planner = planner.plan, Planner(planner)
        self._clock = Clock(getattr(planner, "rate", DEFAULT_RATE))

    def reset(self, history: History, seed: int = 0, vehicle: Vehicle | None = None) -> None:
        self._clock.reset()
        self._planner.reset(history, seed, vehicle)

    def act(self, obs: Observation) -> tuple[float, float]:
        if self._clock.due(obs):
            self._trajectory = Trajectory(self._plan(obs), obs)
        return self._trajectory.track(obs)

    def close(self) -> None:
        self._planner.close()
