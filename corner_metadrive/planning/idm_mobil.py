"""After the paper's test planner (section 5.9): IDM along the road, MOBIL across it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.errors import InputError
from corner_metadrive.planning.protocol import Observation
from corner_metadrive.scene import MAX_LANES, STOPPED, Floats, History, Ints
from corner_metadrive.sim.contact import IN_LANE, is_in_lane, lane_at
from corner_metadrive.sim.steering import MIN_LOOKAHEAD, PREVIEW, pursue, slowness
from corner_metadrive.sim.vehicle import FIGURES as VEHICLE_FIGURES
from corner_metadrive.sim.vehicle import WHEELBASE

MIN_TIME_GAP, MAX_TIME_GAP = 0.6, 1.5  # s
DECISION_PERIOD = 0.4  # s
CHANGE_TIME = 4.0  # s
MIN_CHANGE_SPEED = 5.0  # m/s; any slower, a change of 4 s would turn the car across the road
MAX_SLOPE = 0.25  # of the path against the road, if the ego slows down during a change
DRIFT = 0.15  # m/s sideways, beyond which an ego on a marking is taken to be crossing it
INTENT = 2.0  # s; an ego whose centre would cross a marking this soon is changing lanes

X, Y, VX, VY, HEADING, LENGTH, WIDTH = range(7)
# What is remembered of an episode. The current move began at START, OFFSET from the centre of LANE, at RATE sideways.
TIME_GAP, NEXT_DECISION, LANE, START, DURATION, OFFSET, RATE = range(7)
MEMORY = 7
NOBODY = -1
# The planner's arguments, in the array that the kernels read them from.
FIGURES = ("min_gap", "acceleration", "braking", "max_braking", "politeness", "threshold", "safe_braking", "time_gap")
MIN_GAP, ACCELERATION, BRAKING, MAX_BRAKING, POLITENESS, THRESHOLD, SAFE_BRAKING, SET_TIME_GAP = range(len(FIGURES))


@dataclass(eq=False)
class IDMMobil:
    """Follows by the intelligent driver model and changes lanes by MOBIL. The constants are the paper's.

    It starts afresh whenever an observation's `time` is 0, so it also drives a vector env that resets by itself.
    """

    min_gap: float = 2.0  # m
    acceleration: float = 1.0  # m/s²
    braking: float = 2.0  # m/s², comfortable
    max_braking: float = 9.0  # m/s²
    politeness: float = 0.2
    threshold: float = 0.2  # m/s² that a lane change must gain
    safe_braking: float = 4.0  # m/s² that a lane change may impose
    time_gap: float | None = None  # s; None keeps the observed one, held to 0.6-1.5 s

    def __post_init__(self) -> None:
        figures = [*(getattr(self, name) for name in FIGURES[:SET_TIME_GAP]), self.time_gap or 0.0]
        if not all(isinstance(figure, Real) and float(figure) >= 0 for figure in figures):
            raise InputError(f"IDM/MOBIL's arguments must be numbers, and not negative: {self}.")
        if 0 in (self.acceleration, self.braking, self.time_gap):
            raise InputError(f"IDM/MOBIL's acceleration, braking and time_gap must be above 0: {self}.")
        self._figures = np.array(figures, dtype=np.float64)
        self._forget(1)

    def reset(self, history: History | None = None) -> None:
        self._forget(1)

    def reset_batch(self, histories: Sequence[History]) -> None:
        self._forget(len(histories))

    def act(self, obs: Observation) -> Floats:
        return self._drive(obs["ego"][None], obs["others"][None], obs["valid"][None], obs["lane_edges"][None], obs)[0]

    def act_batch(self, obs: Observation) -> Floats:
        return self._drive(obs["ego"], obs["others"], obs["valid"], obs["lane_edges"], obs)

    def _forget(self, episodes: int) -> None:
        self._memory = np.full((episodes, MEMORY), np.nan)

    def _drive(self, ego: Floats, others: Floats, valid: NDArray, edges: Floats, obs: Observation) -> Floats:
        if len(self._memory) != len(ego):
            self._forget(len(ego))
        lanes = np.asarray(obs["lanes"], np.int64).ravel()
        desired_speed = np.asarray(obs["desired_speed"], np.float64).ravel()
        time = np.asarray(obs["time"], np.float64).ravel()
        actions = np.empty((len(ego), 2))
        vehicles = obs["vehicle"].reshape(-1, VEHICLE_FIGURES)
        _drive(ego, vehicles, others, valid, edges, lanes, desired_speed, time, self._figures, self._memory, actions)
        return actions


@kernel
def _drive(
    egos: Floats,
    vehicles: Floats,
    others: Floats,
    valid: NDArray,
    lane_edges: Floats,
    lanes: Ints,
    desired_speed: Floats,
    times: Floats,
    figures: Floats,
    memories: Floats,
    actions: Floats,
) -> None:
    leaders, followers = np.empty(MAX_LANES, np.int64), np.empty(MAX_LANES, np.int64)
    for episode in range(len(egos)):
        ego, cars, memory, time = egos[episode], others[episode], memories[episode], times[episode]
        edges = lane_edges[episode, : lanes[episode] + 1]
        _find_neighbours(ego, cars, valid[episode], edges, leaders, followers)
        if time == 0 or math.isnan(memory[LANE]):
            _begin(ego, cars, edges, leaders, time, figures[SET_TIME_GAP], memory)

        speed = math.hypot(ego[VX], ego[VY])
        free = figures[ACCELERATION] * (1 - (speed / max(desired_speed[episode], STOPPED)) ** 4)
        if time >= memory[NEXT_DECISION] - 1e-6:
            memory[NEXT_DECISION] = time + DECISION_PERIOD
            if speed >= MIN_CHANGE_SPEED:
                _choose_lane(ego, cars, edges, leaders, followers, free, time, figures, memory)

        # During a change, the ego minds the leader of each lane that it is in or is heading for.
        target, braking = int(memory[LANE]), 0.0
        for lane in range(len(edges) - 1):
            if leaders[lane] != NOBODY and (lane == target or is_in_lane(ego[Y], ego[WIDTH] / 2, edges, lane)):
                braking = max(braking, _interaction(ego, cars[leaders[lane]], memory[TIME_GAP], figures))
        actions[episode, 0] = max(free - braking, -figures[MAX_BRAKING])

        preview = PREVIEW + slowness(vehicles[episode], speed)
        share = min((time + preview - memory[START]) / memory[DURATION], 1.0)
        # A quintic from the offset and rate at the start of the move, to rest on the lane's centre.
        offset = memory[OFFSET] * (1 + 3 * share + 6 * share**2)
        offset += memory[RATE] * memory[DURATION] * share * (1 + 3 * share)
        left = (edges[target] + edges[target + 1]) / 2 + offset * (1 - share) ** 3 - ego[Y]
        ahead = max(speed * preview, MIN_LOOKAHEAD)
        left = min(max(left, -MAX_SLOPE * ahead), MAX_SLOPE * ahead)
        actions[episode, 1] = pursue(ahead, left, ego[HEADING], vehicles[episode, WHEELBASE])


@helper
def _find_neighbours(ego: Floats, cars: Floats, valid: NDArray, edges: Floats, leaders: Ints, followers: Ints) -> None:
    """Fill in, for each lane, the row of the nearest vehicle ahead of the ego and of the nearest behind it."""
    for lane in range(len(edges) - 1):
        leaders[lane] = followers[lane] = NOBODY
    for row in range(len(valid)):
        if not valid[row]:
            continue
        x = cars[row, X]
        for lane in range(len(edges) - 1):
            if not is_in_lane(cars[row, Y], cars[row, WIDTH] / 2, edges, lane):
                continue
            if x > ego[X]:
                if leaders[lane] == NOBODY or x < cars[leaders[lane], X]:
                    leaders[lane] = row
            elif followers[lane] == NOBODY or x > cars[followers[lane], X]:
                followers[lane] = row


@helper
def _gap(behind: Floats, ahead: Floats) -> float:
    return ahead[X] - behind[X] - (ahead[LENGTH] + behind[LENGTH]) / 2


@helper
def _interaction(behind: Floats, ahead: Floats, time_gap: float, figures: Floats) -> float:
    """IDM's braking term, in m/s²: what following `ahead` takes from the acceleration on a free road."""
    min_gap, acceleration, braking = figures[MIN_GAP], figures[ACCELERATION], figures[BRAKING]
    closing = (behind[VX] - ahead[VX]) / (2 * math.sqrt(acceleration * braking))
    wanted = min_gap + max(0.0, behind[VX] * (time_gap + closing))
    return acceleration * (wanted / max(_gap(behind, ahead), 0.01)) ** 2


