"""Searches for a manoeuvre that replays clean: was a collision avoidable, and can one that is coming still be avoided?

Finding one proves it. Finding none only says that a fixed family of them failed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT, Floats, Road, to_frames
from corner_metadrive.sim.contact import touched
from corner_metadrive.sim.overtime import OVERTIME, carry_on
from corner_metadrive.sim.poses import VX, VY, X, Y
from corner_metadrive.sim.reactive import react
from corner_metadrive.sim.rules import put_ego
from corner_metadrive.sim.steering import slowness
from corner_metadrive.sim.vehicle import (
    ACCELERATION,
    ACTUATOR_DELAY,
    ACTUATOR_LAG,
    ASKED_PEDAL,
    ASKED_STEERING,
    MAX_ACCELERATION,
    MAX_BRAKING,
    PEDAL,
    SPEED,
    STEERING,
    TRACK_COLUMNS,
    WHEELBASE,
    actuate,
    move,
)

FORESIGHT = np.arange(1, 26) * 0.2  # s ahead at which present motion is checked for a crash
DRIFT_LASTS = 3.0  # s for which sideways motion is expected to last
TREND = to_frames(0.4)  # over which accelerations are measured
LAPSE = to_frames(1.0)  # a threat that goes away for longer than this was another one
BEYOND = to_frames(1.0)  # past the script and the crash that an escape must survive, or putting it off would count
STOPPED_FROM = 54.0  # m/s: full braking follows, which must hit nothing ahead, for as long as a stop from this takes
SETTLED = 5.0  # lags, after which the brakes are fully on
START_DELAYS = [to_frames(seconds) for seconds in (0.0, 0.4, 1.0, 2.0)]  # after the threat shows
PARTIAL_BRAKING = (3.0, 6.0)  # m/s²
PEDAL_TIMES = (1.0, 2.0, math.inf)  # s
RESPONSE = 0.25  # s in which an error of speed or heading is made up, by a vehicle that answers at once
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
    vehicle: Floats  # the ego's figures
    road: Road
    drive_on: bool
    end: int  # the script's last frame


class Crash(NamedTuple):
    """States and the ego's track, up to its contact with the vehicle `other`."""

    states: Floats
    track: Floats
    other: int


class Manoeuvre(NamedTuple):
    pedal: float  # m/s². NaN: match the other vehicle's speed.
    seconds: float
    lanes_left: int

    def describe(self, start: int) -> str:
        lasting = f" for {self.seconds:g} s" if self.seconds < math.inf else ""
        pedal = f"{'brake' if self.pedal < 0 else 'accelerate'} at {abs(self.pedal):g} m/s²{lasting}"
        pedal = "match its speed" if math.isnan(self.pedal) else pedal if self.pedal else "hold speed"
        steering = ("swerve right", "keep the lane", "swerve left")[self.lanes_left + 1]
        return f"from {start * DT:.2f} s, {pedal} and {steering}"


def _pedals(vehicle: Floats) -> list[tuple[float, float]]:
    """Acceleration and for how many seconds, the gentlest first."""
    full, (gentle, firm) = float(vehicle[MAX_BRAKING]), PARTIAL_BRAKING
    strengths = dict.fromkeys((-min(gentle, full), float(vehicle[MAX_ACCELERATION]), -min(firm, full), -full))
    return [(0.0, 0.0), (math.nan, math.inf), *product(strengths, PEDAL_TIMES)]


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
            return Escape(
                start, replay.track[start + 1 : last + 1, [ASKED_PEDAL, ASKED_STEERING]], manoeuvre.describe(start)
            )
    return None


