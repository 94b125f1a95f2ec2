"""Other lateral plans for a future, when its own makes the target costly or impossible."""

from bisect import insort
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from corner_metadrive.generator.lanes import glide, keeping_lane
from corner_metadrive.generator.limits import Limits
from corner_metadrive.generator.projection import least_move
from corner_metadrive.risk.conditions import COLUMNS, LEAD, LEAD_FRAME, REAR, table
from corner_metadrive.scene import DT, HORIZON, STEPS, Floats, to_frames

# Plans are priced like moves, as squared surprise.
KEEP_COST, CHANGE_COST, BRISK_COST = 6.0, 12.0, 24.0
# Lane changes: the start and the duration in seconds, and the cost.
Changes = tuple[tuple[float, float, float], ...]
AT_ONCE: Changes = ((0.0, 5.0, CHANGE_COST), (0.0, 3.0, BRISK_COST))
CHANGES: Changes = (*AT_ONCE, (1.4, 5.0, CHANGE_COST), (3.0, 5.0, CHANGE_COST))
LATE_CHANGES = ((2.4, 3.6, BRISK_COST), (3.8, 3.6, BRISK_COST))
SHORTLISTED = 4
REPLANNED = 3  # vehicles that are tried for each part
LAG_PER_COST = 0.04  # s: a neighbour farther than this times the budget from the target is not worth trying
GRAZING = 0.4  # of the lateral distance at which boxes touch: any nearer is following, not grazing
SIDE_ROOM = 0.03  # m
SLOT_ROOM = 2.0  # m between a vehicle that cuts in and the one beyond it


class LanePlan(NamedTuple):
    cost: float
    x: Floats
    y: Floats


class Shortlist:
    """The few plans with the least estimates of their whole cost, the least first. Only those are solved."""

    def __init__(self) -> None:
        self.plans: list[tuple[float, LanePlan]] = []

    @property
    def bar(self) -> float:
        """What a plan must cost less than, to get on it."""
        return self.plans[-1][0] if len(self.plans) == SHORTLISTED else np.inf

    def offer(self, plan: LanePlan, estimate: float) -> None:
        insort(self.plans, (estimate, plan), key=itemgetter(0))
        del self.plans[SHORTLISTED:]


