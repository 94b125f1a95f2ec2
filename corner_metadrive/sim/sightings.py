"""What the sensors showed in an episode that is over. Their errors follow from the scenario, so no run stores it."""

import numpy as np

from corner_metadrive.equipment import Sensors
from corner_metadrive.scene import Floats, Scenario
from corner_metadrive.sim.perception import Perception
from corner_metadrive.sim.poses import COLUMNS, HEADING, X, Y


def sightings(scenario: Scenario, sensors: Sensors, poses: Floats) -> Floats:
    """`poses` (vehicles, frames, 3) as the planner was given them: NaN where a vehicle was not seen."""
    vehicles, frames, _ = poses.shape
    states = np.zeros((1, frames, vehicles, COLUMNS))
    states[0][..., [X, Y, HEADING]] = poses.swapaxes(0, 1)
    perception = Perception(sensors, 1)
    perception.load(0, scenario, states[0, 0], frames)
    rows, valid = np.zeros((frames, 1, vehicles - 1, 7)), np.zeros((frames, 1, vehicles - 1), bool)
    sizes, count = scenario.sizes[None].copy(), np.array([vehicles])
    for frame, now in enumerate(np.arange(frames)[:, None]):
        perception.show(rows[frame], valid[frame], states, sizes, count, now)
    seen = np.where(valid[:, 0, :, None], rows[:, 0][..., [X, Y, HEADING]], np.nan)
    return np.concatenate([poses[:1], seen.swapaxes(0, 1)])
