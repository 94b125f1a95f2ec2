"""Which scenario comes next: a fresh draw from a library, or one of a frozen set."""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np

from corner_metadrive.distribution import check_percentile
from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.library.library import Library
from corner_metadrive.notices import Notice
from corner_metadrive.request import Request
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import DEFAULT_RISK, History, Scenario
from corner_metadrive.supply.deck import Deck
from corner_metadrive.supply.sources import child_safe_torch, load_frozen, load_histories

Percentiles = float | Sequence[float | None] | Callable[..., float | None] | None
DEFAULT_P = 0.9
DRAWS = 2**31
RESET_OPTIONS = ("history", "p", "draw", "scenario")
FROZEN_P = "Frozen scenarios have their p already. Leave out `p`, or `suite` and `scenarios`."


class Requests:
    """The requests of an env, one for each reset, and the scenarios that they give.

    `p` is a number, a list to draw from, a function (of nothing, or of a random generator), or None for the recorded
    future; it is 0.9 if left out. `scenarios` or `suite` replace the library: each plays once per shuffled pass.
    """

    def __init__(
        self,
        p: Percentiles | EllipsisType = ...,
        data: str | Path | Library | None = None,
        split: str = "dev",
        risk: str = DEFAULT_RISK,
        encounter: str | None = None,
        scenarios: Sequence[Scenario] | None = None,
        suite: str | Path | None = None,
    ) -> None:
        risk_named(risk).check_encounter(encounter)
        if sum(source is not None for source in (data, scenarios, suite)) > 1:
            raise InputError("Give only one of `data`, `scenarios` and `suite`.")
        self.notices: list[Notice] = []  # what a user should know of the traffic
        if suite is not None:
            scenarios, self.notices = load_frozen(suite)
        self.frozen = None if scenarios is None else [_checked_scenario(scenario) for scenario in scenarios]
        self.p: Percentiles = DEFAULT_P if p is ... else self.checked(p)
        self.risk, self.encounter = risk, encounter
        self._deck = Deck(len(self.frozen or ()))
        if self.frozen is None:
            self.library, self.histories = load_histories(data, split, risk, encounter)
            self.notices = self.library.notices

    def __deepcopy__(self, memo: dict[int, Any]) -> "Requests":
        """The library, its histories and frozen scenarios never change, so copies share them."""
        twin = memo[id(self)] = copy.copy(self)
        twin.p, twin._deck = copy.deepcopy((self.p, self._deck), memo)
        return twin

    def checked(self, p: Any) -> Percentiles:
        """A new value for `p`, or a refusal."""
        if self.frozen is not None:
            raise InputError(FROZEN_P)
        if isinstance(p, list | tuple | np.ndarray) and np.ndim(p) == 1 and len(p):
            return tuple(_one_percentile(each) for each in p)
        return p if callable(p) else _one_percentile(p)

    def restart(self, seed: int) -> None:
        """Begin a new pass over frozen scenarios, so that what follows depends only on the seed and its generator."""
        self._deck = Deck(len(self.frozen or ()), seed)

    def choose(self, rng: np.random.Generator, p: Percentiles, options: Mapping[str, Any] | None) -> Request | Scenario:
        """Settle one reset. `options` pin its history, p and draw, or give the scenario itself."""
        options = options or {}
        for name in options:
            check_choice("reset option", name, RESET_OPTIONS)
        if "scenario" in options:
            if len(options) > 1:
                raise InputError("The reset option 'scenario' settles the history, p and draw. Give it alone.")
            return _checked_scenario(options["scenario"])
        if self.frozen is not None:
            if options or not self.frozen:
                raise InputError("An env that was given scenarios or a suite plays those, or the option 'scenario'.")
            return self.frozen[self._deck.deal(rng)]
        history = options["history"] if "history" in options else self.histories[rng.integers(len(self.histories))]
        draw = options["draw"] if "draw" in options else int(rng.integers(DRAWS))
        p = _pick(self.checked(options["p"]) if "p" in options else p, rng)
        history = history if isinstance(history, History) else self.library.history(history)
        return Request(history, "p", p, draw, self.risk, self.encounter) if p else Request(history, risk=self.risk)

    def fulfil(self, choices: Sequence[Request | Scenario]) -> list[Scenario]:
        """The scenarios of these choices. Those that need the generator go through it as one batch."""
        requests = [choice for choice in choices if isinstance(choice, Request)]
        if not requests:
            return list(choices)  # type: ignore[arg-type]
        for notice in self.library.tail_notices([max(request.value for request in requests)], self.risk):
            warnings.warn(notice, stacklevel=1)
        with child_safe_torch():
            made = iter(self.library.fulfil(requests))
        return [choice if isinstance(choice, Scenario) else next(made) for choice in choices]

    def info(self, scenario: Scenario) -> dict[str, Any]:
        """What a reset reports. The future is not in it."""
        return {
            "history": scenario.history,
            "p": scenario.p,
            "draw": scenario.draw,
            "episode_id": scenario.episode_id,
            "notices": " ".join(self.notices),
        }


class SettableRequest:
    """Gives an env its `p`."""

    requests: Requests

    @property
    def p(self) -> Percentiles:
        """The request of later resets."""
        return self.requests.p

    @p.setter
    def p(self, p: Percentiles) -> None:
        self.requests.p = self.requests.checked(p)


def _checked_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise InputError(f"Expected a Scenario, such as `library.generate` gives, not a {type(scenario).__name__}.")
    return scenario


def _one_percentile(p: object) -> float | None:
    return None if p is None else check_percentile(p)


def _pick(p: Percentiles, rng: np.random.Generator) -> float | None:
    if isinstance(p, Sequence):
        return p[int(rng.integers(len(p)))]
    if not callable(p):
        return p
    parameters = inspect.signature(p).parameters.values()
    takes_rng = any(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    return _one_percentile(p(rng) if takes_rng else p())
