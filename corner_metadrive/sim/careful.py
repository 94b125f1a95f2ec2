"""The careful and competent driver, modelled on performance model 1 of UN Regulation 157. It only brakes.

The regulation covers three emergencies. docs/r157.md gives our reading of them, and of the driving in between.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.risk.yardstick import braking_for
from corner_metadrive.scene import DT, Flags, Floats, History, Ints, Road, to_frames
from corner_metadrive.sim.contact import is_in_lane, lane_at
from corner_metadrive.sim.observation import OTHERS, ROW_LENGTH, ROW_WIDTH
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y
from corner_metadrive.sim.steering import MIN_LOOKAHEAD, PREVIEW, pursue, slowness
from corner_metadrive.sim.vehicle import WHEELBASE

# The regulation's figures.
WANDERING = 0.375  # m off its lane's centre, beyond which a vehicle is noticed to cut in or out
NOTICED_BRAKING = 5.0  # m/s² of a leader
JUDGING = 0.4  # s from noticing until it can find a danger
DANGEROUS_TTC = 2.0  # s, to a vehicle that cuts in
DANGEROUS_TIME_GAP = 2.0  # s, behind one that cuts out
REACTION = 0.75  # s from a danger until it brakes
BUILD_UP = 0.6  # s
EMERGENCY_BRAKING = 0.774 * 9.81  # m/s²

# Ours, for ordinary driving. That answers as late as an emergency does, so it never comes before the regulation's.
LATE = math.ceil((JUDGING + REACTION) / DT)  # frames
STANDING_GAP, TIME_GAP = 2.0, 1.0  # m and s that it keeps at least
GENTLE = 1.0  # m/s²: the most that it accelerates, and the need for braking from which it brakes as needed
SPEED_GAIN, GAP_GAIN, CLOSING_GAIN = 0.3, 0.1, 0.5  # 1/s, 1/s² and 1/s
CENTRING = 1.5  # s in which it makes up its distance to the lane's centre
INTENT = 2.0  # s: it finishes a lane change that would take the ego over a marking this soon
STEADY = 0.05  # m/s sideways, below which a vehicle is not moving over
SPAN = to_frames(0.32)  # on each side of the moment at which a vehicle's braking is measured
WATCHED = 0.96  # s of history, for which it has seen what is already under way at the start

# What it remembers of each vehicle. The times are infinite while there is none.
HOME, NOTICED_AT, BRAKES_AT, SLOWING, TRAIL = range(5)  # TRAIL: its last positions, in a ring
TRAIL_LENGTH = 2 * SPAN + 1
REAR, SPEED, BRAKING = range(3)  # of the vehicle that it follows, in a ring of the last LATE frames
LANE, PEDAL = range(2)  # its own


class CarefulDriver:
    """It starts afresh whenever an observation's `time` is 0, so it also drives a vector env that resets by itself."""

    def __init__(self) -> None:
        self._forget(1)

    def reset(self, history: History | None = None) -> None:
        self._forget(1)

    def reset_batch(self, histories: Sequence[History]) -> None:
        self._forget(len(histories))

    def act(self, obs: dict[str, Any]) -> Floats:
        return self._drive({name: np.asarray(value)[None] for name, value in obs.items()})[0]

    def act_batch(self, obs: dict[str, Any]) -> Floats:
        return self._drive(obs)

    def _forget(self, episodes: int) -> None:
        self._own, self._leaders = np.full((episodes, 2), np.nan), np.empty((episodes, LATE, 3))
        self._memories = np.empty((episodes, OTHERS, TRAIL + TRAIL_LENGTH))

    def _drive(self, obs: dict[str, Any]) -> Floats:
        if len(self._own) != len(obs["ego"]):
            self._forget(len(obs["ego"]))
        actions = np.empty((len(self._own), 2))
        _drive(
            obs["ego"], obs["vehicle"], obs["others"], obs["valid"], obs["lane_edges"], obs["lanes"].ravel(),
            obs["desired_speed"].ravel(), obs["time"].ravel(), self._own, self._memories, self._leaders, actions,
        )  # fmt: skip
        return actions


def cut_in_behind(ego: Floats, other: Floats, road: Road) -> bool:
    """From two tracks of x and y: whether a vehicle that began ahead, in another lane, came in behind the ego."""
    in_lane = road.lane_of(other[:, Y]) == road.lane_of(ego[:, Y])
    ahead = other[:, X] > ego[:, X]
    return bool(ahead[0] and not in_lane[0] and in_lane[-1] and not ahead[-1])


