"""Reactive traffic: a vehicle keeps to its script until a departure from the script ahead would make it crash.

It then stays on its scripted path and covers it more slowly, so all that changes is its lag.
"""

import math

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import DT, Flags, Floats, Ints, to_frames
from corner_metadrive.sim.poses import COLUMNS, LAG, VX, VY, X, Y
from corner_metadrive.sim.vehicle import FULL_BRAKING

DEPARTURE = 0.3  # m behind or beside its script, before a vehicle counts as having left it
LOOK_AHEAD = to_frames(5.0)
STRIDE = to_frames(0.2)  # between the moments that are looked at; accelerations are also measured over it
BRAKING_LASTS = 2.0  # s for which a vehicle ahead is expected to go on braking
DRIFT_LASTS = 1.0  # s for which it is expected to go on moving sideways
SIDE_MARGIN = 0.2  # m
STANDING_GAP = 1.0  # m
TIME_GAP = 0.6  # s, to be regained by the end of the look-ahead
ALARM = 3.0  # m/s²: a driver leaves the script once keeping clear takes this much braking,
IMMINENT = 1.0  # s, or once the crash is this near
RECOVERY = 1.5  # m/s², back towards the scripted speed


@helper
def scripted(script: Floats, vehicle: int, clock: float, column: int) -> float:
    """A column of a vehicle's script at a fractional frame."""
    frame = min(int(clock), len(script) - 2)
    here = script[frame, vehicle, column]
    return here + min(clock - frame, 1.0) * (script[frame + 1, vehicle, column] - here)


@helper
def braking_for(
    states: Floats, script: Floats, sizes: Floats, frame: int, vehicle: int, leader: int, drive_on: bool
) -> float:
    """The steady deceleration that keeps `vehicle` behind `leader`; minus infinity if it has no cause to heed it."""
    own, ahead = states[frame, vehicle], states[frame, leader]
    reach = (sizes[vehicle, 0] + sizes[leader, 0]) / 2
    width = (sizes[vehicle, 1] + sizes[leader, 1]) / 2 + SIDE_MARGIN
    gap, speed, clock = ahead[X] - own[X] - reach, own[VX], frame - own[LAG]
    slowing = max(states[max(frame - STRIDE, 0), leader, VX] - ahead[VX], 0.0) / (STRIDE * DT)
    pace = min(speed / scripted(script, vehicle, clock, VX), 1.0) if speed > 0 else 0.0
    needed, crash, end = -math.inf, math.inf, len(script) - 1
    for later in range(STRIDE, LOOK_AHEAD + 1, STRIDE):
        time = later * DT
        y = scripted(script, vehicle, clock + (later * pace if own[LAG] > 0 else later), Y)
        if abs(ahead[Y] + ahead[VY] * min(time, DRIFT_LASTS) - y) > width:
            continue
        braked = min(time, BRAKING_LASTS, ahead[VX] / slowing) if slowing > 0 else 0.0
        final_speed = ahead[VX] - slowing * braked
        room = gap + final_speed * time + slowing * braked**2 / 2
        covered = speed * time if own[LAG] > 0 else scripted(script, vehicle, clock + later, X) - own[X]
        if drive_on and own[LAG] == 0:
            covered += max(frame + later - end, 0) * DT * script[end, vehicle, VX]
        if needed == -math.inf and covered > room + 2 * reach:
            break  # it is past the leader before their paths meet
        if covered > room and (drive_on or frame + later < end + STRIDE):
            crash = min(crash, time)
        room -= min(STANDING_GAP, max(gap, 0.0)) + TIME_GAP * final_speed * (later / LOOK_AHEAD) ** 2
        braking = 2 * (speed * time - room) / time**2
        if braking * time > speed:  # it has to stop before then
            braking = speed**2 / (2 * room) if room > 0 else math.inf
        needed = max(needed, braking)
    if own[LAG] > 0 or crash <= IMMINENT or (crash < math.inf and needed > ALARM):
        return needed
    return -math.inf


@kernel
def react(states: Floats, script: Floats, sizes: Floats, vehicles: int, frame: int, drive_on: bool) -> None:
    """Write the other vehicles' states at `frame + 1`, from what they see at `frame`.

    A crash that would come after the script's end is a reason to brake only in an episode that drives on.
    """
    for vehicle in range(1, vehicles):
        lag, speed, braking = states[frame, vehicle, LAG], states[frame, vehicle, VX], -math.inf
        for leader in range(vehicles):
            x, y = states[frame, leader, X], states[frame, leader, Y]
            departed = max(script[frame, leader, X] - x, abs(script[frame, leader, Y] - y)) > DEPARTURE
            if (departed or lag > 0 or states[frame, leader, LAG] > 0) and x > states[frame, vehicle, X]:
                braking = max(braking, braking_for(states, script, sizes, frame, vehicle, leader, drive_on))
        clock, share, after = frame - lag, 1.0, math.inf
        if lag > 0 or braking > -math.inf:
            after = max(speed + min(max(-braking, -FULL_BRAKING), RECOVERY) * DT, 0.0)
            step = scripted(script, vehicle, clock + 1, X) - states[frame, vehicle, X]
            share = min((speed + after) / 2 * DT / step, 1.0) if step > 0 else 1.0
        if lag == 0 and share == 1:
            for column in range(COLUMNS):
                states[frame + 1, vehicle, column] = script[frame + 1, vehicle, column]
            continue
        state = states[frame + 1, vehicle]
        for column in range(LAG):
            state[column] = scripted(script, vehicle, clock + share, column)
        state[VX], state[VY], state[LAG] = min(after, state[VX]), share * state[VY], lag + 1 - share


@kernel
def react_all(
    states: Floats,
    scripts: Floats,
    sizes: Floats,
    vehicles: Ints,
    frames: Ints,
    ends: Ints,
    done: Flags,
    drive_on: bool,
) -> None:
    for episode in range(len(states)):
        if not done[episode] and frames[episode] < ends[episode]:
            script = scripts[episode, : ends[episode] + 1]
            react(states[episode], script, sizes[episode], vehicles[episode], frames[episode], drive_on)
