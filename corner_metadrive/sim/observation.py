"""What a planner sees and what it answers. The spaces are the same for every library."""

from typing import Any

import numpy as np
from gymnasium import spaces

from corner_metadrive.compiled import kernel
from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.scene import DT, DURATIONS, MAX_LANES, MAX_VEHICLES, Flags, Floats, Ints, Scenario
from corner_metadrive.sim.overtime import OVERTIME
from corner_metadrive.sim.scalar_space import Scalar
from corner_metadrive.sim.vehicle import FIGURES, MAX_STEERING

OTHERS = MAX_VEHICLES - 1
LEAST_DESIRED_SPEED = 8.0  # m/s: an ego that starts in a jam still wants to move off
FARTHEST = 1e5  # m
FASTEST = 200.0  # m/s
ROW_LENGTH, ROW_WIDTH = 5, 6  # the columns of a vehicle's row that follow those of its state
# The largest x, y, vx, vy, heading (which is not wrapped), length and width.
ROW_BOUNDS = np.array([FARTHEST, FARTHEST, FASTEST, FASTEST, 100.0, 100.0, 100.0])


def action_space(ego: Vehicle = RECORDED_EGO) -> spaces.Box:
    """Acceleration in m/s², and front-wheel angle in rad, left positive."""
    low, high = np.array([-ego.max_braking, -MAX_STEERING]), np.array([ego.max_acceleration, MAX_STEERING])
    return spaces.Box(low, high, dtype=np.float64)


def observation_space(ego: Vehicle = RECORDED_EGO) -> spaces.Dict:
    rows = np.tile(ROW_BOUNDS, (OTHERS, 1))
    return spaces.Dict(
        ego=spaces.Box(-ROW_BOUNDS, ROW_BOUNDS, dtype=np.float64),
        others=spaces.Box(-rows, rows, dtype=np.float64),
        valid=spaces.Box(0, 1, (OTHERS,), np.bool_),
        lane_edges=spaces.Box(-FARTHEST, FARTHEST, (MAX_LANES + 1,), np.float64),
        lanes=spaces.Discrete(MAX_LANES + 1),
        desired_speed=Scalar(0, FASTEST),
        last_action=action_space(ego),
        time=Scalar(0, max(DURATIONS) + (OVERTIME + 1) * DT),
        vehicle=spaces.Box(0.0, ROW_BOUNDS[ROW_LENGTH], (FIGURES,), np.float64),
    )


def first_of(batch: dict[str, Any]) -> dict[str, Any]:
    """The first episode's observation, in the types of the observation space."""
    return {name: value[0] if name == "lanes" else value[0, ...] for name, value in batch.items()}


def desired_speed(scenario: Scenario) -> float:
    """The ego's top speed in the history, with a floor. In a family's scenario, it is the parameter."""
    top_speed = float(np.hypot(*scenario.history.velocities[0].T).max())
    return top_speed if scenario.family else max(top_speed, LEAST_DESIRED_SPEED)


@kernel
def fill_rows(
    ego: Floats, others: Floats, valid: Flags, states: Floats, sizes: Floats, shown: Ints, frames: Ints
) -> None:
    """Write the true rows of the first `shown` vehicles into `ego` (B, 7), and zeroed `others` and `valid`."""
    for episode in range(len(states)):
        for vehicle in range(shown[episode]):
            row = others[episode, vehicle - 1] if vehicle else ego[episode]
            for column in range(ROW_LENGTH):
                row[column] = states[episode, frames[episode], vehicle, column]
            row[ROW_LENGTH], row[ROW_WIDTH] = sizes[episode, vehicle, 0], sizes[episode, vehicle, 1]
        for vehicle in range(1, shown[episode]):
            valid[episode, vehicle - 1] = True
