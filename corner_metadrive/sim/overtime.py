"""What happens after the script's last frame: how the traffic goes on, and whether an encounter is still open.

The drivers are attentive and start nothing new. Each lets its acceleration fade, finishes a lane change that it has
begun, and brakes for whoever is in its way, the ego included.
"""

import math

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import DT, Floats, to_frames
from corner_metadrive.sim.contact import lane_at
from corner_metadrive.sim.poses import HEADING, LAG, VX, VY, X, Y, dragged
from corner_metadrive.sim.vehicle import FULL_BRAKING

OVERTIME = to_frames(8.04)  # that an episode may drive on, which makes 15 s of a generated future

TREND = to_frames(0.2)  # over which an acceleration is measured
FADE = 1.0  # s in which the script's last acceleration dies away
STANDING_GAP, TIME_GAP = 1.0, 0.6  # m and s that a driver aims to keep
NOTICED = 1.0  # m/s²: a driver does nothing about a need to brake that is smaller
DROPPING_BACK = 1.0  # m/s by which a driver who is too close goes slower than the leader
FOLLOWING = 2.0  # s: within this time gap, a driver also copies the leader's braking
SIDE_MARGIN = 0.3  # m: vehicles that would pass closer than this are in each other's way
INTENT = 2.0  # s: a vehicle whose centre would cross a marking this soon is changing lanes
SETTLING = 1.0  # s in which the distance to a lane's centre is made up, at no more than the script's sideways speed
DRIFT = 0.3  # m/s sideways, for a vehicle that the script left off centre and not moving over
SIDEWAYS_ACCELERATION = 2.0  # m/s²
HAIR = 0.001  # m between two that have collided
STEEPEST = 0.35  # sideways over forward speed, as in generated futures

OPEN_TTC = 8.0  # s: a crash that is nearer than this at the script's end falls within the overtime
CONVERGING = 0.1  # m/s; less is wander, or the last creep to a stop
MERGING = 4.0  # s of sideways motion that are looked ahead: a whole lane change
OPEN_HEADWAY = 3.0  # s behind a leader, within which its braking is an encounter


@helper
def _slowing(scene: Floats, earlier: Floats, vehicle: int) -> float:
    """`earlier` is the scene TREND frames before."""
    return (earlier[vehicle, VX] - scene[vehicle, VX]) / (TREND * DT)


@helper
def fading(frames: int) -> float:
    """What is left of the last known acceleration so many frames later."""
    return max(1 - frames * DT / FADE, 0.0)


@helper
def _gaps(scene: Floats, sizes: Floats, one: int, other: int) -> tuple[float, float, float]:
    """The gap along the road; the gap across it, less the margin; and how fast the second shrinks."""
    left = scene[other, Y] - scene[one, Y]
    return (
        abs(scene[other, X] - scene[one, X]) - (sizes[one, 0] + sizes[other, 0]) / 2,
        abs(left) - (sizes[one, 1] + sizes[other, 1]) / 2 - SIDE_MARGIN,
        math.copysign(1.0, left) * (scene[one, VY] - scene[other, VY]),
    )


@helper
def lane_aimed_at(state: Floats, lane_edges: Floats) -> float:
    """The centre of the lane that a vehicle is in, or is leaving it for."""
    lane, lanes = lane_at(state[Y], lane_edges), len(lane_edges) - 1
    leaving = (state[Y] - (lane_edges[lane] + lane_edges[lane + 1]) / 2) * state[VY] > 0
    if leaving and not lane_edges[lane] <= state[Y] + INTENT * state[VY] <= lane_edges[lane + 1]:
        lane = min(max(lane + (1 if state[VY] > 0 else -1), 0), lanes - 1)
    return (lane_edges[lane] + lane_edges[lane + 1]) / 2


@helper
def _braking_for(scene: Floats, earlier: Floats, vehicle: int, leader: int, gap: float) -> float:
    """The deceleration that a leader calls for: to match its speed in time, and to regain a safe gap."""
    speed, leader_speed = scene[vehicle, VX], scene[leader, VX]
    safe_gap, closing = STANDING_GAP + TIME_GAP * leader_speed, speed - leader_speed
    braking = max(closing, 0.0) ** 2 / (2 * max(gap - safe_gap, gap / 2))
    if closing >= 0 and gap < STANDING_GAP + FOLLOWING * speed:
        braking += max(_slowing(scene, earlier, leader), 0.0)
    if gap < safe_gap and closing > -DROPPING_BACK:
        return braking + NOTICED
    return braking if braking > NOTICED else -math.inf


