"""Searches for a manoeuvre that replays clean: was a collision avoidable, and can one that is coming still be avoided?

Finding one proves it. Finding none only says that a fixed family of them failed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT, Floats, Road, to_frames
from corner_metadrive.sim.contact import touched
from corner_metadrive.sim.overtime import OVERTIME, carry_on
from corner_metadrive.sim.poses import VX, VY, X, Y
from corner_metadrive.sim.reactive import react
from corner_metadrive.sim.rules import ACCELERATION, SPEED, TRACK_COLUMNS, put_ego
from corner_metadrive.sim.vehicle import MAX_ACCELERATION, MIN_ACCELERATION, WHEELBASE_SHARE, limit, move

FORESIGHT = np.arange(1, 26) * 0.2  # s ahead at which present motion is checked for a crash
DRIFT_LASTS = 3.0  # s for which sideways motion is expected to last
TREND = to_frames(0.4)  # over which accelerations are measured
LAPSE = to_frames(1.0)  # a threat that goes away for longer than this was another one
BEYOND = to_frames(1.0)  # past the script and the crash that an escape must survive, or putting it off would count
STOPPING = to_frames(6.0)  # of full braking after that, which must hit nothing ahead; it stops a car from 54 m/s
START_DELAYS = [to_frames(seconds) for seconds in (0.0, 0.4, 1.0, 2.0)]  # after the threat shows
# Acceleration and for how many seconds, gentlest first. NaN: match the other vehicle's speed.
PEDALS = [(0.0, 0.0), (math.nan, math.inf)] + [
    (acceleration, seconds)
    for acceleration in (-3.0, MAX_ACCELERATION, -6.0, MIN_ACCELERATION)
    for seconds in (1.0, 2.0, math.inf)
]
RESPONSE = 0.25  # s in which an error of speed or heading is made up
SWERVE_GAIN = 1.5  # 1/s, from the distance to the lane's centre to sideways speed
SWERVE_SPEED = 2.5  # m/s sideways, at most
SWERVE_HEADING = 0.35  # rad, at most


@dataclass(frozen=True, eq=False)
class Escape:
    start: int  # the frame up to which the ego drives as it did
    actions: Floats  # (frames, 2), from there on
    description: str


class Driven(NamedTuple):
    """An episode so far."""

    states: Floats  # (frames, vehicles, 6); those after the track's end hold the script
    script: Floats | None  # only if the traffic reacts
    track: Floats  # the ego's
    sizes: Floats
    road: Road
    drive_on: bool
    end: int  # the script's last frame


class Crash(NamedTuple):
    """States and the ego's track, up to its contact with the vehicle `other`."""

    states: Floats
    track: Floats
    other: int


class Manoeuvre(NamedTuple):
    pedal: float  # m/s²
    seconds: float
    lanes_left: int

    def describe(self, start: int) -> str:
        lasting = f" for {self.seconds:g} s" if self.seconds < math.inf else ""
        pedal = f"{'brake' if self.pedal < 0 else 'accelerate'} at {abs(self.pedal):g} m/s²{lasting}"
        pedal = "match its speed" if math.isnan(self.pedal) else pedal if self.pedal else "hold speed"
        steering = ("swerve right", "keep the lane", "swerve left")[self.lanes_left + 1]
        return f"from {start * DT:.2f} s, {pedal} and {steering}"


FULL_BRAKING = Manoeuvre(MIN_ACCELERATION, math.inf, 0)


def threat_frame(states: Floats, sizes: Floats, other: int) -> int:
    """The frame from which the crash in the last of `states` could be foreseen, by carrying present motion forward."""
    pair = states[:-1, [0, other]]
    speeds = pair[..., VX, None]
    trend = (speeds - speeds[np.maximum(np.arange(len(pair)) - TREND, 0)]) / (TREND * DT)
    stride = FORESIGHT[0]
    y = pair[..., Y, None] + pair[..., VY, None] * np.minimum(FORESIGHT, DRIFT_LASTS)
    reach = (sizes[0] + sizes[other]) / 2
    in_line, foreseen = np.abs(y[:, 1] - y[:, 0]) <= reach[1], np.zeros(len(pair), bool)
    for acceleration in (0.0, trend):
        moved = np.maximum(speeds + acceleration * (FORESIGHT - stride / 2), 0) * stride
        x = pair[..., X, None] + moved.cumsum(axis=-1)
        # Widened by half of a stride's closing, so that a fast vehicle cannot jump through.
        meet = np.abs(x[:, 1] - x[:, 0]) <= reach[0] + np.abs(moved[:, 1] - moved[:, 0]) / 2
        foreseen |= (in_line & meet).any(axis=1)
    frames = np.append(np.flatnonzero(foreseen), len(pair) - 1)
    lapses = np.flatnonzero(np.diff(frames) > LAPSE)
    return int(frames[lapses[-1] + 1 if len(lapses) else 0])


