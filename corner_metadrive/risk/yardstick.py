"""The fixed driver by whom demand is measured. docs/rarity.md gives the reasons for each rule.

It takes over from the ego, keeps its lane, never speeds up, and brakes for what is ahead, half a second late. A
future's demand is the weakest brake with which it touches nobody. Tracks here are (vehicles, states, 2), STEP apart:
the history's states, and then the future's.
"""

import math

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import DT, HISTORY_STATES, HISTORY_STRIDE, Floats, Ints

STEP = HISTORY_STRIDE * DT
ANCHOR = HISTORY_STATES - 1  # the state at which it takes over
DELAY = ANCHOR // 2  # steps from a state to the braking that answers it
REACTION = DELAY * STEP  # s
MOST_DEMAND = 15.0  # m/s²: this value means that no brake would do
PRECISION = 1e-3  # m/s²
FORESIGHT = 0.5  # s: it heeds a vehicle that will be in its path so soon
CLEARANCE = 2.0  # m that it aims to keep
GRAZE = 0.1  # m of width that two boxes may share: tracking is no better than that
# A vehicle that is so much slower counts even if it pulls in at the front corner. But only so early: later, its driver
# answered an ego that was somewhere else.
CLOSING, EARLY = 1.0, 4.0  # m/s and s
INTENT = 2.0  # s: an ego that would be in the next lane so soon is changing lanes
SETTLING = (2.0, 4.0)  # s in which it reaches its lane's centre: sooner if it is moving there already

# It reads each vehicle from the parabola through its last 13 states, at their middle. That evens out tracking noise.
_PARABOLA = np.linalg.pinv(np.vander(STEP * np.arange(-DELAY, DELAY + 1), 3, increasing=True))
X, SPEED, ACCELERATION, Y, SIDEWAYS = range(5)
OUTSIDE, AHEAD, NOT_AHEAD = range(3)  # where a vehicle was as it came into the path


def tracks_of(past: Floats, future: Floats) -> Floats:
    return np.concatenate([past, future[:, HISTORY_STRIDE::HISTORY_STRIDE]], axis=1)


@kernel
def weakest_brake(tracks: Floats, velocity: Floats, sizes: Floats, lane_centres: Floats) -> tuple[float, int, int]:
    """The demand, with the vehicle that any weaker brake would hit and the step at which.

    With no demand, that is the nearest vehicle ahead at the end, or 0. Of the ego's track only the anchor is read.
    """
    path = own_path(tracks[0, ANCHOR, 1], velocity[1], lane_centres, tracks.shape[1] - ANCHOR)
    near = _near(tracks, sizes, path)
    readings, x, speed = _readings(tracks, near), tracks[0, ANCHOR, 0], max(velocity[0], 0.0)
    # From below: a harder brake may put it behind a vehicle that it would have passed, and so fail as well.
    too_weak, enough, brake, vehicle, step = 0.0, math.inf, 0.0, 0, 0
    while enough - too_weak > PRECISION and too_weak < MOST_DEMAND:
        hit, decisive, when = _drive(readings, sizes, near, path, x, speed, brake)
        if hit or brake == 0:
            too_weak, vehicle, step = brake, decisive, when
        if not hit:
            enough = brake
        brake = min(max(2 * brake, 0.25), MOST_DEMAND) if enough == math.inf else (too_weak + enough) / 2
    return min(enough, MOST_DEMAND), vehicle, step


@kernel
def own_path(y: float, sideways: float, lane_centres: Floats, steps: int) -> Floats:
    """Its y at each step. It finishes a lane change that the ego has begun."""
    goal = _nearest(lane_centres, y)
    if (y - goal) * sideways > 0:
        goal = _nearest(lane_centres, y + INTENT * sideways)
    duration = min(max(2 * abs(y - goal) / max(abs(sideways), 1e-9), SETTLING[0]), SETTLING[1])
    path = np.empty(steps)
    for step in range(steps):
        share = min(step * STEP / duration, 1.0)  # of a quintic that ends at rest
        offset = (y - goal) * (1 + 3 * share + 6 * share**2) + sideways * duration * share * (1 + 3 * share)
        path[step] = goal + offset * (1 - share) ** 3
    return path


@helper
def _nearest(values: Floats, to: float) -> float:
    nearest = values[0]
    for value in values:
        nearest = value if abs(value - to) < abs(nearest - to) else nearest
    return float(nearest)


