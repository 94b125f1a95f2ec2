"""Measures of a driven episode that need no reference: gaps, times to collision and comfort."""

import math

from corner_metadrive.compiled import kernel
from corner_metadrive.episode.contact import box_of, clearance, least_clearance
from corner_metadrive.episode.poses import VX, X, Y
from corner_metadrive.episode.rules import ACCELERATION, LATERAL_ACCELERATION, REWARD, SPEED
from corner_metadrive.scene import DT, Floats

IN_LANE = 0.3  # m of a vehicle's width inside a lane, for it to count as in it
TET_THRESHOLD = 3.0  # s
JERK_FRAMES = 5  # jerk is the change of acceleration over 0.2 s
CLOSING = 1e-6  # m/s; less is rounding


@kernel
def proximity(states: Floats, sizes: Floats, vehicles: int, lane_edges: Floats) -> tuple[float, float, float]:
    """The least gap to any vehicle, the least TTC to the leader, and the rear TET, over the frames of `states`."""
    min_gap, min_ttc, exposed = math.inf, math.inf, 0
    for frame in range(len(states)):
        scene = states[frame]
        ego, lane = box_of(scene, sizes, 0), 0
        while lane < len(lane_edges) - 2 and scene[0, Y] > lane_edges[lane + 1]:
            lane += 1
        front_gap, rear_gap, front_closing, rear_closing = math.inf, math.inf, 0.0, 0.0
        for vehicle in range(1, vehicles):
            other = box_of(scene, sizes, vehicle)
            if least_clearance(ego, other) < min_gap:
                min_gap = min(min_gap, clearance(ego, other))
            inside = min(other[1] + other[4], lane_edges[lane + 1]) - max(other[1] - other[4], lane_edges[lane])
            ahead, faster = scene[vehicle, X] - scene[0, X], scene[vehicle, VX] - scene[0, VX]
            gap = abs(ahead) - ego[3] - other[3]
            if inside < IN_LANE or gap <= 0:
                continue
            if ahead > 0 and gap < front_gap:
                front_gap, front_closing = gap, -faster
            elif ahead < 0 and gap < rear_gap:
                rear_gap, rear_closing = gap, faster
        if front_closing > CLOSING:
            min_ttc = min(min_ttc, front_gap / front_closing)
        if frame < len(states) - 1 and rear_gap < TET_THRESHOLD * rear_closing:
            exposed += 1
    return min_gap, min_ttc, exposed * DT


@kernel
def motion(track: Floats) -> tuple[float, float, float, float, float]:
    """The ego's least acceleration, its largest jerk, lateral acceleration and speed, and its summed reward."""
    least, jerk, lateral, fastest, reward = math.inf, 0.0, 0.0, track[0, SPEED], 0.0
    for frame in range(1, len(track)):
        least, fastest = min(least, track[frame, ACCELERATION]), max(fastest, track[frame, SPEED])
        lateral = max(lateral, abs(track[frame, LATERAL_ACCELERATION]))
        reward += track[frame, REWARD]
        if frame > JERK_FRAMES:
            jerk = max(jerk, abs(track[frame, ACCELERATION] - track[frame - JERK_FRAMES, ACCELERATION]))
    return least, jerk / (JERK_FRAMES * DT), lateral, fastest, reward