def find_escape(driven: Driven, crash: Crash) -> Escape | None:
    """The gentlest way out, among those that start once the threat shows and before the episode ended."""
    seen = threat_frame(crash.states, driven.sizes, crash.other)
    until = max(len(crash.track) - 1, driven.end) + BEYOND
    for start in (seen + delay for delay in START_DELAYS if seen + delay < len(driven.track) - 1):
        replay = _Replay(driven, start, until, crash.other)
        if manoeuvre := next(replay.clean_manoeuvres(), None):
            last = min(until, driven.end + driven.drive_on * OVERTIME)
            return Escape(start, replay.actions[start:last], manoeuvre.describe(start))
    return None


def certain_crash(driven: Driven) -> Crash | None:
    """The crash that full braking leads to from the episode's end, if it is with a vehicle ahead and has no escape."""
    end = len(driven.track) - 1
    braking = _Replay(driven, end, end + BEYOND, 0)
    frame = braking.failure(FULL_BRAKING)
    other = frame and touched(braking.states[frame], driven.sizes, len(driven.sizes))
    if not other or driven.states[end, other, X] < driven.states[end, 0, X]:
        return None
    if any(_Replay(driven, end, frame + BEYOND, other).clean_manoeuvres()):
        return None
    return Crash(braking.states[: frame + 1], braking.track[: frame + 1], other)


class _Replay:
    """Drives an episode again from frame `start` to `until`. Its arrays hold the manoeuvre that was tried last."""

    def __init__(self, driven: Driven, start: int, until: int, other: int) -> None:
        self._driven, self._start, self._until, self._other = driven, start, until, other
        self._lane = int(driven.road.lane_of(driven.track[start, 1]))
        frames, known = until + STOPPING + 1, max(start, driven.end) + 1
        self.actions, self.track = np.empty((frames, 2)), np.zeros((frames, TRACK_COLUMNS))
        self.states = np.empty((frames, *driven.states.shape[1:]))
        self.states[:known], self.track[: start + 1] = driven.states[:known], driven.track[: start + 1]

    def clean_manoeuvres(self) -> Iterator[Manoeuvre]:
        sides = [side for side in (0, 1, -1) if 0 <= self._lane + side < self._driven.road.lanes]
        family = (Manoeuvre(pedal, seconds, side) for side in sides for pedal, seconds in PEDALS)
        return (manoeuvre for manoeuvre in family if not self.failure(manoeuvre))

    def failure(self, manoeuvre: Manoeuvre) -> int:
        """The frame in which the manoeuvre touches a vehicle or leaves the road, or 0."""
        _, script, _, sizes, road, drive_on, end = self._driven
        return _drive_manoeuvre(
            self.actions, self.track, self.states, self.states if script is None else script, script is not None,
            drive_on, sizes, road.lane_edges.copy(), end, self._start, self._until, self._other, manoeuvre.pedal,
            manoeuvre.seconds, road.lane_centres[self._lane + manoeuvre.lanes_left],
        )  # fmt: skip


@kernel
def _drive_manoeuvre(
    actions: Floats, track: Floats, states: Floats, script: Floats, reactive: bool, drive_on: bool, sizes: Floats,
    lane_edges: Floats, end: int, start: int, until: int, other: int, pedal: float, seconds: float, target_y: float,
) -> int:  # fmt: skip
    """Overwrites `actions`, `track` and `states` after `start`. From `until` on, the ego brakes to a stop."""
    x, y, heading, speed, length = track[start, 0], track[start, 1], track[start, 2], track[start, SPEED], sizes[0, 0]
    for frame in range(start, until + STOPPING):
        acceleration = pedal if (frame - start) * DT < seconds else 0.0
        if math.isnan(pedal):
            acceleration = (states[frame, other, VX] - speed) / RESPONSE
        if frame >= until:
            acceleration = MIN_ACCELERATION
        sideways = min(max(SWERVE_GAIN * (target_y - y), -SWERVE_SPEED), SWERVE_SPEED)
        course = min(max(math.atan2(sideways, speed), -SWERVE_HEADING), SWERVE_HEADING)
        steering = math.atan2((course - heading) / RESPONSE * WHEELBASE_SHARE * length, speed)
        actions[frame, 0], actions[frame, 1] = limit(speed, acceleration, steering, length)
        x, y, heading, speed = move(x, y, heading, speed, actions[frame, 0], actions[frame, 1], length, DT)
        if frame >= end:
            carry_on(states, sizes, len(sizes), lane_edges, frame, end)
        elif reactive:
            react(states, script, sizes, len(sizes), frame, drive_on)
        scene, pose = states[frame + 1], track[frame + 1]
        put_ego(scene, x, y, heading, speed)
        pose[0], pose[1], pose[2], pose[SPEED] = x, y, heading, speed
        pose[ACCELERATION] = (speed - track[frame, SPEED]) / DT
        hit = touched(scene, sizes, len(sizes))
        if frame >= until and (scene[hit, X] < x if hit > 0 else speed == 0):
            return 0  # the last stop only looks for a crash ahead, and is no part of the escape
        if hit > 0 or y < lane_edges[0] or y > lane_edges[-1]:
            return frame + 1
    return 0
