"""The situation that a scenario puts the ego in. It is read from the script, so it is the same for every planner."""

import math
from typing import NamedTuple

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.equipment import kind_of
from corner_metadrive.risk.demand import Threat
from corner_metadrive.scene import DT, STOPPED, Floats, History, to_frames

MOTORBIKE_WIDTH = 1.2  # m, at most
ASIDE = 1.0  # m from the ego's centre line: a vehicle that starts nearer to it is straight ahead
DRIFT = 0.2  # m/s sideways, at which a cut-in has begun
# Frames to either side over which speeds and accelerations are taken: enough to even out centimetre rounding.
SPEED_REACH, BRAKING_REACH = to_frames(0.12), to_frames(0.4)


class Situation(NamedTuple):
    """The names are those of the episode table, and docs/metrics.md defines them. With no threat, its are None."""

    ego_speed: float
    lanes: int
    follower_time_gap: float | None
    threat_vehicle: int | None = None
    threat_side: str | None = None
    threat_size: str | None = None
    threat_covered: bool | None = None
    threat_onset: float | None = None
    threat_gap: float | None = None
    threat_speed: float | None = None
    threat_closing_speed: float | None = None
    threat_lowest_speed: float | None = None
    threat_sideways_speed: float | None = None
    threat_braking: float | None = None


def situation_of(history: History, positions: Floats, threat: Threat, kind: str) -> Situation:
    """`kind` is the threat's, as `threat_kind` gives it."""
    speed, vehicle = float(history.velocities[0, -1, 0]), threat.vehicle
    follower, covered = _neighbours(positions, history.velocities, history.sizes, vehicle)
    scene = speed, history.road.lanes, follower if follower < math.inf else None
    if kind == "none":
        return Situation(*scene)
    side = side_of(positions, vehicle, 0.0 if kind == "cut_in" else ASIDE)
    until = min(to_frames(threat.time), positions.shape[1] - 1)
    figures = _manoeuvre(positions, history.sizes, vehicle, until, kind == "cut_in", kind == "lead_brake")
    return Situation(*scene, vehicle, side, size_of(*history.sizes[vehicle].tolist()), covered, *figures)


def side_of(positions: Floats, vehicle: int, in_line: float = ASIDE) -> str:
    """Where a vehicle starts: left, right, or within `in_line` metres of the ego's centre line, ahead or behind."""
    ahead, left = (positions[vehicle, 0] - positions[0, 0]).tolist()
    if abs(left) < in_line:
        return "ahead" if ahead > 0 else "behind"
    return "left" if left > 0 else "right"


def size_of(length: float, width: float) -> str:
    return "motorbike" if width <= MOTORBIKE_WIDTH else kind_of(length)


@kernel
def _neighbours(positions: Floats, velocities: Floats, sizes: Floats, threat: int) -> tuple[float, bool]:
    """Of the vehicles that start in line with the ego: the least time gap behind it, and if one covers the threat."""
    time_gap, covered = math.inf, False
    for vehicle in range(1, len(positions)):
        ahead, aside = positions[vehicle, 0, 0] - positions[0, 0, 0], positions[vehicle, 0, 1] - positions[0, 0, 1]
        if abs(aside) >= (sizes[0, 1] + sizes[vehicle, 1]) / 2:
            continue
        if ahead < 0 and velocities[vehicle, -1, 0] > STOPPED:
            gap = max(-ahead - (sizes[0, 0] + sizes[vehicle, 0]) / 2, 0.0)
            time_gap = min(time_gap, gap / velocities[vehicle, -1, 0])
        in_line = abs(positions[vehicle, 0, 1] - positions[threat, 0, 1]) < (sizes[vehicle, 1] + sizes[threat, 1]) / 2
        covered |= in_line and ahead > 0 and positions[vehicle, 0, 0] < positions[threat, 0, 0]
    return time_gap, covered


@kernel
def _manoeuvre(
    positions: Floats, sizes: Floats, vehicle: int, until: int, cuts_in: bool, brakes: bool
) -> tuple[float, float, float, float, float, float, float]:
    """The figures of a `Situation` from `threat_onset` on, for what a vehicle does up to the frame `until`."""
    track, ego = positions[vehicle], positions[0]
    inwards = 1.0 if track[0, 1] < ego[0, 1] else -1.0
    sideways, fastest_at, braking, hardest_at = 0.0, 0, 0.0, 0
    for frame in range(until + 1):
        if inwards * _speed(track, frame, 1) > sideways:
            sideways, fastest_at = inwards * _speed(track, frame, 1), frame
        if _braking(track, frame) > braking:
            braking, hardest_at = _braking(track, frame), frame
    onset = fastest_at if cuts_in else hardest_at if brakes else 0
    while cuts_in and onset > 0 and inwards * _speed(track, onset - 1, 1) > min(DRIFT, sideways / 2):
        onset -= 1
    while brakes and onset > 0 and _braking(track, onset - 1) > braking / 2:
        onset -= 1
    lowest = math.inf
    for frame in range(len(track)):
        lowest = min(lowest, _speed(track, frame, 0))
    gap = track[onset, 0] - ego[onset, 0] - (sizes[0, 0] + sizes[vehicle, 0]) / 2
    before = onset - SPEED_REACH  # so that what begins at the onset is not yet in the speeds
    speed = _speed(track, before, 0)
    return onset * DT, gap, speed, _speed(ego, before, 0) - speed, lowest, sideways, braking


@helper
def _speed(track: Floats, frame: int, axis: int) -> float:
    frame = min(max(frame, SPEED_REACH), len(track) - 1 - SPEED_REACH)
    return float(track[frame + SPEED_REACH, axis] - track[frame - SPEED_REACH, axis]) / (2 * SPEED_REACH * DT)


@helper
def _braking(track: Floats, frame: int) -> float:
    frame = min(max(frame, BRAKING_REACH), len(track) - 1 - BRAKING_REACH)
    bend = 2 * track[frame, 0] - track[frame - BRAKING_REACH, 0] - track[frame + BRAKING_REACH, 0]
    return float(bend) / (BRAKING_REACH * DT) ** 2
