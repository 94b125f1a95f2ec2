"""Velocities and headings of scripted vehicles, whose script holds only positions.

Both come from the present and the past alone, so an observation tells nothing of the future. Both also stand up to
recordings rounded to a centimetre, where the difference of two frames is off by up to 0.25 m/s and, in a jam, points
anywhere.
"""

import math

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import DT, STOPPED, Floats, Scenario, to_frames

# The columns of a vehicle's state. LAG is how many frames it has fallen behind its script by braking for the ego.
X, Y, VX, VY, HEADING, LAG = range(6)
COLUMNS = 6

WINDOW = to_frames(0.32) + 1  # positions
# Weights that give the slope, at its newest frame, of the parabola fitted to a window of positions (newest first).
SLOPE = np.linalg.pinv(np.vander(-DT * np.arange(WINDOW), 3))[1].copy()
CRAWL = 2.0  # m/s; below it the direction of a measured velocity is mostly noise
MAX_SWING = 1.0  # m that a vehicle's ends may stand out sideways: tracks that slide across a jam must not spin it


@helper
def dragged(sine: float, along: float, across: float, speed: float, length: float) -> float:
    """The sine of a heading after a move. The tail is dragged behind the centre, so it follows distance, not jitter."""
    half = length / 2
    if speed >= STOPPED:
        along, across = half * math.sqrt(1 - sine**2) + max(along, 0.0), half * sine + across
        sine = across / math.sqrt(along**2 + across**2)
    steepest = min(MAX_SWING / half, 0.5)
    return 0.0 if abs(sine) < 1e-12 else min(max(sine, -steepest), steepest)  # denormal numbers are slow


@kernel
def fill_states(states: Floats, positions: Floats, velocities: Floats, sizes: Floats) -> None:
    """Fill `states` (frames, vehicles, 6) from `positions` (vehicles, frames, 2) and the anchor's velocities."""
    for vehicle in range(len(positions)):
        track, length = positions[vehicle], sizes[vehicle, 0]
        vx, vy = max(velocities[vehicle, 0], 0.0), velocities[vehicle, 1]
        sine = vy / math.hypot(max(vx, CRAWL), vy) if math.hypot(vx, vy) >= STOPPED else 0.0
        sine = dragged(sine, 0.0, 0.0, 0.0, length)
        for frame in range(len(track)):
            if frame > 0:
                vx = vy = 0.0
                for back in range(1, WINDOW):
                    # Before the anchor, the track is continued at the anchor's velocity.
                    known, early = max(frame - back, 0), min(frame - back, 0) * DT
                    vx += SLOPE[back] * (track[known, 0] + early * velocities[vehicle, 0] - track[frame, 0])
                    vy += SLOPE[back] * (track[known, 1] + early * velocities[vehicle, 1] - track[frame, 1])
                vx = max(vx, 0.0)
                along, across = track[frame, 0] - track[frame - 1, 0], track[frame, 1] - track[frame - 1, 1]
                sine = dragged(sine, along, across, vx, length)
            state = states[frame, vehicle]
            state[X], state[Y], state[VX], state[VY] = track[frame, 0], track[frame, 1], vx, vy
            state[HEADING], state[LAG] = math.asin(sine), 0.0


def write_script(states: Floats, scenario: Scenario) -> None:
    """Fill `states` with every vehicle's script, the generated ego's included."""
    fill_states(states, scenario.positions, scenario.history.velocities[:, -1].copy(), scenario.sizes)


def poses(scenario: Scenario, ego: Floats | None = None, others: Floats | None = None) -> Floats:
    """x, y and heading of every vehicle as simulated: (vehicles, frames, 3).

    `ego` and `others` are an outcome's; they replace the script, and last as long as the episode did.
    """
    positions = scenario.positions[:, : None if ego is None else len(ego)].copy()
    if ego is not None and others is not None:
        positions = np.ascontiguousarray(np.concatenate([ego[None, :, :2], others]))
    positions.flags.writeable = False  # the type that the kernel is compiled for
    states = np.empty((positions.shape[1], len(positions), COLUMNS))
    fill_states(states, positions, scenario.history.velocities[:, -1].copy(), scenario.sizes)
    result = poses_of(states)
    if ego is not None:
        result[0] = ego[:, :3]
    return result


def poses_of(states: Floats) -> Floats:
    """States (frames, vehicles, 6) as poses (vehicles, frames, 3)."""
    return np.ascontiguousarray(states[:, :, [X, Y, HEADING]].swapaxes(0, 1))
