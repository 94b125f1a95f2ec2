"""Hand-built scenes on a road with lanes 3.75 m wide."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, FRAMES, HISTORY_STATES, HISTORY_STRIDE, History, Road, Scenario

LANE = 3.75
UNIFORM = Distribution(np.array([0.0, 4.0]), np.array([0.0, 0.9]))


@dataclass
class Car:
    """Steady until `start`; from then it accelerates (never reversing) and moves to `to_lane` over `change` s."""

    x: float = 0.0
    lane: float = 0
    speed: float = 30.0
    acceleration: float = 0.0
    to_lane: float | None = None
    start: float = 0.0
    change: float = 4.0
    length: float = 4.5
    width: float = 1.8

    def at(self, times):
        elapsed = np.maximum(times - self.start, 0)
        active = np.minimum(elapsed, self.speed / -self.acceleration) if self.acceleration < 0 else elapsed
        x = self.x + self.speed * times + self.acceleration * active * (elapsed - active / 2)
        share = (1 - np.cos(np.pi * np.minimum(elapsed / self.change, 1))) / 2
        lane = self.lane + share * (0 if self.to_lane is None else self.to_lane - self.lane)
        return np.stack([x, (lane + 0.5) * LANE], axis=-1)


def history(*cars, lanes=3, **labels):
    times = (np.arange(HISTORY_STATES) - HISTORY_STATES + 1) * HISTORY_STRIDE * DT
    velocities = [[[car.speed, 0.0]] * HISTORY_STATES for car in cars]
    sizes = [[car.length, car.width] for car in cars]
    return History([car.at(times) for car in cars], velocities, sizes, Road(np.arange(lanes + 1) * LANE), **labels)


def scenario(*cars, lanes=3, p=None, draw=0, seconds=6.96, **labels):
    """The first car is the ego. `labels` go to the history: id, cluster and so on."""
    past = history(*cars, lanes=lanes, **labels)
    positions = np.array([car.at(np.arange(round(seconds / DT) + 1) * DT) for car in cars])
    target = None if p is None else UNIFORM.target(p)
    return Scenario(
        past, positions, UNIFORM, min_pet(positions[:, :FRAMES], past.sizes).value, p, target, draw, recorded=p is None
    )
