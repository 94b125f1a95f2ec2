"""The vehicles of a family's scenario. Each holds its speed and its lane until the onset."""

import math
from dataclasses import dataclass

import numpy as np

from corner_metadrive.scene import Floats

ONSET = 1.0  # s: soon, so that a planner has not yet moved far from the gaps that the parameters name
DRIVING_OFF = 1.5  # m/s²
SIDEWAYS_ACCELERATION = 4.0  # m/s², into and out of a lane change


@dataclass(frozen=True)
class Actor:
    size: tuple[float, float]  # m
    x: float  # of its centre at the onset, from the ego's
    y: float
    speed: float  # m/s
    braking: float = 0.0  # m/s², from the onset
    final_speed: float = 0.0  # at which that ends
    waits: float = math.inf  # s at that speed, before it regains the first
    to_left: float = 0.0  # m that it moves sideways, from the onset
    sideways: float = 0.0  # m/s, at which it does

    @property
    def braking_time(self) -> float:
        return (self.speed - self.final_speed) / self.braking if self.braking else 0.0

    @property
    def changing_time(self) -> float:
        return abs(self.to_left) / self.sideways + self.sideways / SIDEWAYS_ACCELERATION if self.to_left else 0.0

    def at(self, times: Floats) -> Floats:
        """(times, 2): its positions, with x from the ego's at the onset."""
        since = times - ONSET
        x = self.x + self.speed * since - self.braking * _ramped(since, self.braking_time)
        if self.waits < math.inf:
            regaining = (self.speed - self.final_speed) / DRIVING_OFF
            x += DRIVING_OFF * _ramped(since - self.braking_time - self.waits, regaining)
        build_up = self.sideways / SIDEWAYS_ACCELERATION
        across = _ramped(since, build_up) - _ramped(since - self.changing_time + build_up, build_up)
        return np.column_stack([x, self.y + np.sign(self.to_left) * SIDEWAYS_ACCELERATION * across])


def _ramped(since: Floats, lasting: float) -> Floats:
    """The distance gained by an acceleration of 1 m/s² that began `since` seconds ago, and lasted so long."""
    active = np.clip(since, 0.0, lasting)
    return active * (since - active / 2)
