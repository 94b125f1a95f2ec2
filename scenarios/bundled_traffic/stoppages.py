"""What brings traffic to a stop: an exit that closes, and a car that breaks down in its lane."""

from collections.abc import Iterator

import libsumo
import numpy as np

from .conditions import BREAKDOWN, JAM, QUEUE_END, Condition
from .drivers import Driver
from .sumo_files import SECTION, SPEED_LIMIT

WAVES = (((14, 20), (35, 60)), ((0.2, 1), (22, 36)))  # the exit's limit in m/s and its seconds: open, then closed
QUEUE_AGE = (110.0, 150.0)  # s before the recording that the exit closes; the queue's end is in the section by then
QUEUE_CLOSED = (70.0, 100.0)  # s
QUEUE_SPEED = (0.2, 1.0)  # m/s
BREAKDOWN_AGE = (0.0, 15.0)  # s before the recording that a car begins to slow
BREAKDOWN_PLACE = (0.15, 0.35)  # of the section, where it does so
BREAKDOWN_BRAKING = (1.0, 3.0)  # m/s²
STAY_IN_LANE = 0  # SUMO's lane change mode


def stoppages(
    condition: Condition, drivers: list[Driver], start: float, step: float, rng: np.random.Generator
) -> Iterator[None]:
    """Advance it every `step` seconds from the simulation's start. The recording begins after `start` seconds."""

    def wait(seconds: float) -> list[None]:
        return [None] * round(seconds / step)

    while condition.kind == JAM:  # closing and opening the exit sends waves up the road
        for speeds, seconds in WAVES:
            libsumo.edge.setMaxSpeed("exit", rng.uniform(*speeds))
            yield from wait(rng.uniform(*seconds))
    if condition.kind == QUEUE_END:  # one such wave, which flowing traffic runs into
        yield from wait(start - rng.uniform(*QUEUE_AGE))
        libsumo.edge.setMaxSpeed("exit", rng.uniform(*QUEUE_SPEED))
        yield from wait(rng.uniform(*QUEUE_CLOSED))
        libsumo.edge.setMaxSpeed("exit", SPEED_LIMIT)
    if condition.kind == BREAKDOWN:
        yield from wait(start - rng.uniform(*BREAKDOWN_AGE))
        place, braking = SECTION * rng.uniform(*BREAKDOWN_PLACE), rng.uniform(*BREAKDOWN_BRAKING)
        cars = [name for name in libsumo.vehicle.getIDList() if drivers[int(name)].is_ordinary_car]
        car = min(cars, key=lambda name: abs(libsumo.vehicle.getPosition(name)[0] - place))
        libsumo.vehicle.setLaneChangeMode(car, STAY_IN_LANE)
        while True:
            libsumo.vehicle.slowDown(car, max(libsumo.vehicle.getSpeed(car) - braking * step, 0.0), step)
            yield
