"""One step of a batch of episodes: actions become poses, and poses earn rewards and end episodes."""

import math

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT, Flags, Floats, Ints
from corner_metadrive.sim.contact import touched
from corner_metadrive.sim.overtime import carry_on, encounter_is_open
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y
from corner_metadrive.sim.vehicle import (
    ACCELERATION,
    HARD_BRAKE,
    LATERAL_ACCELERATION,
    PEDAL,
    REWARD,
    SPEED,
    STEERING,
    WHEELBASE,
    actuate,
    move,
)

CRASH_PENALTY = 10.0  # more than a whole episode can earn, or lose by discomfort
COMFORT_WEIGHT = 0.5


@kernel
def drive(
    poses: Floats,
    actions: Floats,
    applied: Floats,
    clipped: Ints,
    tracks: Floats,
    egos: Floats,
    frames: Ints,
    done: Flags,
    dt: float,
) -> int:
    """Write each running ego's next x, y, heading and speed to `poses`, and what its actuators do to `applied`.

    Returns the first episode whose action is not finite, having changed nothing; otherwise -1.
    """
    for episode in range(len(actions)):
        if not (done[episode] or (math.isfinite(actions[episode, 0]) and math.isfinite(actions[episode, 1]))):
            return episode
    for episode in range(len(actions)):
        if done[episode]:
            continue
        track, frame, vehicle = tracks[episode], frames[episode], egos[episode]
        command, present = (actions[episode, 0], actions[episode, 1]), (applied[episode, 0], applied[episode, 1])
        clipped[episode] += actuate(track, frame, command, present, vehicle, dt)
        now, pedal, steering = track[frame], track[frame + 1, PEDAL], track[frame + 1, STEERING]
        applied[episode, 0], applied[episode, 1] = pedal, steering
        after = move(now[0], now[1], now[2], now[SPEED], pedal, steering, vehicle[WHEELBASE], DT)
        for column in range(4):
            poses[episode, column] = after[column]
    return -1


@kernel
def put_ego(states: Floats, x: float, y: float, heading: float, speed: float) -> None:
    """Make the ego's row of one frame's states that of a pose."""
    states[0, X], states[0, Y], states[0, HEADING] = x, y, heading
    states[0, VX], states[0, VY] = speed * math.cos(heading), speed * math.sin(heading)


@kernel
def advance(
    rewards: Floats, poses: Floats, tracks: Floats, states: Floats, sizes: Floats, vehicles: Ints, lane_edges: Floats,
    lanes: Ints, desired_speeds: Floats, frames: Ints, ends: Ints, overtime: int, hit: Ints, off_road: Flags,
    done: Flags, cut_off: Flags,
) -> bool:  # fmt: skip
    """Move each running episode on one frame, with its ego at `poses`; find what it earns and whether it ends.

    Past its script's end, an episode goes on while its encounter is open, for up to `overtime` frames. One whose
    encounter is open even then is marked in `cut_off`. Returns whether any is.
    """
    any_cut_off = False
    for episode in range(len(poses)):
        cut_off[episode] = False
        if done[episode]:
            continue
        frames[episode] += 1
        frame, desired = frames[episode], desired_speeds[episode]
        x, y, heading, speed = poses[episode, 0], poses[episode, 1], poses[episode, 2], poses[episode, 3]
        before, now, scene = tracks[episode, frame - 1], tracks[episode, frame], states[episode, frame]
        put_ego(scene, x, y, heading, speed)
        # Rounded, so that braking at exactly the hard-brake threshold does not pass it.
        along = np.rint((speed - before[SPEED]) / DT * 1e9) / 1e9
        across = (speed + before[SPEED]) / 2 * (heading - before[2]) / DT
        hit[episode] = touched(scene, sizes[episode], vehicles[episode])
        off_road[episode] = y < lane_edges[episode, 0] or y > lane_edges[episode, -1]
        crashed = hit[episode] > 0 or off_road[episode]
        done[episode] = crashed
        if frame >= ends[episode] and not crashed:
            edges = lane_edges[episode, : lanes[episode] + 1]
            still_open = encounter_is_open(states[episode], sizes[episode], vehicles[episode], edges, frame)
            cut_off[episode] = still_open and frame == ends[episode] + overtime
            done[episode] = cut_off[episode] or not still_open
            any_cut_off |= cut_off[episode]
            if not done[episode]:
                carry_on(states[episode], sizes[episode], vehicles[episode], edges, frame, ends[episode])
        pace = max(1 - abs(scene[0, VX] - desired) / desired, 0.0)
        discomfort = min((along * along + across * across) / HARD_BRAKE**2, 1.0)
        rewards[episode] = DT * (pace - COMFORT_WEIGHT * discomfort) - (CRASH_PENALTY if crashed else 0.0)
        now[0], now[1], now[2], now[SPEED] = x, y, heading, speed
        now[ACCELERATION], now[LATERAL_ACCELERATION], now[REWARD] = along, across, rewards[episode]
    return any_cut_off
