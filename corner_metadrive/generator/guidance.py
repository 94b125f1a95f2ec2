"""Risk guidance: the least surprising change to a future that puts its risk at the target.

With lateral motion held, "the risk value is at least q" is a set of linear conditions, as are the limits. Raising the
value is therefore one quadratic program. Lowering it is the same program with one decisive condition made an equality.
Where that is costly or impossible, other lateral plans are tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corner_metadrive.generator.encounters import demands, possible_witnesses
from corner_metadrive.generator.lanes import crossing_ego_lane, glide, keeping_lane
from corner_metadrive.generator.limits import Limits, drivable
from corner_metadrive.generator.projection import Move, costs_alone, least_move
from corner_metadrive.risk.conditions import DECISIVE, LEAD, LEAST, REAR, slack
from corner_metadrive.risk.encounter import SIDEWAYS, gives_encounter
from corner_metadrive.risk.measures import Risk
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.risk.ttc_risk import holds_lanes
from corner_metadrive.scene import DT, Floats

HIT = 2e-5  # of the cap: a value this near the target is the target
TOUCHING = 1e-5  # m of slack
UNWANTED_MARGIN = 0.003  # m kept by the vehicles that must not be the witness
# Lateral plans are priced like moves, as squared surprise.
KEEP_COST, CHANGE_COST, BRISK_COST = 6.0, 12.0, 24.0
CHANGES = ((0.0, 5.0, CHANGE_COST), (1.4, 5.0, CHANGE_COST), (3.0, 5.0, CHANGE_COST), (0.0, 3.0, BRISK_COST))  # s, s
HOPELESS = 1e7
THINNED = 4  # an estimate looks at one row in so many
PLANS_SOLVED, WITNESSES_SOLVED, VEHICLES_REPLANNED = 4, 3, 3


class Guided(NamedTuple):
    x: Floats  # (vehicles, frames)
    y: Floats
    value: float
    cost: float
    sound: bool  # within the limits, and of the kind asked for

    @property
    def positions(self) -> Floats:
        return np.stack([self.x, self.y], axis=-1)


@dataclass(frozen=True)
class Guide:
    limits: Limits
    risk: Risk
    target: float
    at_ceiling: bool  # then the value only has to be kept from falling below the target
    encounter: str | None = None
    urgent: bool = False  # the encounter must also be one that an ego cannot coast through
    handicap: float = 0.0  # added to the cost of an encounter that the ego could evade

    def __call__(self, x: Floats, y: Floats) -> Guided | None:
        """A sound future at the target, or None if none was found near this one."""
        history = self.limits.history
        if self.risk.lanes_held or self.encounter:
            crossing = crossing_ego_lane(history, y)
            cutting_in = possible_witnesses("cut_in", history)[crossing] & (self.encounter == "cut_in")
            y = keeping_lane(history, y, crossing[~cutting_in & (self.limits.across.mobility[crossing] > 0)])
        best = self._along(x, y)
        lanes_held = self.risk.lanes_held or self.encounter in ("lead_brake", "follower")
        if lanes_held or (best and best.cost < CHANGE_COST):
            return best
        plans = sorted(((cost + self._estimate(x, plan), cost, plan) for cost, plan in self._plans(x, y)), key=_first)
        for estimate, cost, plan in plans[:PLANS_SOLVED]:
            if estimate >= (best.cost if best else np.inf):
                break
            found = self._along(x, plan)
            if found and (not best or found.cost + cost < best.cost):
                best = found._replace(cost=found.cost + cost)
        return best

    def only_repaired(self, x: Floats, y: Floats) -> Guided:
        """The future within the limits, wherever its risk lies."""
        if repaired := self.limits.repaired(x, y):
            x, y = repaired[0].tracks, repaired[1]
        return self._judged(x, y, 0.0)

    def _along(self, x: Floats, y: Floats) -> Guided | None:
        """Reach the target with this lateral plan. Stops and the vehicles that a move brings near may take a second go."""
        cost = 0.0
        for _ in range(3):
            if not (repaired := self.limits.repaired(x, y)):
                return None
            repair, y, limits = repaired
            if not (move := self._reach(repair.tracks, y, limits)):
                return None
            cost += repair.cost + move.cost
            found = self._judged(move.tracks, y, cost)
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
            fitting, further = demands(self.encounter, self.limits.history, x, y, rows, self.urgent)
            wanted &= fitting
            rows[:, LEAST] += UNWANTED_MARGIN * ~fitting
            rows = np.concatenate([rows, further])
        return rows, np.flatnonzero(wanted)

    def _reach(self, x: Floats, y: Floats, limits: Floats) -> Move | None:
        rows, decisive = self._conditions(x, y)
        if not (self.at_ceiling or len(decisive)):
            return None
        rows, freedom = np.concatenate([rows, limits]), self.limits.along
        floor = least_move(x, rows, freedom)
        if floor is None or self.at_ceiling:
            return floor
        candidates, best, least = rows[decisive], None, HOPELESS
        touching, handicaps = slack(floor.tracks, candidates) < TOUCHING, self._handicaps(y, candidates)
        if (touching & (handicaps == 0)).any():
            return floor
        costs = floor.cost + handicaps + costs_alone(floor.tracks, candidates, freedom.modes, freedom.mobility)
        for _ in range(WITNESSES_SOLVED):
            if costs[cheapest := costs.argmin()] >= 0.8 * least:
                break
            move = floor if touching[cheapest] else least_move(x, rows, freedom, decisive[cheapest])
            if move and move.cost + handicaps[cheapest] < least:
                least = move.cost + handicaps[cheapest]
                best = Move(move.tracks, least)
            costs[(candidates[:, [LEAD, REAR]] == candidates[cheapest, [LEAD, REAR]]).all(axis=1)] = np.inf
        return best

    def _handicaps(self, y: Floats, rows: Floats) -> Floats:
        """Only a vehicle that comes second, or moves over towards the ego, presses on whatever the ego does."""
        if not self.handicap:
            return np.zeros(len(rows))
        joins = np.sign(y[:, 0] - y[0, 0]) * (y[:, 0] - y[:, -1]) > 2 * SIDEWAYS
        return np.asarray(self.handicap * ((rows[:, REAR] == 0) & ~joins[rows[:, LEAD].astype(int)]))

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
        lowering = costs_alone(x, candidates, modes, mobility).clip(0.0) + self._handicaps(y, candidates)
        return float(max(raising, lowering.min()))

    def _plans(self, x: Floats, y: Floats) -> Iterator[tuple[float, Floats]]:
        """Other lateral plans, with their costs: staying in lane, and the lane changes that bear on the ego."""
        history, free = self.limits.history, self.limits.across.mobility > 0
        (lengths, widths), road, lane = self.limits.sizes, history.road, history.road.lane_of(y[:, 0])
        level = np.abs(y - y[0]).min(axis=1) < (widths + widths[0]) / 2 + 0.5
        straying = np.flatnonzero(free & level & ((lane != lane[0]) | (np.ptp(y, axis=1) > 1.0)))
        if len(straying):
            yield KEEP_COST, keeping_lane(history, y, np.union1d(straying, np.flatnonzero(free[:1])))
        pace = np.maximum((x[0, -1] - x[0, 0]) / (DT * x.shape[1]), 1.0)
        lags = (np.abs(x - x[0]) - (lengths[:, None] + lengths[0]) / 2) / pace
        off_target = np.abs(lags[:, 40:].min(axis=1).clip(0) - self.target)
        joining = free & (np.abs(lane - lane[0]) == 1) & (self.encounter in (None, "cut_in"))
        if self.encounter:
            joining &= x[:, -1] > x[0, -1] - 2 * pace
            off_target = np.abs((x[:, -1] - x[0, -1]) / pace - self.target)
        # A vehicle may also be what keeps the value down, and then the way up is for it to leave.
        leaving = free & level & (lags.min(axis=1) < self.target) & (np.arange(len(y)) > 0)
        moves = [(vehicle, lane[0]) for vehicle in _nearest(joining, off_target)]
        movers = [*_nearest(leaving, lags.min(axis=1)), *np.flatnonzero(free[:1] & (self.encounter is None))]
        moves += [(v, to) for v in movers for to in range(max(lane[v] - 1, 0), min(lane[v] + 2, road.lanes))]
        for vehicle, to in moves:
            for start, duration, cost in CHANGES[:: 1 if to == lane[0] != lane[vehicle] or vehicle == 0 else 3]:
                plan = y.copy()
                plan[vehicle] = glide(y[vehicle], start, duration, road.lane_centres[to])
                yield cost, plan

    def _judged(self, x: Floats, y: Floats, cost: float) -> Guided:
        history = self.limits.history
        x, y = drivable(x, y)
        positions = np.stack([x, y], axis=-1)
        sound = self.limits.kept_by(x, y) and (not self.risk.lanes_held or holds_lanes(history, positions))
        if sound and self.encounter:
            pet = min_pet(positions, history.sizes)
            sound = gives_encounter(self.encounter, positions, history.sizes, history.road, pet)
        return Guided(x, y, self.risk.measure(history, positions), cost, sound)


def _first(plan: tuple[float, float, Floats]) -> float:
    return plan[0]


def _nearest(among: np.ndarray, distance: Floats) -> np.ndarray:
    vehicles = np.flatnonzero(among)
    return vehicles[np.argsort(distance[vehicles], kind="stable")[:VEHICLES_REPLANNED]]
