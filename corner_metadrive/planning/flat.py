"""The env as most reinforcement learning libraries want it: one short vector in, two numbers from -1 to 1 out."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from corner_metadrive.errors import InputError
from corner_metadrive.planning.protocol import Observation
from corner_metadrive.sim.vehicle import MAX_ACCELERATION, MAX_BRAKING, WHEELBASE

NEAREST = 8  # vehicles
SIZE = 9 + 7 * NEAREST
BOUND = 5.0  # on every scaled value
SPEED, ACROSS, ALONG = 30.0, 4.0, 50.0  # scales: m/s, m, m
MAX_LATERAL = 3.0  # m/s² at full steering
MIN_STEERING_SPEED = 5.0  # m/s; below it, full steering stays at the angle that it has here


def flat_observation(obs: Observation) -> NDArray[np.float32]:
    """Nine values of the ego, then seven for each of the nearest vehicles, relative to the ego."""
    x, y, vx, vy, heading, length, _ = obs["ego"]
    edges = obs["lane_edges"][: int(obs["lanes"]) + 1]
    centres = (edges[1:] + edges[:-1]) / 2
    flat = np.zeros(SIZE, dtype=np.float32)
    flat[:3] = vx / SPEED, vy, heading * 10
    flat[3:6] = np.array([y - centres[np.abs(centres - y).argmin()], y - edges[0], edges[-1] - y]) / ACROSS
    flat[6:9] = (obs["desired_speed"] - vx) / 10, obs["last_action"][0] / obs["vehicle"][MAX_BRAKING], length / 10
    others = obs["others"][obs["valid"] != 0] - [x, y, vx, vy, 0, 0, 0]
    nearest = others[np.argsort(np.hypot(others[:, 0] / ALONG, others[:, 1] / ACROSS), kind="stable")[:NEAREST]]
    rows = flat[9:].reshape(NEAREST, 7)[: len(nearest)]
    rows[:, 0] = 1
    rows[:, 1:] = nearest[:, [0, 1, 2, 3, 5, 6]] / [ALONG, ACROSS, 10, 1, 10, ACROSS]
    return flat.clip(-BOUND, BOUND)


def physical_action(action: Any, obs: Observation) -> NDArray[np.float64]:
    """The env's action, from shares of the largest acceleration or braking and of the largest lateral acceleration."""
    along, across = np.clip(action, -1.0, 1.0)
    (_, _, vx, vy, *_), vehicle = obs["ego"], obs["vehicle"]
    curvature = across * MAX_LATERAL / max(math.hypot(vx, vy), MIN_STEERING_SPEED) ** 2
    acceleration = along * vehicle[MAX_ACCELERATION if along > 0 else MAX_BRAKING]
    return np.array([acceleration, math.atan(vehicle[WHEELBASE] * curvature)], dtype=np.float64)


class Flat(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Train on `Flat(gym.make("CornerPercentile-v0"))`, and `--planner sb3:model.zip` drives by the same vectors."""

    def __init__(self, env: gymnasium.Env) -> None:
        if not isinstance(env.observation_space, gymnasium.spaces.Dict):
            raise InputError("Flat needs the default observation. With interface='metadrive' it is flat already.")
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = gymnasium.spaces.Box(-BOUND, BOUND, (SIZE,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._obs, info = self.env.reset(seed=seed, options=options)
        return flat_observation(self._obs), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._obs, *rest = self.env.step(physical_action(action, self._obs))
        return flat_observation(self._obs), *rest  # type: ignore[return-value]
