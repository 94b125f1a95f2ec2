"""Risk guidance: the least surprising change to a future that puts its risk at the target.

A future is x along the road and y across it, each (vehicles, frames). A change costs its squared surprise, in standard
deviations of natural traffic (see `projection`), so 9 is a three-sigma move. `Guide.__call__` goes like this:

1. Hold y. "The value is at least the target" is then a table of linear conditions on x (`Risk.conditions`), and so are
   the limits. One quadratic program gives the cheapest x that meets them all: the floor.
2. If the value was too low, the floor rests on one of the risk's conditions, and is the answer.
3. If it was too high, some vehicle has to come nearer. Each decisive condition names one, the witness, and a moment.
   Made an equality, it puts the value at the target. A closed form ranks them, and the best few are solved.
4. The exact measure checks the result. A move can bring in conditions that were not in the table, so 1 to 3 may repeat.
5. If that failed or cost more than a lane change does, other y are tried (`plans`), each by 1 to 4. The cheapest wins.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corner_metadrive.generator.encounters import encounter_conditions, possible_witnesses
from corner_metadrive.generator.lanes import crossing_ego_lane, keeping_lane
from corner_metadrive.generator.limits import Limits, drivable
from corner_metadrive.generator.plans import CHANGE_COST, LanePlan, Shortlist, cut_ins, lane_plans, last_resorts
from corner_metadrive.generator.projection import Move, costs_alone, least_move
from corner_metadrive.risk.conditions import DECISIVE, LEAD, LEAST, REAR, slack
from corner_metadrive.risk.encounter import gives_encounter
from corner_metadrive.risk.measures import Risk
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import Floats

HIT = 2e-5  # of the cap: a value this near the target is the target
TOUCHING = 1e-5  # m of slack
UNWANTED_MARGIN = 0.003  # m kept by the vehicles that must not be the witness
HOPELESS = 1e7  # a cost that only a condition which nothing can move has
WORTH_SAVING = 1.0  # of cost: for less, a future keeps its own lanes
# Solving is what takes the time, so these bound how often it is done.
WITNESSES_SOLVED, PASSES = 3, 3
PROMISING = 0.8  # of the best cost so far: a witness whose estimate is higher could save little, and is not solved
THINNED = 6  # an estimate looks at one row in so many, since rows of neighbouring frames are much alike


class Guided(NamedTuple):
    x: Floats  # (vehicles, frames)
    y: Floats
    value: float
    cost: float
    sound: bool  # within the limits, and of the kind asked for

    @property
    def positions(self) -> Floats:
        return _positions(self.x, self.y)


@dataclass(frozen=True)
class Guide:
    limits: Limits
    risk: Risk
    target: float
    at_ceiling: bool  # then the value only has to be kept from falling below the target
    encounter: str | None = None
    good_enough: float = CHANGE_COST  # below this cost, no other lateral plan is looked for

    def __call__(self, x: Floats, y: Floats) -> Guided | None:
        """A sound future at the target, or None if none was found near this one."""
        history = self.limits.history
        if self.risk.keeps_lanes or self.encounter:
            crossing = crossing_ego_lane(history, y)
            cutting_in = possible_witnesses("cut_in", history)[crossing] & (self.encounter == "cut_in")
            y = keeping_lane(history, y, crossing[~cutting_in & (self.limits.across.mobility[crossing] > 0)])
        best = self._along(x, y)
        may_change_lanes = self.risk.encounters and self.encounter in (None, "cut_in")
        if not may_change_lanes or (best and best.cost < self.good_enough):
            return best
        shortlist = Shortlist()
        if self.encounter == "cut_in":
            for plan in cut_ins(self.limits, x, y, self.target, rivals=shortlist):
                shortlist.offer(plan, plan.cost)
            return self._best_of(best, shortlist)
        usual = lane_plans(self.limits, x, y, self.target, best.cost - WORTH_SAVING if best else np.inf)
        if best := self._best_of(best, self._estimated(usual, shortlist)):
            return best
        shortlist = Shortlist()
        others = last_resorts(self.limits, x, y, self.target, self.at_ceiling, shortlist)
        return self._best_of(None, self._estimated(others, shortlist))

    def _estimated(self, plans: Iterable[LanePlan], shortlist: Shortlist) -> Shortlist:
        for plan in plans:
            if plan.cost < shortlist.bar:
                shortlist.offer(plan, plan.cost + self._estimate(plan.x, plan.y))
        return shortlist

    def _best_of(self, best: Guided | None, shortlist: Shortlist) -> Guided | None:
        """Solve its plans, as long as they might beat the best so far."""
        for estimate, plan in shortlist.plans:
            if estimate >= (best.cost if best else np.inf):
                break
            found = self._along(plan.x, plan.y)
            if found and (not best or found.cost + plan.cost < best.cost):
                best = found._replace(cost=found.cost + plan.cost)
        return best

    def only_repaired(self, x: Floats, y: Floats) -> Guided:
        """The future within the limits, wherever its risk lies."""
        if repaired := self.limits.repaired(x, y):
            x, y = repaired[0].tracks, repaired[1]
        return self._checked(x, y, 0.0)

    def _along(self, x: Floats, y: Floats) -> Guided | None:
        """Reach the target with this lateral plan. Stops, and vehicles that a move brings near, take another go."""
        cost = 0.0
        for _ in range(PASSES):
            if not (repaired := self.limits.repaired(x, y)):
                return None
            repair, y, limits = repaired
            if not (move := self._reach(repair.tracks, y, limits)):
                return None
            cost += repair.cost + move.cost
            found = self._checked(move.tracks, y, cost)
            if found.sound and self._hit(found.value):
                return found
            x, y = found.x, found.y
        return None

    def _hit(self, value: float) -> bool:
        return value >= self.target if self.at_ceiling else abs(value - self.target) < HIT * self.risk.cap

    def _conditions(self, x: Floats, y: Floats) -> tuple[Floats, np.ndarray]:
        """The risk's conditions, and the indices of those that may decide the value."""
        rows = self.risk.conditions(self.limits.history, x, y, self.target)
        wanted = rows[:, DECISIVE] > 0
        if self.encounter:
            fitting, further = encounter_conditions(self.encounter, self.limits.history, x, y, rows)
            wanted &= fitting
            rows[:, LEAST] += UNWANTED_MARGIN * ~fitting
            rows = np.concatenate([rows, further])
        return rows, wanted.nonzero()[0]

    def _reach(self, x: Floats, y: Floats, limits: Floats) -> Move | None:
        """Steps 1 to 3: the cheapest move along x to the target, under the further conditions `limits`."""
        rows, decisive = self._conditions(x, y)
        if not (self.at_ceiling or len(decisive)):
            return None
        rows, freedom = np.concatenate([rows, limits]), self.limits.along
        floor = least_move(x, rows, freedom)
        if floor is None or self.at_ceiling:
            return floor
        candidates, best, least = rows[decisive], None, HOPELESS
        if (slack(floor.tracks, candidates) < TOUCHING).any():  # step 2
            return floor
        costs = floor.cost + costs_alone(floor.tracks, candidates, freedom.modes, freedom.mobility)
        for _ in range(WITNESSES_SOLVED):
            if costs[cheapest := costs.argmin()] >= PROMISING * least:
                break
            if (move := least_move(x, rows, freedom, decisive[cheapest])) and move.cost < least:
                best, least = move, move.cost
            same_pair = (candidates[:, [LEAD, REAR]] == candidates[cheapest, [LEAD, REAR]]).all(axis=1)
            costs[same_pair] = np.inf  # the next try is another witness, not another moment
        return best

    def _estimate(self, x: Floats, y: Floats) -> float:
        """Roughly a lower bound on the cost of reaching the target with this lateral plan, in closed form."""
        rows, decisive = self._conditions(x, y)
        if not (self.at_ceiling or len(decisive)):
            return np.inf
        modes, mobility = self.limits.along[:2]
        raising = -costs_alone(x, rows[slack(x, rows) < 0][::THINNED].copy(), modes, mobility).min(initial=0.0)
        if self.at_ceiling:
            return float(raising)
        candidates = rows[decisive[::THINNED]]
        lowering = costs_alone(x, candidates, modes, mobility).clip(0.0)
        return float(max(raising, lowering.min()))

    def _checked(self, x: Floats, y: Floats, cost: float) -> Guided:
        history = self.limits.history
        x, y = drivable(x, y)
        positions = _positions(x, y)
        sound = self.limits.kept_by(x, y) and self.risk.covers(history, positions)
        if sound and self.encounter:
            pet = min_pet(positions, history.sizes)
            sound = gives_encounter(self.encounter, positions, history.sizes, history.road, pet)
        return Guided(x, y, self.risk.measure(history, positions), cost, sound)


def _positions(x: Floats, y: Floats) -> Floats:
    positions = np.empty((*x.shape, 2))  # np.stack takes several times as long
    positions[..., 0], positions[..., 1] = x, y
    return positions