@kernel
def _drive(
    egos: Floats, vehicles: Floats, others: Floats, valid: Flags, lane_edges: Floats, lanes: Ints,
    desired_speeds: Floats, times: Floats, owns: Floats, memories: Floats, leaders: Floats, actions: Floats,
) -> None:  # fmt: skip
    for episode in range(len(egos)):
        ego, cars, seen, time = egos[episode], others[episode], valid[episode], times[episode]
        own, memory, edges = owns[episode], memories[episode], lane_edges[episode, : lanes[episode] + 1]
        starting = time == 0 or math.isnan(own[LANE])
        if starting:
            leaving = (ego[Y] - _centre(edges, lane_at(ego[Y], edges))) * ego[VY] > 0
            own[LANE], own[PEDAL] = lane_at(ego[Y] + leaving * INTENT * ego[VY], edges), 0.0
        lane, emergency, crowded = int(own[LANE]), 0.0, False
        for row in range(len(cars)):
            if starting or not seen[row]:
                memory[row, HOME] = math.nan
        leader, uncovered = _ahead_in_lane(ego, cars, seen, memory, edges, lane)
        for row in range(len(cars)):
            if seen[row]:
                _watch(ego, cars[row], memory[row], edges, lane, time, row == leader, WATCHED if starting else DT)
        if uncovered != leader and _is_dangerous_cut_out(ego, cars[leader], memory[leader], time):
            _alarm(memory[uncovered], max(memory[leader, NOTICED_AT] + JUDGING, time - DT))
        for row in range(len(cars)):
            if seen[row]:
                emergency = max(emergency, _emergency_braking(ego, cars[row], memory[row], edges, lane, time))
                crowded |= _crowds(ego, cars[row], memory[row], edges, lane)

        ring, slot = leaders[episode], round(time / DT) % LATE
        for earlier in range(LATE if starting else 0):
            _note_leader(ring[earlier], ego, cars, memory, leader, uncovered, (LATE - (earlier - slot) % LATE) * DT)
        wanted = max(
            _ordinary(ego, desired_speeds[episode], ring[slot]), own[PEDAL] - EMERGENCY_BRAKING / BUILD_UP * DT
        )
        _note_leader(ring[slot], ego, cars, memory, leader, uncovered, 0.0)
        actions[episode, 0] = own[PEDAL] = min(wanted, -emergency) if emergency or crowded else wanted

        preview = PREVIEW + slowness(vehicles[episode], ego[VX])
        left = (_centre(edges, lane) - ego[Y]) * preview / (CENTRING + preview)
        ahead = max(ego[VX] * preview, MIN_LOOKAHEAD)
        actions[episode, 1] = pursue(ahead, left, ego[HEADING], vehicles[episode, WHEELBASE])


@helper
def _centre(edges: Floats, lane: int) -> float:
    return (edges[lane] + edges[lane + 1]) / 2


@helper
def _gap(ego: Floats, car: Floats) -> float:
    return car[X] - ego[X] - (car[ROW_LENGTH] + ego[ROW_LENGTH]) / 2


@helper
def _ahead_in_lane(ego: Floats, cars: Floats, seen: Flags, memory: Floats, edges: Floats, lane: int) -> tuple[int, int]:
    """The rows of the nearest vehicle, and of the nearest that is not cutting out. With none of those, the first."""
    nearest = staying = -1
    for row in range(len(cars)):
        if seen[row] and cars[row, X] > ego[X] and is_in_lane(cars[row, Y], cars[row, ROW_WIDTH] / 2, edges, lane):
            if nearest < 0 or cars[row, X] < cars[nearest, X]:
                nearest = row
            cutting_out = memory[row, HOME] == lane and memory[row, NOTICED_AT] < math.inf
            if not cutting_out and (staying < 0 or cars[row, X] < cars[staying, X]):
                staying = row
    return nearest, nearest if staying < 0 else staying


@helper
def _watch(
    ego: Floats, car: Floats, memory: Floats, edges: Floats, lane: int, time: float, leads: bool, watched: float
) -> None:
    """Notice a cut-in, a cut-out or a braking leader, at the moment within the last `watched` seconds that it began."""
    frame, here = round(time / DT), lane_at(car[Y], edges)
    if math.isnan(memory[HOME]):
        coming = (car[Y] - _centre(edges, here)) * car[VY] < 0 and abs(car[Y] - _centre(edges, here)) > WANDERING
        memory[HOME] = here - math.copysign(1.0, car[VY]) if coming and here == lane else here
        memory[NOTICED_AT], memory[BRAKES_AT], memory[SLOWING] = math.inf, math.inf, 0.0
        for back in range(TRAIL_LENGTH):
            memory[TRAIL + (frame - back) % TRAIL_LENGTH] = car[X] - car[VX] * back * DT
    if abs(car[Y] - _centre(edges, here)) <= WANDERING:
        memory[HOME], memory[NOTICED_AT] = here, math.inf

    home = min(max(int(memory[HOME]), 0), len(edges) - 2)
    side = math.copysign(1.0, car[Y] - _centre(edges, home))
    beyond, sideways = abs(car[Y] - _centre(edges, home)) - WANDERING, side * car[VY]
    if memory[NOTICED_AT] == math.inf and beyond > 0 and sideways > STEADY:
        memory[NOTICED_AT] = time - min(beyond / sideways, watched)
    entering = sideways > STEADY or is_in_lane(car[Y], car[ROW_WIDTH] / 2, edges, lane)
    if home + side == lane and entering and car[X] > ego[X] and time >= memory[NOTICED_AT] + JUDGING:
        closing = ego[VX] - car[VX]
        within = DANGEROUS_TTC - _gap(ego, car) / closing if closing > 0 else 0.0
        if within > 0:
            _alarm(memory, max(memory[NOTICED_AT] + JUDGING, time - min(within, watched)))

    # Measured from positions on both sides of a moment, so that the 0.4 s of judging hold the time that this takes.
    memory[TRAIL + frame % TRAIL_LENGTH] = car[X]
    middle, first = memory[TRAIL + (frame - SPAN) % TRAIL_LENGTH], memory[TRAIL + (frame + 1) % TRAIL_LENGTH]
    before, memory[SLOWING] = memory[SLOWING], (2 * middle - first - car[X]) / (SPAN * DT) ** 2
    if leads and before <= NOTICED_BRAKING < memory[SLOWING]:
        since = (memory[SLOWING] - NOTICED_BRAKING) / (memory[SLOWING] - before) * DT
        _alarm(memory, time - since - SPAN * DT + JUDGING)


