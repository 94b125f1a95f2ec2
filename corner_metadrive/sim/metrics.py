"""Measures of a driven episode that need no reference: gaps, times to collision and comfort.

Extremes cover the whole episode. The paper's measures, and sums that grow with time, stop at the script's `end`.
"""

import math

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT, Floats, to_frames
from corner_metadrive.sim.contact import box_of, clearance, is_in_lane, lane_at, least_clearance
from corner_metadrive.sim.poses import VX, X, Y
from corner_metadrive.sim.vehicle import ACCELERATION, HARD_BRAKE, LATERAL_ACCELERATION, REWARD, SPEED, TRACK_COLUMNS

TET_THRESHOLD = 3.0  # s
JERK_FRAMES = to_frames(0.2)  # jerk is the change of acceleration over this time
CLOSING = 1e-6  # m/s; less is rounding
STRADDLE_FRAMES = to_frames(4.0)  # an ego that starts between lanes has the time of a lane change to finish the move
TAKEOVER = 0.4  # s: a leader that brakes at 7 m/s² from the start has lost only half a metre by then
EASED = HARD_BRAKE / 2  # m/s²: braking at the takeover lasts until it falls below this

PROXIMITY = ("min_gap", "min_ttc", "rear_tet", "rear_tet_time", "straddle_time")
MOTION = (
    "min_acceleration", "hard_brake_time", "later_brake_time", "max_jerk", "max_lateral_acceleration",
    "lateral_travel", "overspeed", "reward",
)  # fmt: skip


@kernel
def proximity(states: Floats, sizes: Floats, vehicles: int, lane_edges: Floats, end: int) -> tuple[float, ...]:
    """The values of PROXIMITY over the frames of `states`; infinite for what never happened."""
    min_gap, min_ttc, exposed, first_exposed = math.inf, math.inf, 0, math.inf
    straddled, settling = 0, True
    for frame in range(len(states)):
        scene = states[frame]
        ego, lane = box_of(scene, sizes, 0), lane_at(scene[0, Y], lane_edges)
        straddles = ego[1] - ego[4] < lane_edges[lane] or ego[1] + ego[4] > lane_edges[lane + 1]
        settling = settling and straddles and frame <= STRADDLE_FRAMES
        straddled += straddles and not settling and frame <= end
        front_gap, rear_gap, front_closing, rear_closing = math.inf, math.inf, 0.0, 0.0
        for vehicle in range(1, vehicles):
            other = box_of(scene, sizes, vehicle)
            if least_clearance(ego, other) < min_gap:
                min_gap = min(min_gap, clearance(ego, other))
            ahead, faster = scene[vehicle, X] - scene[0, X], scene[vehicle, VX] - scene[0, VX]
            gap = abs(ahead) - ego[3] - other[3]
            if gap <= 0 or not is_in_lane(other[1], other[4], lane_edges, lane):
                continue
            if ahead > 0 and gap < front_gap:
                front_gap, front_closing = gap, -faster
            elif ahead < 0 and gap < rear_gap:
                rear_gap, rear_closing = gap, faster
        if front_closing > CLOSING:
            min_ttc = min(min_ttc, front_gap / front_closing)
        if frame < min(len(states) - 1, end) and rear_gap < TET_THRESHOLD * rear_closing:
            exposed, first_exposed = exposed + 1, min(first_exposed, frame * DT)
    return min_gap, min_ttc, exposed * DT, first_exposed, straddled * DT


@kernel
def motion(track: Floats, desired_speed: float, end: int) -> tuple[float, ...]:
    """The values of MOTION over the ego's track; infinite for what never happened."""
    least, first_hard, jerk, lateral, travel, overspeed, reward = math.inf, math.inf, 0.0, 0.0, 0.0, 0.0, 0.0
    later_hard, taking_over = math.inf, True
    for frame in range(1, len(track)):
        time, braking = frame * DT, -track[frame, ACCELERATION]
        least = min(least, -braking)
        taking_over = time <= TAKEOVER or (taking_over and first_hard <= TAKEOVER and braking > EASED)
        if braking > HARD_BRAKE and frame <= end:
            first_hard = min(first_hard, time)
            later_hard = later_hard if taking_over else min(later_hard, time)
        if frame > JERK_FRAMES:
            jerk = max(jerk, abs(track[frame, ACCELERATION] - track[frame - JERK_FRAMES, ACCELERATION]))
        lateral = max(lateral, abs(track[frame, LATERAL_ACCELERATION]))
        travel += abs(track[frame, Y] - track[frame - 1, Y]) if frame <= end else 0.0
        overspeed = max(overspeed, track[frame, SPEED] - desired_speed)
        reward += track[frame, REWARD]
    return least, first_hard, later_hard, jerk / (JERK_FRAMES * DT), lateral, travel, overspeed, reward


def later_brake_time(ego: Floats) -> float | None:
    """Of a stored track that did not drive on. It has only the first columns."""
    track = np.pad(ego, ((0, 0), (0, TRACK_COLUMNS - ego.shape[1])))
    time = motion(track, 0.0, len(track))[MOTION.index("later_brake_time")]
    return time if time < math.inf else None
