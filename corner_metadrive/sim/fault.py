"""Where the ego was hit, how hard, and whose fault it was: after nuPlan's rules, as docs/metrics.md sets out."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.scene import DT, STOPPED, Flags, Floats, Road, to_frames
from corner_metadrive.sim.contact import IN_LANE, box_of, clearance, gaps
from corner_metadrive.sim.escape import Crash
from corner_metadrive.sim.metrics import STRADDLE_FRAMES
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y
from corner_metadrive.sim.vehicle import ACCELERATION, HARD_BRAKE, SPEED

CUT_IN_FRAMES = to_frames(3.0)  # an ego that is hit so soon after entering a lane has cut in
SECOND = to_frames(1.0)
STANDING_GAP = 2.0  # m
REACTION = 0.75  # s
BRAKE_CHECK = 1.0  # m/s: hard braking that sheds less than this is a twitch
# What each rule finds of the ego.
FAULT_RULES = {
    "cut_in": "it had just entered the other's lane",
    "braked_without_cause": "it had braked hard without cause",
    "ego_stopped": "it stood still",
    "other_stopped": "the other stood still",
    "hit_from_behind": "it was hit from behind",
    "front": "it ran into the other",
    "front_corner": "it led with its bumper",
    "in_lane": "it was wholly in its lane",
    "started_between_lanes": "it was finishing a lane change that the history began",
    "between_lanes": "it was between lanes",
}


@dataclass(frozen=True)
class Collision:
    side: str  # of the ego: front, rear or side
    closing_speed: float  # m/s, square to that side
    impact_speed: float  # m/s, the whole difference of the two velocities
    at_fault: bool
    rule: str  # the one that decided the fault


def classify_collision(crash: Crash, sizes: Floats, road: Road) -> Collision:
    states, track, other = crash.states[:, : len(sizes)], crash.track, crash.other
    side, closing_speed = _impact(states, sizes, other)
    impact_speed = float(np.hypot(*(states[-1, 0, VX : VY + 1] - states[-1, other, VX : VY + 1])))
    return Collision(side, closing_speed, impact_speed, *_fault(side, states, track, sizes, road, other))


def _impact(states: Floats, sizes: Floats, other: int) -> tuple[str, float]:
    """The side is that of the gap which closed last. Depth of overlap would call a fast, offset impact a side one."""
    before, now = (np.array(gaps(box_of(scene, sizes, 0), box_of(scene, sizes, other))[:2]) for scene in states[-2:])
    closed_at = before / np.maximum(before - now, 1e-12) if (before > 0).all() else before
    axis = int(closed_at[1] > closed_at[0])
    angle = states[-1, 0, HEADING] + axis * np.pi / 2
    normal = np.array([np.cos(angle), np.sin(angle)])
    direction = np.sign(normal @ (states[-2, other, X : Y + 1] - states[-2, 0, X : Y + 1]))
    closing = direction * normal @ (states[-1, 0, VX : VY + 1] - states[-1, other, VX : VY + 1])
    return "side" if axis else "front" if direction > 0 else "rear", max(float(closing), 0.0)


def _fault(side: str, states: Floats, track: Floats, sizes: Floats, road: Road, other: int) -> tuple[bool, str]:
    depths = _lane_depths(states, sizes, road)
    if side == "rear" and _cut_in(depths, other, road.lane_of(states[-1, other, Y])):
        return True, "cut_in"
    if side == "rear" and _braked_without_cause(states, track, sizes, road, depths):
        return True, "braked_without_cause"
    if track[-1, SPEED] < STOPPED:
        return False, "ego_stopped"
    if np.hypot(*states[-1, other, VX : VY + 1]) < STOPPED:
        return True, "other_stopped"
    if side != "side":
        return (True, "front") if side == "front" else (False, "hit_from_behind")
    if _led_with_the_bumper(states[-1], sizes, other):
        return True, "front_corner"
    within = ((depths[:, 0] > 0).sum(axis=1) == 1) & _on_road(states[:, 0], sizes[0], road)
    if within[-1]:
        return False, "in_lane"
    # The lanes that it began in are not held against it; a further one is.
    kept_to_start = not ((depths[-1, 0] > 0) & (depths[0, 0] <= 0)).any()
    if kept_to_start and not within.any() and len(states) <= STRADDLE_FRAMES:
        return False, "started_between_lanes"
    return True, "between_lanes"


def _led_with_the_bumper(scene: Floats, sizes: Floats, other: int) -> bool:
    """Whether the ego's front bumper touches a vehicle that it was gaining on faster than the two were converging."""
    x, y, heading, half_length, half_width = box_of(scene, sizes, 0)
    bumper = x + half_length * np.cos(heading), y + half_length * np.sin(heading), heading, 0.0, half_width
    gaining, converging = scene[0, VX : VY + 1] - scene[other, VX : VY + 1]
    return bool(gaining > abs(converging) and clearance(bumper, box_of(scene, sizes, other)) == 0)