@helper
def _begin(
    ego: Floats, cars: Floats, edges: Floats, leaders: Ints, time: float, time_gap: float, memory: Floats
) -> None:
    """Take over from the recorded driver: keep their time gap, and finish the lane change that they are in."""
    lane = lane_at(ego[Y], edges)
    memory[TIME_GAP] = time_gap or MAX_TIME_GAP
    if time_gap == 0 and leaders[lane] != NOBODY:
        observed = _gap(ego, cars[leaders[lane]]) / max(ego[VX], STOPPED)
        memory[TIME_GAP] = min(max(observed, MIN_TIME_GAP), MAX_TIME_GAP)

    side = 1 if ego[VY] > 0 else -1
    to_marking = edges[lane + 1] - ego[Y] if side > 0 else ego[Y] - edges[lane]
    rate = abs(ego[VY])
    leaving = to_marking < (edges[lane + 1] - edges[lane]) / 2 and to_marking < max(ego[WIDTH] / 2, rate * INTENT)
    if leaving and rate > DRIFT and 0 <= lane + side < len(edges) - 1:
        lane += side
    offset = ego[Y] - (edges[lane] + edges[lane + 1]) / 2
    duration = min(max(2 * abs(offset) / max(rate, DRIFT), CHANGE_TIME / 2), CHANGE_TIME)
    _start_move(ego, edges, lane, time, duration, memory)
    if abs(offset) + ego[WIDTH] / 2 - (edges[lane + 1] - edges[lane]) / 2 < IN_LANE:
        memory[NEXT_DECISION] = time  # only centring, which need not be waited for


