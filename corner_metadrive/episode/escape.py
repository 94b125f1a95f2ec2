"""Whether a collision was avoidable: a search for a manoeuvre that starts once the threat shows, and replays clean.

Finding one proves it. Finding none proves nothing, since only a fixed family is tried.
"""

import math
from dataclasses import dataclass

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.episode.contact import touched
from corner_metadrive.episode.poses import VX, VY, X, Y
from corner_metadrive.episode.reactive import react
from corner_metadrive.episode.rules import SPEED, put_ego
from corner_metadrive.episode.vehicle import MAX_ACCELERATION, MIN_ACCELERATION, WHEELBASE_SHARE, limit, move
from corner_metadrive.scene import DT, STEPS, Floats, Road

FORESIGHT = np.arange(1, 26) * 0.2  # s ahead at which present motion is checked for a crash
DRIFT_LASTS = 3.0  # s for which sideways motion is expected to last
TREND_FRAMES = 10  # accelerations are measured over 0.4 s
LAPSE_FRAMES = 25  # a threat that goes away for longer than this was another one
OVERTIME = 25  # frames past the horizon that an escape must also survive, or putting the crash off would count
START_DELAYS = (0, 10, 25, 50)  # frames after the threat shows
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
    actions: Floats  # (174 - start, 2), from there on
    description: str


def threat_frame(states: Floats, sizes: Floats, other: int) -> int:
    """The frame from which the crash in the last of `states` could be foreseen, by carrying present motion forward."""
    pair = states[:-1, [0, other]]
    speeds = pair[..., VX, None]
    trend = (speeds - speeds[np.maximum(np.arange(len(pair)) - TREND_FRAMES, 0)]) / (TREND_FRAMES * DT)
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
    lapses = np.flatnonzero(np.diff(frames) > LAPSE_FRAMES)
    return int(frames[lapses[-1] + 1 if len(lapses) else 0])


def find_escape(
    states: Floats, script: Floats | None, track: Floats, sizes: Floats, road: Road, other: int
) -> Escape | None:
    """`states` run to the horizon and `track` to the contact. With a `script`, traffic reacts to each manoeuvre."""
    seen = threat_frame(states[: len(track)], sizes, other)
    actions, edges, reactive = np.empty((STEPS + OVERTIME, 2)), road.lane_edges, script is not None
    for start in (seen + delay for delay in START_DELAYS if seen + delay < len(track) - 1):
        scratch, lane = states.copy(), road.lane_of(track[start, 1])
        for target in (near for near in (lane, lane + 1, lane - 1) if 0 <= near < road.lanes):
            y = road.lane_centres[target]
            for acceleration, seconds in PEDALS:
                if replays_clean(
                    actions, scratch, states if script is None else script, reactive, sizes, track[start], start,
                    other, acceleration, seconds, y, edges[0], edges[-1],
                ):  # fmt: skip
                    return Escape(start, actions[start:STEPS], _describe(start, acceleration, seconds, target - lane))
    return None


def _describe(start: int, acceleration: float, seconds: float, lanes_left: int) -> str:
    lasting = f" for {seconds:g} s" if seconds < math.inf else ""
    pedal = f"{'brake' if acceleration < 0 else 'accelerate'} at {abs(acceleration):g} m/s²{lasting}"
    pedal = "match its speed" if math.isnan(acceleration) else pedal if acceleration else "hold speed"
    return f"from {start * DT:.2f} s, {pedal} and {('swerve right', 'keep the lane', 'swerve left')[lanes_left + 1]}"


@kernel
def replays_clean(
    actions: Floats, states: Floats, script: Floats, reactive: bool, sizes: Floats, pose: Floats, start: int,
    other: int, pedal: float, seconds: float, target_y: float, right_edge: float, left_edge: float,
) -> bool:  # fmt: skip
    """Drive one manoeuvre from `pose` under the episode's rules. Overwrites `actions`, and `states` after `start`."""
    x, y, heading, speed, length = pose[0], pose[1], pose[2], pose[SPEED], sizes[0, 0]
    overtime = states[STEPS]
    for frame in range(start, STEPS + OVERTIME):
        acceleration = pedal if (frame - start) * DT < seconds else 0.0
        if math.isnan(pedal):
            acceleration = (states[min(frame, STEPS), other, VX] - speed) / RESPONSE
        sideways = min(max(SWERVE_GAIN * (target_y - y), -SWERVE_SPEED), SWERVE_SPEED)
        course = min(max(math.atan2(sideways, speed), -SWERVE_HEADING), SWERVE_HEADING)
        steering = math.atan2((course - heading) / RESPONSE * WHEELBASE_SHARE * length, speed)
        actions[frame, 0], actions[frame, 1] = limit(speed, acceleration, steering, length)
        x, y, heading, speed = move(x, y, heading, speed, actions[frame, 0], actions[frame, 1], length, DT)
        if frame < STEPS and reactive:
            react(states, script, sizes, len(sizes), frame)
        if frame == STEPS:
            overtime = overtime.copy()
        if frame >= STEPS:
            for vehicle in range(1, len(sizes)):
                overtime[vehicle, X] += overtime[vehicle, VX] * DT
        scene = states[frame + 1] if frame < STEPS else overtime
        put_ego(scene, x, y, heading, speed)
        if y < right_edge or y > left_edge or touched(scene, sizes, len(sizes)) > 0:
            return False
    return True
