"""Which scenario comes next: a fresh draw from a library, or one of a frozen set."""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from corner_metadrive.distribution import check_percentile
from corner_metadrive.episode.deck import Deck
from corner_metadrive.episode.outcome import episode_id
from corner_metadrive.episode.sources import child_safe_torch, open_pool, open_suite
from corner_metadrive.errors import InputError
from corner_metadrive.library.library import Library
from corner_metadrive.library.requests import Asked, check_kind, count
from corner_metadrive.scene import History, Scenario

Percentiles = float | Sequence[float | None] | Callable[..., float | None] | None
DEFAULT_P = 0.9
DRAWS = 2**31
OPTIONS = ("history", "p", "draw", "scenario")
FROZEN_P = "Frozen scenarios have their p already. Leave out `p`, or `suite` and `scenarios`."


class Request(NamedTuple):
    history: History
    p: float | None
    draw: int


class Requests:
    """A supply of scenarios.

    `p` is a number, a list to draw from, a function (of nothing, or of a random generator), or None for the recorded
    future; it is 0.9 if left out. `scenarios` or `suite` replace the library: each plays once per shuffled pass.
    """

    def __init__(
        self,
        p: Percentiles | EllipsisType = ...,
        data: str | Path | Library | None = None,
        split: str = "dev",
        risk: str = "pet",
        encounter: str | None = None,
        scenarios: Sequence[Scenario] | None = None,
        suite: str | Path | None = None,
    ) -> None:
        check_kind(risk, encounter)
        if sum(source is not None for source in (data, scenarios, suite)) > 1:
            raise InputError("Give only one of `data`, `scenarios` and `suite`.")
        self.notices: list[str] = []  # what a user should know of the traffic
        if suite is not None:
            scenarios, self.notices = open_suite(Path(suite).expanduser())
        self.frozen = None if scenarios is None else [_checked_scenario(scenario) for scenario in scenarios]
        self.p: Percentiles = DEFAULT_P if p is ... else self.checked(p)
        self.risk, self.encounter = risk, encounter
        self._deck = Deck(len(self.frozen or ()))
        if self.frozen is None:
            self.library, self.histories = open_pool(data, split, risk, encounter)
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
        if unknown := options.keys() - OPTIONS:
            raise InputError(f"Unknown reset option {min(map(repr, unknown))}. Choose from {', '.join(OPTIONS)}.")
        if "scenario" in options:
            if len(options) > 1:
                raise InputError("The reset option 'scenario' settles the history, p and draw. Give it alone.")
            return _checked_scenario(options["scenario"])
        if self.frozen is not None:
            if options or not self.frozen:
                raise InputError("An env that was given scenarios or a suite plays those, or the option 'scenario'.")
            return self.frozen[self._deck.deal(rng)]
        history = options["history"] if "history" in options else self.histories[rng.integers(len(self.histories))]
        draw = count(options["draw"], "A draw", 0) if "draw" in options else int(rng.integers(DRAWS))
        p = _pick(self.checked(options["p"]) if "p" in options else p, rng)
        return Request(history if isinstance(history, History) else self.library.history(history), p, draw)

    def fulfil(self, choices: Sequence[Request | Scenario]) -> list[Scenario]:
        """The scenarios of these choices. Those that need the generator go through it as one batch."""
        requests = [choice for choice in choices if isinstance(choice, Request)]
        made = iter(self._make(requests) if requests else [])
        return [choice if isinstance(choice, Scenario) else next(made) for choice in choices]

    def _make(self, requests: list[Request]) -> list[Scenario]:
        with child_safe_torch():
            wanted = [request for request in requests if request.p is not None]
            generated = iter(self._generate(wanted) if wanted else [])
            return [next(generated) if p else self.library.recorded(history, self.risk) for history, p, _ in requests]

    def _generate(self, requests: list[Request]) -> list[Scenario]:
        if notice := self.library.tail_notice(max(request.p or 0.0 for request in requests), self.risk):
            warnings.warn(notice, stacklevel=1)
        references = self.library.references([request.history for request in requests], self.risk)
        batch = [
            spelled_out
            for (history, p, draw), reference in zip(requests, references, strict=True)
            for spelled_out in Asked.of(p, [draw], self.risk, self.encounter).requests(history, reference)
        ]
        return self.library.models.generator(batch)

    def info(self, scenario: Scenario) -> dict[str, Any]:
        """What a reset reports. The future is not in it."""
        return {
            "history": scenario.history,
            "p": scenario.p,
            "draw": scenario.draw,
            "episode_id": episode_id(scenario),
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
