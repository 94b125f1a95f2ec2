"""Which scenario comes next: a fresh draw from a library, or one of a frozen set."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corner_metadrive.distribution import check_percentile
from corner_metadrive.episode.outcome import episode_id
from corner_metadrive.errors import InputError
from corner_metadrive.library.requests import Asked, check_kind, count
from corner_metadrive.scene import History, Scenario
from corner_metadrive.storage import read_manifest

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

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
    """A supply of scenarios. The library opens when it is first needed.

    `p` is a number, a list to draw from, a function (of nothing, or of a random generator), or None for the recorded
    future; it is 0.9 if left out. `scenarios` or `suite` replace the library: each plays once per shuffled pass.
    """

    def __init__(
        self,
        p: Percentiles | EllipsisType = ...,
        data: "str | Path | Library | None" = None,
        split: str = "dev",
        risk: str = "pet",
        encounter: str | None = None,
        scenarios: Sequence[Scenario] | None = None,
        suite: str | Path | None = None,
    ) -> None:
        check_kind(risk, encounter)
        if split not in ("dev", "test"):
            raise InputError(f"split must be 'dev' or 'test', not {split!r}.")
        if sum(source is not None for source in (data, scenarios, suite)) > 1:
            raise InputError("Give only one of `data`, `scenarios` and `suite`.")
        self.notices: list[str] = []  # what a user should know of the traffic, once it has been opened
        if suite is not None:
            scenarios, self.notices = _open_suite(Path(suite).expanduser())
        self.frozen = None if scenarios is None else [_checked_scenario(scenario) for scenario in scenarios]
        if self.frozen == []:
            raise InputError("There are no scenarios to play. Give at least one.")
        self.data, self.split, self.risk, self.encounter = data, split, risk, encounter
        self.p: Percentiles = DEFAULT_P if p is ... else self.checked(p)
        self._deck: list[int] = []

    @cached_property
    def library(self) -> "Library":
        from corner_metadrive.library.library import Library

        library = Library.open(self.data)
        self.notices = library.notices
        return library

    @cached_property
    def histories(self) -> list[History]:
        return self.library.sample(None, self.split, risk=self.risk, encounter=self.encounter)

    def checked(self, p: Any) -> Percentiles:
        """A new value for `p`, or a refusal."""
        if self.frozen is not None:
            raise InputError(FROZEN_P)
        if isinstance(p, list | tuple | np.ndarray) and np.ndim(p) == 1 and len(p):
            return tuple(_one_percentile(each) for each in p)
        return p if callable(p) else _one_percentile(p)

    def restart(self) -> None:
        """Begin a new pass over frozen scenarios, so that what follows depends only on the random generator."""
        self._deck = []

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
            if options:
                raise InputError("An env on frozen scenarios takes only the reset option 'scenario'.")
            self._deck = self._deck or rng.permutation(len(self.frozen)).tolist()
            return self.frozen[self._deck.pop()]
        history = options["history"] if "history" in options else self.histories[rng.integers(len(self.histories))]
        draw = count(options["draw"], "A draw", 0) if "draw" in options else int(rng.integers(DRAWS))
        p = _pick(self.checked(options["p"]) if "p" in options else p, rng)
        return Request(history if isinstance(history, History) else self.library.history(history), p, draw)

    def fulfil(self, choices: Sequence[Request | Scenario]) -> list[Scenario]:
        """The scenarios of these choices. Those that need the generator go through it as one batch."""
        wanted = [choice for choice in choices if isinstance(choice, Request) and choice.p is not None]
        made = iter(self._generate(wanted) if wanted else [])
        return [
            choice if isinstance(choice, Scenario)
            else self.library.recorded(choice.history, self.risk) if choice.p is None
            else next(made)
            for choice in choices
        ]  # fmt: skip

    def _generate(self, requests: list[Request]) -> list[Scenario]:
        if notice := self.library.tail_notice(max(request.p or 0.0 for request in requests)):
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


def _open_suite(folder: Path) -> tuple[list[Scenario], list[str]]:
    from corner_metadrive.library.scenario_store import FORMATS, stored_scenarios  # polars is slow to import

    scenarios = stored_scenarios(folder)
    kind = next(kind for kind in FORMATS if (folder / f"{kind}.json").is_file())
    return scenarios, read_manifest(folder, kind, FORMATS[kind], verify=False).get("notices", [])


def _checked_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise InputError(f"Expected a Scenario, such as `library.generate` gives, not a {type(scenario).__name__}.")
    return scenario


def _one_percentile(p: object) -> float | None:
    return None if p is None else check_percentile(p)


def _pick(p: Percentiles, rng: np.random.Generator) -> float | None:
    if isinstance(p, Sequence):
        return p[rng.integers(len(p))]
    if not callable(p):
        return p
    parameters = inspect.signature(p).parameters.values()
    takes_rng = any(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    return _one_percentile(p(rng) if takes_rng else p())