def _half_spans(states: Floats, sizes: Floats) -> Floats:
    """Half of each box's extent across the road."""
    heading = states[..., HEADING]
    return (sizes[..., 0] * np.abs(np.sin(heading)) + sizes[..., 1] * np.abs(np.cos(heading))) / 2


def _on_road(states: Floats, size: Floats, road: Road) -> Flags:
    span = _half_spans(states, size)
    return (states[:, Y] - span >= road.lane_edges[0]) & (states[:, Y] + span <= road.lane_edges[-1])


def _lane_depths(states: Floats, sizes: Floats, road: Road, ahead: float = 0.0) -> Floats:
    """How far each box reaches into each lane, `ahead` seconds on: (frames, vehicles, lanes), negative if outside."""
    y, span = (states[..., Y] + ahead * states[..., VY])[..., None], _half_spans(states, sizes)[..., None]
    return np.minimum(y + span, road.lane_edges[1:]) - np.maximum(y - span, road.lane_edges[:-1])


def _cut_in(depths: Floats, other: int, lane: int) -> bool:
    """Whether the ego has just entered a lane that `other` was already in."""
    outside = np.flatnonzero(depths[:-1, 0, lane] <= 0)
    entered = len(outside) > 0 and len(depths) - outside[-1] <= CUT_IN_FRAMES and depths[-1, 0, lane] > 0
    return bool(entered and depths[outside[-1], other, lane] >= IN_LANE)


def _braked_without_cause(states: Floats, track: Floats, sizes: Floats, road: Road, depths: Floats) -> bool:
    """Whether the ego is still slowed by hard braking that nothing ahead called for, then or in the second before.

    A cause is a vehicle in or about to enter one of the ego's lanes, and too near to stop behind, were both to brake
    just short of hard and the ego to react late.
    """
    hard = track[1:, ACCELERATION] < -HARD_BRAKE
    if not hard.any():
        return False
    coming = np.maximum(depths, _lane_depths(states, sizes, road, ahead=1.0))
    in_path = ((coming[:, 1:] > 0) & (depths[:, :1] > 0)).any(axis=2)
    ahead, speed, speeds = states[:, 1:, X] - states[:, :1, X], states[:, :1, VX], states[:, 1:, VX]
    earlier = np.maximum(np.arange(len(states)) - SECOND // 5, 0)
    slowed = np.maximum(speeds + 5 * np.minimum(speeds - speeds[earlier], 0), 0)  # in a second, if they brake on
    safe_gap = STANDING_GAP + REACTION * speed + (speed**2 - slowed**2) / (2 * HARD_BRAKE)
    near = ahead - (sizes[0, 0] + sizes[1:, 0]) / 2 < np.maximum(safe_gap, STANDING_GAP)
    cause = (in_path & (ahead > 0) & near).any(axis=1)
    needless = hard & (np.convolve(cause, np.ones(SECOND + 1))[: len(hard)] == 0)
    shed = -track[1:, ACCELERATION][needless].sum() * DT
    return bool(shed >= BRAKE_CHECK and track[-1, SPEED] <= track[needless.argmax(), SPEED] - BRAKE_CHECK)