@helper
def _is_dangerous_cut_out(ego: Floats, leader: Floats, memory: Floats, time: float) -> bool:
    # A leader at exactly 2 s counts, since the regulation has this driver avoid that case.
    return time >= memory[NOTICED_AT] + JUDGING and _gap(ego, leader) <= DANGEROUS_TIME_GAP * ego[VX] + 0.01


@helper
def _alarm(memory: Floats, danger_at: float) -> None:
    memory[BRAKES_AT] = min(memory[BRAKES_AT], danger_at + REACTION)


@helper
def _in_the_way(ego: Floats, car: Floats, memory: Floats, edges: Floats, lane: int) -> bool:
    """Whether a vehicle is ahead, and in the lane or noticed to be coming into it."""
    towards = (_centre(edges, lane) - car[Y]) * car[VY] > 0 and abs(car[VY]) > STEADY
    coming = towards and memory[NOTICED_AT] < math.inf and abs(memory[HOME] - lane) == 1
    return car[X] > ego[X] and (coming or is_in_lane(car[Y], car[ROW_WIDTH] / 2, edges, lane))


@helper
def _crowds(ego: Floats, car: Floats, memory: Floats, edges: Floats, lane: int) -> bool:
    """Whether a vehicle is too near for it to speed up, even before ordinary driving has taken that in."""
    return _gap(ego, car) < STANDING_GAP + TIME_GAP * ego[VX] and _in_the_way(ego, car, memory, edges, lane)


@helper
def _emergency_braking(ego: Floats, car: Floats, memory: Floats, edges: Floats, lane: int, time: float) -> float:
    """For this step. It ends once the vehicle is passed or has left, or is no slower."""
    share = (time + DT / 2 - memory[BRAKES_AT]) / BUILD_UP
    if share <= 0:
        return 0.0
    if not _in_the_way(ego, car, memory, edges, lane) or ego[VX] <= car[VX]:
        memory[BRAKES_AT] = math.inf
        return 0.0
    return EMERGENCY_BRAKING * min(share, 1.0)


@helper
def _note_leader(note: Floats, ego: Floats, cars: Floats, memory: Floats, leader: int, beyond: int, ago: float) -> None:
    """Whichever of the two asks for more braking, as it was `ago` seconds before."""
    note[REAR], most = math.inf, -1.0
    for row in (leader, beyond):
        if row >= 0:
            speed, slowing = max(cars[row, VX], 0.0), max(memory[row, SLOWING], 0.0)
            needed = braking_for(_gap(ego, cars[row]), ego[VX], speed, slowing)
            if needed > most:
                rear, most = cars[row, X] - cars[row, ROW_LENGTH] / 2 - speed * ago, needed
                note[REAR], note[SPEED], note[BRAKING] = rear, speed, slowing


@helper
def _ordinary(ego: Floats, desired_speed: float, leader: Floats) -> float:
    """Its acceleration, behind a leader that it expects to have gone on as it did LATE frames ago."""
    cruising = min(max(SPEED_GAIN * (desired_speed - ego[VX]), -GENTLE), GENTLE)
    if leader[REAR] == math.inf:
        return cruising
    slowed = min(LATE * DT, leader[SPEED] / leader[BRAKING]) if leader[BRAKING] > 0 else LATE * DT
    speed = max(leader[SPEED] - leader[BRAKING] * slowed, 0.0)
    room = leader[REAR] + (leader[SPEED] + speed) / 2 * slowed - ego[X] - ego[ROW_LENGTH] / 2 - STANDING_GAP
    needed = braking_for(max(room - TIME_GAP * speed, room / 2), ego[VX], speed, leader[BRAKING])
    if needed > GENTLE:
        return -min(needed, EMERGENCY_BRAKING)
    following = GAP_GAIN * (room - TIME_GAP * ego[VX]) + CLOSING_GAIN * (speed - ego[VX])
    return min(cruising, max(following, -GENTLE))
