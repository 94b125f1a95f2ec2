"""Helpers that drive episodes, and an independent account of boxes."""

import numpy as np
import shapely
from shapely import affinity

from corner_metadrive.scene import DT
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.rollout import roll_out
from tests.scenes import LANE, Car, scenario


def play(scene, driver=(0.0, 0.0), traffic="scripted", drive_on=False, **equipment):
    """The outcome under a constant action, or a function of the time and the ego's row."""
    episodes = Episodes([scene], traffic=traffic, drive_on=drive_on, **equipment)
    return roll_out(episodes, lambda obs: [driver(obs["time"][0], obs["ego"][0]) if callable(driver) else driver])[0]


def steer_to(lane, start=0.0, acceleration=0.0):
    """A driver that holds its course until `start`, then makes for the centre of a lane."""

    def driver(time, ego):
        _, y, vx, vy, _, length, _ = ego
        sideways = 3 * (np.clip((lane + 0.5) * LANE - y, -1.5, 1.5) - vy) if time >= start else 0.0
        return acceleration, np.arctan(0.6 * length * sideways / vx**2)

    return driver


def brake(deceleration, start=0.0, seconds=np.inf):
    return lambda time, ego: (-deceleration * (start <= time + DT / 2 < start + seconds), 0.0)


def polygon(x, y, heading, length, width):
    box = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(box, heading, origin=(0, 0), use_radians=True), x, y)


def busy_scene(seed, p=0.5):
    """Three to twelve cars and trucks that brake, speed up and change lanes, heedless of each other."""
    rng = np.random.default_rng(seed)
    places = rng.permutation([(x, lane) for x in (-60, -30, 30, 60) for lane in range(3)])[: rng.integers(2, 12)]
    others = [
        Car(x, lane, rng.uniform(22, 34), rng.uniform(-3, 1.5), rng.integers(3), rng.uniform(0, 4), length=length)
        for (x, lane), length in zip(places, rng.choice([4.2, 5.0, 16.0], len(places)), strict=True)
    ]
    return scenario(Car(lane=1, speed=28, length=rng.uniform(4, 7)), *others, p=p, id=seed)
