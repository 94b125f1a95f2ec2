"""Aiming at the planner: a future in which the encounter that the planner meets lies at the requested percentile.

The planner is a black box. Each rollout gives its track, and the others are then moved around that track. A witness to
which the planner does not react is put right in one step. Otherwise the search tries other witnesses and pushes the
vehicles that the planner answers to, until it has one future on each side of the target; then it bisects between them.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from corner_metadrive.generator.editing import BRAKING, SPEEDING_UP, TrafficEditor
from corner_metadrive.generator.encounters import possible_witnesses
from corner_metadrive.library.library import Library
from corner_metadrive.risk.encounter import gives_encounter
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, FRAMES, HORIZON, Floats, Scenario
from corner_metadrive.sim.outcome import Outcome, value_or_worst

BUDGET = 120  # rollouts for one request. Most take a few.
SLOTS = 4  # ways for a neighbour to move in, on each side of the ego
BISECTIONS = 7  # they narrow a gap to about 1 %
NEARBY = 5  # vehicles that random pushes choose from
IDLE = 4  # proposals that come to nothing, for each rollout of the budget
_SHORTFALL = attrgetter("shortfall")


class Aimed(NamedTuple):
    scenario: Scenario  # its ego is the planner's track
    rollouts: int
    verdict: str  # "met"; the planner stayed "safer" or was "riskier"; or "unsound": not the encounter, or past limits


@dataclass(frozen=True, eq=False)
class _Trial:
    scenario: Scenario
    witness: int | None

    @cached_property
    def too_safe(self) -> bool:
        return self.scenario.value > (self.scenario.target or 0.0)

    @cached_property
    def shortfall(self) -> tuple[bool, float]:
        s = self.scenario
        # Far out in a sharp distribution, percentiles are all alike, and only the value shows progress.
        return not s.sound, abs(s.realized - (s.p or 0.0)) + abs(s.value - (s.target or 0.0))


def aim(library: Library, scenario: Scenario, rollout: Callable[[Scenario], Outcome], budget: int = BUDGET) -> Aimed:
    """Search from a generated scenario. Only the other vehicles are moved, within -4 to +2 m/s²."""
    search = _Aiming(scenario, TrafficEditor(scenario, library.models.generator.modes), rollout)
    start = search.editor.mended(scenario.positions)
    search.drive(scenario.positions if start is None else start, sound=start is not None)
    proposals = islice(search.proposals(), IDLE * budget)
    while not search.trials[-1].scenario.request_met and len(search.trials) < budget:
        if (positions := next(proposals, ...)) is ...:
            break
        if positions is not None:
            search.drive(positions)
    best = search.trials[-1] if search.trials[-1].scenario.request_met else search.best
    verdict = "met" if best.scenario.request_met else "safer" if best.too_safe else "riskier"
    return Aimed(best.scenario, len(search.trials), verdict if best.scenario.sound else "unsound")


class _Aiming:
    """Its proposals are generators: each positions that they yield is driven before they go on."""

    def __init__(self, scenario: Scenario, editor: TrafficEditor, rollout: Callable[[Scenario], Outcome]) -> None:
        self.scenario, self.editor, self.rollout = scenario, editor, rollout
        self.target, self.risk = scenario.target or 0.0, risk_named(scenario.risk)
        self.random = np.random.default_rng([scenario.history.key, scenario.draw])
        self.trials: list[_Trial] = []
        self.best: _Trial
        self.fresh: list[_Trial] = []  # sound trials that no bisection has used up, the nearest first

    def drive(self, positions: Floats, sound: bool = True) -> None:
        outcome, history = self.rollout(replace(self.scenario, positions=positions)), self.scenario.history
        positions, frames = positions.copy(), len(outcome.ego)
        # An episode that ended early is carried on at its last speed.
        positions[0] = outcome.ego[-1, :2] + np.outer(np.arange(FRAMES) - frames + 1, (outcome.ego[-1, 3] * DT, 0.0))
        positions[0, :frames] = outcome.ego[:, :2]
        if outcome.others is not None and frames == FRAMES:
            positions[1:] = outcome.others
        if encounter := self.scenario.encounter:
            sound &= gives_encounter(
                encounter, positions, history.sizes, history.road, min_pet(positions, history.sizes)
            )
        met = replace(self.scenario, positions=positions, value=value_or_worst(outcome.metrics["value"]), sound=sound)
        trial = _Trial(met, outcome.metrics["witness"])
        self.best = min(self.best, trial, key=_SHORTFALL) if self.trials else trial
        self.trials.append(trial)
        if sound:
            insort(self.fresh, trial, key=_SHORTFALL)

    def proposals(self) -> Iterator[Floats | None]:
        yield from self._settle(self.trials[-1], steps=3)
        for opening in self._openings():
            driven = len(self.trials)
            yield opening
            if len(self.trials) > driven:
                yield from self._settle(self.trials[-1], steps=1)
                yield from self._bisect()

    def _settle(self, trial: _Trial, steps: int) -> Iterator[Floats | None]:
        for _ in range(steps):
            positions = self.editor.towards(trial.scenario.positions, self.target)
            if positions is None or np.abs(positions - trial.scenario.positions).max() < 1e-4:
                return
            yield positions
            trial = self.trials[-1]

    def _openings(self) -> Iterator[Floats | None]:
        """Larger steps from the best so far, the most natural first, and then random ones without end."""
        editor, history, spared = self.editor, self.scenario.history, []
        for overshoot in (0.0, 0.1, 0.3):
            best = self.best
            spared += [best.witness] if best.too_safe and best.witness else []
            target = min(self.target * (1 - overshoot if best.too_safe else 1.05 + overshoot), self.risk.cap)
            yield editor.towards(best.scenario.positions, target, tuple(spared))
        for side in (-1, 1) if self.best.too_safe else ():
            yield from islice(editor.slotted(self.best.scenario.positions, self.target, side), SLOTS)
        for leader in np.flatnonzero(possible_witnesses("lead_brake", history)).tolist():
            # A leader that pulls away draws the planner on, and one that brakes early holds it back.
            for acceleration, end in ((SPEEDING_UP, HORIZON + 1), (-BRAKING, 2.0), (SPEEDING_UP, 3.0), (-BRAKING, 4.0)):
                yield editor.pushed(self.best.scenario.positions, leader, acceleration, 0.0, end)
        for turn in count():
            # Every third step starts afresh, so that a dead end does not hold the search.
            yield self._random_step((self.best if turn % 3 else self.trials[0]).scenario.positions)

    def _random_step(self, positions: Floats) -> Floats | None:
        random, distance = self.random, np.abs(positions[1:] - positions[0]) @ (1.0, 10.0)
        vehicle = 1 + int(random.choice(distance.min(axis=1).argsort()[:NEARBY]))
        if self.best.witness and random.random() < 0.3:
            vehicle = self.best.witness
        start = random.choice([0.0, random.uniform(0.0, 4.0)])
        if random.random() < 0.35 and self.risk.encounters:
            return self.editor.relaned(positions, vehicle, int(random.integers(-1, 2)), start)
        acceleration = random.choice([-BRAKING, SPEEDING_UP]) * random.uniform(0.3, 1.0)
        return self.editor.pushed(positions, vehicle, acceleration, start, start + random.uniform(1.5, 7.0))

    def _bisect(self) -> Iterator[Floats | None]:
        """Between the nearest future that is too safe and the nearest that is too risky."""
        ends = {trial.too_safe: trial for trial in reversed(self.fresh)}
        if len(ends) < 2:
            return
        begun = len(self.trials)
        self.fresh.remove(max(ends.values(), key=_SHORTFALL))
        for _ in range(BISECTIONS):
            risky, safe = ends[False].scenario, ends[True].scenario
            share = np.clip((self.target - risky.value) / (safe.value - risky.value), 0.25, 0.75)
            if (between := self.editor.mended(risky.positions + share * (safe.positions - risky.positions))) is None:
                break
            yield between
            ends[self.trials[-1].too_safe] = self.trials[-1]
        # They close in on a jump, where the planner changes its mind: there is nothing more to find between them.
        self.fresh = [trial for trial in self.fresh if trial not in self.trials[begun:]]