@helper
def _part(before: Floats, after: Floats, sizes: Floats, vehicles: int) -> None:
    """Scripts can end too close to a crash for any braking. Those two go on at their mean speed, bumper to bumper."""
    for _ in range(vehicles):  # one that is set back may in turn be run into
        parted = False
        for rear in range(1, vehicles):
            for front in range(1, vehicles):
                gap, beside, _ = _gaps(after, sizes, rear, front)
                if before[rear, X] >= before[front, X] or gap >= 0 or beside + SIDE_MARGIN >= 0:
                    continue
                gap_before, beside_before, _ = _gaps(before, sizes, rear, front)
                if gap_before >= 0:
                    after[rear, X] += gap - HAIR
                    speed = min(after[rear, VX], (after[rear, VX] + after[front, VX]) / 2)
                    after[rear, VX], after[front, VX] = speed, max(speed, after[front, VX])
                    parted = True
                elif beside_before + SIDE_MARGIN >= 0:
                    after[rear, Y], after[front, Y] = before[rear, Y], before[front, Y]
                    after[rear, VY] = after[front, VY] = 0.0
        if not parted:
            return


@helper
def next_velocity(
    scene: Floats, earlier: Floats, sizes: Floats, vehicles: int, vehicle: int, acceleration: float, goal: float,
    last_vy: float,
) -> tuple[float, float]:  # fmt: skip
    """vx and vy a frame on, of a driver who would keep this acceleration, and is heading for y = `goal`."""
    now, fastest = scene[vehicle], max(abs(last_vy), DRIFT)
    sideways = min(max((goal - now[Y]) / SETTLING, -fastest), fastest)
    for other in range(vehicles):
        gap, beside, converging = _gaps(scene, sizes, vehicle, other)
        if other == vehicle or beside > INTENT * max(converging, 0.0):
            continue
        if gap > 0 and scene[other, X] > now[X]:
            acceleration = min(acceleration, -_braking_for(scene, earlier, vehicle, other, gap))
        if gap < STANDING_GAP and (scene[other, Y] - now[Y]) * sideways > 0:
            sideways = 0.0  # nobody moves over into a vehicle that is alongside
    vx = max(now[VX] + max(acceleration, -FULL_BRAKING) * DT, 0.0)
    vy = now[VY] + min(max(sideways - now[VY], -SIDEWAYS_ACCELERATION * DT), SIDEWAYS_ACCELERATION * DT)
    return vx, min(max(vy, -STEEPEST * vx), STEEPEST * vx)


@kernel
def carry_on(states: Floats, sizes: Floats, vehicles: int, lane_edges: Floats, frame: int, end: int) -> None:
    """Write the other vehicles' states at `frame + 1`, from what they see at `frame`. The script ended at `end`."""
    scene, earlier = states[frame], states[frame - TREND]
    for vehicle in range(1, vehicles):
        now, last, after = scene[vehicle], states[end, vehicle], states[frame + 1, vehicle]
        acceleration = -_slowing(states[end], states[end - TREND], vehicle) * fading(frame - end)
        goal = lane_aimed_at(last, lane_edges)
        vx, vy = next_velocity(scene, earlier, sizes, vehicles, vehicle, acceleration, goal, last[VY])
        along, across = (now[VX] + vx) / 2 * DT, (now[VY] + vy) / 2 * DT
        after[X], after[Y], after[VX], after[VY], after[LAG] = now[X] + along, now[Y] + across, vx, vy, now[LAG]
        after[HEADING] = math.asin(dragged(math.sin(now[HEADING]), along, across, vx, sizes[vehicle, 0]))
    _part(scene, states[frame + 1], sizes, vehicles)


@kernel
def encounter_is_open(states: Floats, sizes: Floats, vehicles: int, lane_edges: Floats, frame: int) -> bool:
    """Whether present motion leads the ego into another vehicle or off the road, or its leader is still braking."""
    scene = states[frame]
    if not lane_edges[0] <= scene[0, Y] + INTENT * scene[0, VY] <= lane_edges[-1]:
        return True
    for other in range(1, vehicles):
        gap, beside, converging = _gaps(scene, sizes, 0, other)
        if beside > (MERGING * converging if converging > CONVERGING else 0.0):
            continue
        ahead = scene[other, X] > scene[0, X]
        closing = (scene[0, VX] - scene[other, VX]) * (1 if ahead else -1)
        if (converging > CONVERGING) if gap <= 0 else (closing > CONVERGING and gap < OPEN_TTC * closing):
            return True
        if ahead and gap < OPEN_HEADWAY * scene[0, VX] and _slowing(scene, states[frame - TREND], other) > NOTICED:
            return True
    return False