@helper
def _start_move(ego: Floats, edges: Floats, lane: int, time: float, duration: float, memory: Floats) -> None:
    memory[LANE], memory[START], memory[DURATION], memory[NEXT_DECISION] = lane, time, duration, time + duration
    memory[OFFSET], memory[RATE] = ego[Y] - (edges[lane] + edges[lane + 1]) / 2, ego[VY]


@helper
def _lane_cost(ego: Floats, cars: Floats, leader: int, follower: int, time_gap: float, figures: Floats) -> tuple:
    """With the ego in a lane: its braking term, its follower's, and how much of that the ego adds."""
    own = behind = without = 0.0
    if leader != NOBODY:
        own = _interaction(ego, cars[leader], time_gap, figures)
    if follower != NOBODY:
        behind = _interaction(cars[follower], ego, time_gap, figures)
        if leader != NOBODY:
            without = _interaction(cars[follower], cars[leader], time_gap, figures)
    return own, behind, min(behind, figures[MAX_BRAKING]) - min(without, figures[MAX_BRAKING])


@helper
def _choose_lane(
    ego: Floats,
    cars: Floats,
    edges: Floats,
    leaders: Ints,
    followers: Ints,
    free: float,
    time: float,
    figures: Floats,
    memory: Floats,
) -> None:
    """MOBIL. The others are taken to be at their desired speed, and to want the ego's time gap."""
    politeness, best, safe_braking = figures[POLITENESS], figures[THRESHOLD], figures[SAFE_BRAKING]
    lane = int(memory[LANE])
    staying, _, relieved = _lane_cost(ego, cars, leaders[lane], followers[lane], memory[TIME_GAP], figures)
    for beside in (lane - 1, lane + 1):
        if not 0 <= beside < len(edges) - 1:
            continue
        own, behind, imposed = _lane_cost(ego, cars, leaders[beside], followers[beside], memory[TIME_GAP], figures)
        gain = staying - own + politeness * (relieved - imposed)
        if gain > best and max(own - free, behind) <= safe_braking:
            best = gain
            _start_move(ego, edges, beside, time, CHANGE_TIME, memory)