def certain_crash(driven: Driven) -> Crash | None:
    """The crash that full braking leads to from the episode's end, if it is with a vehicle ahead and has no escape."""
    end = len(driven.track) - 1
    braking = _Replay(driven, end, end + BEYOND, 0)
    frame = braking.failure(Manoeuvre(-driven.vehicle[MAX_BRAKING], math.inf, 0))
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
        braking, delay, lag = driven.vehicle[[MAX_BRAKING, ACTUATOR_DELAY, ACTUATOR_LAG]]
        frames, known = (
            until + to_frames(STOPPED_FROM / braking + delay + SETTLED * lag) + 1,
            max(start, driven.end) + 1,
        )
        self.track = np.zeros((frames, TRACK_COLUMNS))
        self.states = np.empty((frames, *driven.states.shape[1:]))
        self.states[:known], self.track[: start + 1] = driven.states[:known], driven.track[: start + 1]

    def clean_manoeuvres(self) -> Iterator[Manoeuvre]:
        sides = [side for side in (0, 1, -1) if 0 <= self._lane + side < self._driven.road.lanes]
        family = (
            Manoeuvre(pedal, seconds, side) for side, (pedal, seconds) in product(sides, _pedals(self._driven.vehicle))
        )
        return (manoeuvre for manoeuvre in family if not self.failure(manoeuvre))

    def failure(self, manoeuvre: Manoeuvre) -> int:
        """The frame in which the manoeuvre touches a vehicle or leaves the road, or 0."""
        _, script, _, sizes, vehicle, road, drive_on, end = self._driven
        return _drive_manoeuvre(
            self.track, self.states, self.states if script is None else script, script is not None, drive_on, sizes,
            vehicle, road.lane_edges.copy(), end, self._start, self._until, self._other, manoeuvre.pedal,
            manoeuvre.seconds, road.lane_centres[self._lane + manoeuvre.lanes_left],
        )  # fmt: skip


@kernel
def _drive_manoeuvre(
    track: Floats, states: Floats, script: Floats, reactive: bool, drive_on: bool, sizes: Floats, vehicle: Floats,
    lane_edges: Floats, end: int, start: int, until: int, other: int, pedal: float, seconds: float, target_y: float,
) -> int:  # fmt: skip
    """Overwrites `track` and `states` after `start`. From `until` on, the ego brakes to a stop."""
    x, y, heading, speed = track[start, 0], track[start, 1], track[start, 2], track[start, SPEED]
    for frame in range(start, len(track) - 1):
        response = RESPONSE + slowness(vehicle, speed) / 2
        acceleration = pedal if (frame - start) * DT < seconds else 0.0
        if math.isnan(pedal):
            acceleration = (states[frame, other, VX] - speed) / response
        if frame >= until:
            acceleration = -vehicle[MAX_BRAKING]
        sideways = min(max(SWERVE_GAIN * RESPONSE / response * (target_y - y), -SWERVE_SPEED), SWERVE_SPEED)
        course = min(max(math.atan2(sideways, speed), -SWERVE_HEADING), SWERVE_HEADING)
        steering = math.atan2((course - heading) / response * vehicle[WHEELBASE], speed)
        actuate(track, frame, (acceleration, steering), (track[frame, PEDAL], track[frame, STEERING]), vehicle, DT)
        pose = track[frame + 1]
        x, y, heading, speed = move(x, y, heading, speed, pose[PEDAL], pose[STEERING], vehicle[WHEELBASE], DT)
        if frame >= end:
            carry_on(states, sizes, len(sizes), lane_edges, frame, end)
        elif reactive:
            react(states, script, sizes, len(sizes), frame, drive_on)
        scene = states[frame + 1]
        put_ego(scene, x, y, heading, speed)
        pose[0], pose[1], pose[2], pose[SPEED] = x, y, heading, speed
        pose[ACCELERATION] = (speed - track[frame, SPEED]) / DT
        hit = touched(scene, sizes, len(sizes))
        if frame >= until and (scene[hit, X] < x if hit > 0 else speed == 0):
            return 0  # the last stop only looks for a crash ahead, and is no part of the escape
        if hit > 0 or y < lane_edges[0] or y > lane_edges[-1]:
            return frame + 1
    return 0
