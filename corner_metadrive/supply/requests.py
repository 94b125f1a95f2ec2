"""Which scenario comes next: a fresh draw from a library, or one of a frozen set."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np

from corner_metadrive.designed.notices import notices_of
from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.library.levels import leading_to, notices_for_one
from corner_metadrive.library.library import Library
from corner_metadrive.notices import Notice
from corner_metadrive.request import Request, measure_of
from corner_metadrive.scene import BY_DEMAND, DEFAULT_RISK, History, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.resizing import suits
from corner_metadrive.supply.asks import SCALES, Ask, Scale, Values
from corner_metadrive.supply.deck import Deck
from corner_metadrive.supply.sources import load_frozen, load_histories

DEFAULT_P = 0.9
DRAWS = 2**31
RESET_OPTIONS = ("history", *SCALES, "draw", "scenario")
FROZEN_P = (
    "Frozen scenarios have their request already. Leave out `p`, `rarity` and `demand`, or `suite` and `scenarios`."
)


class Requests:
    """The requests of an env, one for each reset, and the scenarios that they give.

    One of `p`, `rarity` and `demand` is given, as `Ask` describes; by default, p=0.9. `scenarios` or `suite` replace
    the library: each plays once per shuffled pass. Histories are drawn that suit `ego`.
    """

    def __init__(
        self,
        p: Values | EllipsisType = ...,
        data: str | Path | Library | None = None,
        split: str = "dev",
        risk: str = DEFAULT_RISK,
        encounter: str | None = None,
        scenarios: Sequence[Scenario] | None = None,
        suite: str | Path | None = None,
        rarity: Values = None,
        demand: Values = None,
        ego: Vehicle | Mapping[str, Any] | None = None,
    ) -> None:
        ask = Ask.among({"rarity": rarity, "demand": demand} | ({} if p is ... else {"p": p}))
        measure_of([ask.by if ask else "p"], risk, encounter)
        if sum(source is not None for source in (data, scenarios, suite)) > 1:
            raise InputError("Give only one of `data`, `scenarios` and `suite`.")
        self.notices: list[Notice] = []  # what a user should know of the traffic
        if suite is not None:
            scenarios, self.notices = load_frozen(suite)
        self.frozen = None if scenarios is None else [_checked_scenario(scenario) for scenario in scenarios]
        self.risk, self.encounter, self.split, self.ego = risk, encounter, split, Vehicle.of(ego)
        self._deck = Deck(len(self.frozen or ()))
        if self.frozen is None:
            # Finding the histories that can give an encounter by `p` takes seconds, so that waits until it is asked.
            self.library = load_histories(data, split, risk, None if ask and ask.by != "p" else encounter)[0]
            self.notices = self.library.notices
        self.ask = ask or Ask("p", DEFAULT_P)
        if ask or self.frozen is None:
            self.checked(self.ask)

    @cached_property
    def histories(self) -> list[History]:
        """Those that requests by `p` draw from."""
        eligible = load_histories(self.library, self.split, self.risk, self.encounter)[1]
        return [history for history in eligible if suits(history, self.ego)]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Requests":
        """The library, its histories and frozen scenarios never change, so copies share them."""
        twin = memo[id(self)] = copy.copy(self)
        twin.ask, twin._deck = copy.deepcopy((self.ask, self._deck), memo)
        return twin

    def checked(self, ask: Ask) -> Ask:
        """A new request for later resets, or a refusal."""
        if self.frozen is not None:
            raise InputError(FROZEN_P)
        measure_of([ask.by], self.risk, self.encounter)
        if ask.by in BY_DEMAND:
            self.library.require_levels()
        elif not self.histories:
            raise self._nothing_fits()
        return ask

    def restart(self, seed: int) -> None:
        """Begin a new pass over frozen scenarios, so that what follows depends only on the seed and its generator."""
        self._deck = Deck(len(self.frozen or ()), seed)

    def choose(self, rng: np.random.Generator, ask: Ask, options: Mapping[str, Any] | None) -> Request | Scenario:
        """Settle one reset. `options` pin its history, request and draw, or give the scenario itself."""
        options = options or {}
        for name in options:
            check_choice("reset option", name, RESET_OPTIONS)
        if "scenario" in options:
            if len(options) > 1:
                raise InputError("The reset option 'scenario' settles the history, request and draw. Give it alone.")
            return _checked_scenario(options["scenario"])
        if self.frozen is not None:
            if options or not self.frozen:
                raise InputError("An env that was given scenarios or a suite plays those, or the option 'scenario'.")
            return self.frozen[self._deck.deal(rng)]
        ask = self.checked(pinned) if (pinned := Ask.among(options)) else ask
        history = options.get("history")
        if "history" not in options and ask.by == "p":
            history = self.histories[rng.integers(len(self.histories))]
        draw, value = options["draw"] if "draw" in options else int(rng.integers(DRAWS)), ask.pick(rng)
        if "history" not in options and ask.by != "p" and value is not None:
            history = self._leading_to(self.library.levels.of(ask.by, value), rng)
        history = history if isinstance(history, History) else self.library.history(history)  # type: ignore[arg-type]
        if value is None:
            return Request(history, risk=self.risk)
        return Request(history, ask.by, value, draw, self.risk, self.encounter)

    def _leading_to(self, level: float, rng: np.random.Generator) -> History:
        moments = self.library.levels.moments
        for history in leading_to(moments, level, self.split, self.encounter, rng, self.ego, shuffled=True):
            return history
        raise self._nothing_fits()

    def _nothing_fits(self) -> InputError:
        return InputError(
            f"The {self.split} pool of {self.library.source.name} has no history that can give such a request"
            f"{f' to a {self.ego.kind} of this size' * bool(self.ego.kind)}. "
            "Ask for another, or fit more recordings."
        )

    def fulfil(self, choices: Sequence[Request | Scenario]) -> list[Scenario]:
        """The scenarios of these choices. Those that need the generator go through it as one batch."""
        requests = [choice for choice in choices if isinstance(choice, Request)]
        if not requests:
            return list(choices)  # type: ignore[arg-type]
        for by in {request.by for request in requests}:
            highest = max(request.value for request in requests if request.by == by)
            if by in BY_DEMAND:
                doubts = notices_for_one(self.library.levels, by, highest, self.split, self.encounter)
            else:
                doubts = self.library.tail_notices([highest], self.risk)
            for notice in doubts:
                warnings.warn(notice, stacklevel=1)
        made = iter(self.library.fulfil(requests, self.ego))
        return [choice if isinstance(choice, Scenario) else next(made) for choice in choices]

    def info(self, episodes: Episodes, episode: int) -> dict[str, Any]:
        """What a reset reports. The future is not in it."""
        scenario = episodes.scenarios[episode]
        return {
            "history": episodes.history(episode),
            "vehicle": episodes.vehicle(episode),
            "p": scenario.p,
            "draw": scenario.draw,
            "episode_id": scenario.episode_id,
            "notices": " ".join(dict.fromkeys([*self.notices, *notices_of([scenario])])),
        }


class SettableRequest:
    """Gives an env its `p`, `rarity` and `demand`. Setting one replaces the request, on whichever scale it was."""

    requests: Requests
    p, rarity, demand = Scale(), Scale(), Scale()

    @property
    def ask(self) -> Ask:
        return self.requests.ask

    @ask.setter
    def ask(self, ask: Ask) -> None:
        self.requests.ask = ask


def _checked_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise InputError(f"Expected a Scenario, such as `library.generate` gives, not a {type(scenario).__name__}.")
    return scenario
