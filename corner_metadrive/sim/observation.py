"""What a planner sees and what it answers. The spaces are the same for every library."""

from typing import Any

import numpy as np
from gymnasium import spaces

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import HORIZON, MAX_LANES, MAX_VEHICLES, Floats, History, Ints
from corner_metadrive.sim.scalar_space import Scalar
from corner_metadrive.sim.vehicle import MAX_ACCELERATION, MAX_STEERING, MIN_ACCELERATION

OTHERS = MAX_VEHICLES - 1
LEAST_DESIRED_SPEED = 8.0  # m/s: an ego that starts in a jam still wants to move off
FARTHEST = 1e5  # m
FASTEST = 200.0  # m/s
# The largest x, y, vx, vy, heading (which is not wrapped), length and width.
ROW_BOUNDS = np.array([FARTHEST, FARTHEST, FASTEST, FASTEST, 100.0, 100.0, 100.0])


def action_space() -> spaces.Box:
    """Acceleration in m/s², and front-wheel angle in rad, left positive."""
    low, high = np.array([MIN_ACCELERATION, -MAX_STEERING]), np.array([MAX_ACCELERATION, MAX_STEERING])
    return spaces.Box(low, high, dtype=np.float64)


def observation_space() -> spaces.Dict:
    rows = np.tile(ROW_BOUNDS, (OTHERS, 1))
    return spaces.Dict(
        ego=spaces.Box(-ROW_BOUNDS, ROW_BOUNDS, dtype=np.float64),
        others=spaces.Box(-rows, rows, dtype=np.float64),
        valid=spaces.Box(0, 1, (OTHERS,), np.bool_),
        lane_edges=spaces.Box(-FARTHEST, FARTHEST, (MAX_LANES + 1,), np.float64),
        lanes=spaces.Discrete(MAX_LANES + 1),
        desired_speed=Scalar(0, FASTEST),
        last_action=action_space(),
        time=Scalar(0, HORIZON),
    )


def first_of(batch: dict[str, Any]) -> dict[str, Any]:
    """The first episode's observation, in the types of the observation space."""
    return {name: value[0] if name == "lanes" else value[0, ...] for name, value in batch.items()}


def desired_speed(history: History) -> float:
    """The ego's top speed in the history, with a floor."""
    return max(float(np.hypot(*history.velocities[0].T).max()), LEAST_DESIRED_SPEED)


@kernel
def fill_rows(ego: Floats, others: Floats, states: Floats, sizes: Floats, vehicles: Ints, frames: Ints) -> None:
    """Write each episode's present states and sizes into zeroed `ego` (B, 7) and `others` (B, 191, 7)."""
    for episode in range(len(states)):
        frame = frames[episode]
        for column in range(5):
            ego[episode, column] = states[episode, frame, 0, column]
        ego[episode, 5], ego[episode, 6] = sizes[episode, 0, 0], sizes[episode, 0, 1]
        for row in range(vehicles[episode] - 1):
            for column in range(5):
                others[episode, row, column] = states[episode, frame, row + 1, column]
            others[episode, row, 5], others[episode, row, 6] = sizes[episode, row + 1, 0], sizes[episode, row + 1, 1]