@helper
def _near(tracks: Floats, sizes: Floats, path: Floats) -> Ints:
    """The vehicles that ever come within a metre of the path's side. No other can matter."""
    near, count = np.empty(len(tracks), np.int64), 0
    for vehicle in range(1, len(tracks)):
        for step in range(len(path)):
            if abs(tracks[vehicle, ANCHOR + step, 1] - path[step]) < (sizes[0, 1] + sizes[vehicle, 1]) / 2 + 1.0:
                near[count], count = vehicle, count + 1
                break
    return near[:count]


@helper
def _readings(tracks: Floats, near: Ints) -> Floats:
    """(near vehicles, steps, 5): what it knows at each step, which is of REACTION before."""
    readings = np.empty((len(near), tracks.shape[1] - ANCHOR, 5))
    for row in range(len(near)):
        for step in range(readings.shape[1]):
            x = speed = bend = y = sideways = 0.0
            for state in range(HISTORY_STATES):
                along, across = tracks[near[row], step + state, 0], tracks[near[row], step + state, 1]
                x, y = x + _PARABOLA[0, state] * along, y + _PARABOLA[0, state] * across
                speed, sideways = speed + _PARABOLA[1, state] * along, sideways + _PARABOLA[1, state] * across
                bend += _PARABOLA[2, state] * along
            reading = readings[row, step]
            reading[X], reading[SPEED], reading[ACCELERATION] = x, speed, 2 * bend
            reading[Y], reading[SIDEWAYS] = y, sideways
    return readings


@helper
def braking_for(gap: float, speed: float, its_speed: float, its_braking: float) -> float:
    """The steady braking that uses up the gap, if the vehicle ahead brakes on until it stands."""
    gap, closing = max(gap, 0.01), speed - its_speed
    if its_braking > 0 and 2 * gap * its_braking > closing * its_speed:  # it stands before the speeds are equal
        return speed**2 / (2 * gap + its_speed**2 / its_braking)
    return its_braking + closing**2 / (2 * gap) if closing > 0 else 0.0


@helper
def _drive(
    readings: Floats, sizes: Floats, near: Ints, path: Floats, x: float, speed: float, brake: float
) -> tuple[bool, int, int]:
    """Whether a brake of this strength is too weak, and against which vehicle at which step."""
    entered, last = np.full(len(near), OUTSIDE), len(path) - 1
    decisive, needed_after, least_gap = 0, 0.0, math.inf
    for step in range(len(path)):
        wanted, soon = 0.0, path[min(step + int(FORESIGHT / STEP), last)]
        for row in range(len(near)):
            length = (sizes[0, 0] + sizes[near[row], 0]) / 2
            width = (sizes[0, 1] + sizes[near[row], 1]) / 2 - GRAZE
            # Where the vehicle is now, from the reading that is still to come, or else from the last one.
            truth, since = readings[row, min(step + DELAY, last)], max(step + DELAY - last, 0) * STEP
            gap = truth[X] + (truth[SPEED] + truth[ACCELERATION] * since / 2) * since - x - length
            if abs(truth[Y] + truth[SIDEWAYS] * since - path[step]) >= width:
                entered[row] = OUTSIDE
            elif entered[row] == OUTSIDE:
                at_its_corner = gap > -length and speed - truth[SPEED] > CLOSING and step * STEP <= EARLY
                entered[row] = AHEAD if gap > 0 or at_its_corner else NOT_AHEAD
            if entered[row] == AHEAD and gap < 0:
                return True, near[row], step
            if entered[row] == NOT_AHEAD or gap < 0:
                continue
            known = readings[row, step]
            its_braking = max(-known[ACCELERATION], 0.0)
            its_speed = max(known[SPEED] - its_braking * REACTION, 0.0)
            y, y_soon = known[Y] + known[SIDEWAYS] * REACTION, known[Y] + known[SIDEWAYS] * (REACTION + FORESIGHT)
            if min(abs(y - path[step]), abs(y_soon - soon)) < width:
                room = known[X] + (known[SPEED] + its_speed) / 2 * REACTION - x - length - CLEARANCE
                wanted = max(wanted, braking_for(room, speed, its_speed, its_braking))
            if step == last and entered[row] == AHEAD:  # after the end, the others hold their speed
                needed = braking_for(gap, speed, max(known[SPEED] + known[ACCELERATION] * REACTION, 0.0), 0.0)
                if needed > needed_after or (needed == needed_after and gap < least_gap):
                    decisive, needed_after, least_gap = near[row], needed, gap
        slower = max(speed - min(wanted, brake) * STEP, 0.0) if step >= DELAY else speed
        x, speed = x + (speed + slower) / 2 * STEP, slower
    return needed_after > brake, decisive, last