def lane_plans(limits: Limits, x: Floats, y: Floats, target: float, budget: float) -> Iterator[LanePlan]:
    """Staying in lane, and the lane changes that bear on the ego, as far as they cost less than `budget`."""
    road, free, (lengths, widths) = limits.history.road, limits.across.mobility > 0, limits.sizes
    lane, ego = road.lane_of(y[:, 0]), np.flatnonzero(free[:1])
    level = np.abs(y - y[0]).min(axis=1) < (widths + widths[0]) / 2 + 0.5
    straying = np.flatnonzero(free & level & ((lane != lane[0]) | (np.ptp(y, axis=1) > 1.0)))
    if len(straying):
        yield LanePlan(KEEP_COST, x, keeping_lane(limits.history, y, np.union1d(straying, ego)))
    lags = (np.abs(x - x[0]) - (lengths[:, None] + lengths[0]) / 2) / _pace(x)
    off_target = np.abs(lags[:, STEPS // 4 :].min(axis=1).clip(0) - target)
    joining = free & (np.abs(lane - lane[0]) == 1) & (off_target < budget * LAG_PER_COST)
    moves = [(vehicle, lane[0], CHANGES) for vehicle in _nearest(joining, off_target)]
    # A vehicle may also be what keeps the value down, and then the way up is for it to leave.
    least = lags.min(axis=1)
    leaving = free & level & (least < target) & (np.arange(len(y)) > 0)
    for vehicle in (*_nearest(leaving, least), *ego):
        lanes = range(max(lane[vehicle] - 1, 0), min(lane[vehicle] + 2, road.lanes))
        moves += [(vehicle, to, CHANGES if vehicle == 0 and to != lane[0] else AT_ONCE) for to in lanes]
    for vehicle, to, changes in moves:
        for start, duration, cost in changes:
            if cost < budget:
                yield LanePlan(cost, x, _changed(y, vehicle, start, duration, road.lane_centres[to]))


def cut_ins(
    limits: Limits, x: Floats, y: Floats, target: float, side: int = 1, rivals: Shortlist | None = None
) -> Iterator[LanePlan]:
    """A neighbour is brought level with a slot just ahead of the ego (or behind it, `side` -1), and moves into it.

    A plan is given up as soon as it costs too much to get among its `rivals`.
    """
    history, (lengths, widths), lag = limits.history, limits.sizes, target / DT
    first_lane, last_lane = history.road.lane_of(y[:, [0, -1]].T)
    neighbours = (np.abs(first_lane - last_lane[0]) == 1) & (np.arange(len(y)) > 0)
    y = keeping_lane(history, y, np.flatnonzero(neighbours & (last_lane == last_lane[0])))
    if not (repaired := limits.repaired(x, y)):
        return
    (x, _), y, apart = repaired
    beyond = np.flatnonzero((first_lane == last_lane[0]) & (side * (x[:, -1] - x[0, -1]) > 0))[:, None]
    off_slot = np.abs(side * (x - x[0])[:, STEPS // 2 :] - _pace(x) * target - lengths[0]).min(axis=1)
    for vehicle in _nearest(neighbours, off_slot):
        own, reach = (apart[:, LEAD] == vehicle) | (apart[:, REAR] == vehicle), (lengths + lengths[vehicle]) / 2
        for start, duration, cost in (*CHANGES, *LATE_CHANGES):
            plan = _changed(y, vehicle, start, duration, history.road.lane_centres[last_lane[0]])
            level = np.abs(plan[vehicle] - y[0, -1]) < (widths[vehicle] + widths[0]) / 2
            if not level.any() or not 0 < (arrival := int(level.argmax())) + side * lag < STEPS:
                continue
            merging = np.arange(max(arrival - to_frames(0.6), 1), STEPS, to_frames(0.4))
            at_the_target = _in_order(side, (vehicle, arrival), (0, arrival + side * lag), reach[0])
            short_of_the_next = _in_order(side, (beyond, merging), (vehicle, merging), reach[beyond] + SLOT_ROOM)
            clear_in_its_old_lane = apart[~own | (apart[:, LEAD_FRAME] < arrival)]
            slot = np.concatenate([at_the_target, short_of_the_next, clear_in_its_old_lane])
            # A faster vehicle from behind is nearest at the end, so on arrival it only has to be no nearer.
            most = rivals.bar - cost if rivals else np.inf
            if move := least_move(x, slot, limits.along, equal=0 if side > 0 else -1, most=most):
                yield LanePlan(cost + move.cost, move.tracks, plan)


def last_resorts(
    limits: Limits, x: Floats, y: Floats, target: float, at_ceiling: bool, rivals: Shortlist
) -> Iterator[LanePlan]:
    """Plans that take a solve of their own to make, for when no simple one reaches the target."""
    for start in (y, keeping_lane(limits.history, y, np.flatnonzero(limits.across.mobility > 0))):
        if (cleared := _cleared(limits, x, start, target)) is not None:
            yield LanePlan(BRISK_COST, x, cleared)
            yield from () if at_ceiling else lane_plans(limits, x, cleared, target, BRISK_COST)
    for side in () if at_ceiling else (1, -1):
        yield from cut_ins(limits, x, y, target, side, rivals)


def _cleared(limits: Limits, x: Floats, y: Floats, target: float) -> Floats | None:
    """`y` with the ego and those that only graze its path swerving apart, wherever they meet within `target`."""
    (lengths, widths), frames, cleared = limits.sizes, np.arange(STEPS + 1), y
    rows = np.empty((0, COLUMNS))
    for other in range(1, len(x)):
        length, width = (lengths[0] + lengths[other]) / 2, (widths[0] + widths[other]) / 2 + SIDE_ROOM
        # For each frame of the ego: the other's frames on coming level with that spot, and on leaving it.
        theirs = np.interp(x[0] + [[-length], [length]], x[other], frames)
        met = (x[0] + length >= x[other, 0]) & (x[0] - length <= x[other, -1])
        met = met & (np.abs(theirs - frames).min(axis=0) * DT <= target)
        theirs, ours = theirs[:, met], frames[met]
        aside = np.interp(theirs, frames, y[other]) - y[0, ours]
        if met.any() and GRAZING * width < np.abs(aside).min() < width:
            more = np.concatenate([rows, _in_order(aside.mean(), (other, theirs), (0, ours), width)])
            if move := least_move(y, more, limits.across._replace(mobility=np.sign(limits.across.mobility))):
                rows, cleared = more, move.tracks
    return None if cleared is y else cleared


def _in_order(side: float, one: tuple[Any, Any], other: tuple[Any, Any], least: Floats | float) -> Floats:
    """Conditions that put one (vehicle, frames) beyond the other, on the positive or the negative side."""
    lead, rear = (one, other) if side > 0 else (other, one)
    return table(*lead, *rear, 1.0, 0.0, least)


def _pace(x: Floats) -> float:
    return max(float(x[0, -1] - x[0, 0]) / HORIZON, 1.0)


def _changed(y: Floats, vehicle: int, start: float, duration: float, goal: float) -> Floats:
    plan = y.copy()
    plan[vehicle] = glide(y[vehicle], start, duration, goal)
    return plan


def _nearest(among: np.ndarray, distance: Floats) -> np.ndarray:
    vehicles = np.flatnonzero(among)
    return vehicles[np.argsort(distance[vehicles], kind="stable")[:REPLANNED]]
