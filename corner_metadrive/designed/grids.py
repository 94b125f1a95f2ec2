"""From a family's parameters, as lists and ranges, to a scenario for each of their combinations."""

import inspect
import json
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from corner_metadrive.designed.actors import ONSET
from corner_metadrive.designed.families import CHOICES, FAMILIES, LANE_WIDTH, RANGES, Impossible
from corner_metadrive.errors import InputError, check_choice, check_names, check_number
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, DURATIONS, HISTORY_STATES, HISTORY_STRIDE, Floats, History, Road, Scenario

MOST_SCENARIOS = 10_000  # of one call or one suite: they are held in memory, at up to 70 kB each
PAST_TIMES = (np.arange(HISTORY_STATES) + 1.0 - HISTORY_STATES) * HISTORY_STRIDE * DT
PASSING = 0.2  # m by which two scripted vehicles must miss each other
RANGE_KEYS, STEPS = ("from", "to", "step"), (0.001, 1000.0)


def design(family: str, **parameters: Any) -> list[Scenario]:
    """A scenario for each combination of the parameters. Each is a value, a list, or {"from": , "to": , "step": }.

    Combinations that cannot happen are left out, with a warning.
    """
    scenarios, left_out = Grid.of(family, parameters).scenarios()
    if left_out:
        warnings.warn(left_out, stacklevel=2)
    return scenarios


@dataclass(frozen=True)
class Grid:
    family: str
    values: dict[str, list[Any]]  # of every parameter, in the family's order

    @classmethod
    def of(cls, family: str, given: Mapping[str, Any]) -> Self:
        check_choice("family", family, FAMILIES)
        defaults = _defaults(family)
        check_names(given, list(defaults), f"{family} has no parameter")
        if missing := [name for name, value in defaults.items() if value is None and name not in given]:
            raise InputError(f"{family} needs {' and '.join(missing)}.")
        grid = cls(family, {name: _values(name, given.get(name, value)) for name, value in defaults.items()})
        check_combinations(grid.size)
        return grid

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def scenarios(self) -> tuple[list[Scenario], str]:
        """Those that can happen, and what was left out, in words."""
        scenarios, reasons = [], Counter[str]()
        for values in product(*self.values.values()):
            try:
                scenarios.append(_scenario(self.family, dict(zip(self.values, values, strict=True))))
            except Impossible as reason:
                reasons[str(reason)] += 1
        why = ", or ".join(reasons)
        if not scenarios:
            raise InputError(f"No such {self.family} can happen: {why}.")
        left_out = f"{reasons.total():,} of {self.size:,} combinations of {self.family} are left out, since {why}."
        return scenarios, left_out * bool(reasons)


def check_combinations(count: float) -> None:
    if count > MOST_SCENARIOS:
        raise InputError(
            f"That is {count:,.0f} designed scenarios, and the limit is {MOST_SCENARIOS:,}. Give fewer values."
        )


def _defaults(family: str) -> dict[str, Any]:
    """None for a parameter that must be given."""
    parameters = inspect.signature(FAMILIES[family]).parameters
    return {name: None if each.default is each.empty else each.default for name, each in parameters.items()}


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        given = _range(name, given)
    given = given.tolist() if isinstance(given, np.ndarray) else given
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"{name} has no value. Give one, a list or a range.")
    return list(dict.fromkeys(_checked(name, value) for value in values))


def _checked(name: str, value: Any) -> Any:
    if name in RANGES:
        return round(check_number(name, value, *RANGES[name]), 6) + 0.0  # no -0
    check_choice(name, value, CHOICES[name])
    return CHOICES[name][CHOICES[name].index(value)]


def _range(name: str, given: Mapping[str, Any]) -> Floats:
    if set(given) != set(RANGE_KEYS) or name in ("side", "other"):
        raise InputError(f"A range is of numbers, and has from, to and step; that of {name} is {dict(given)}.")
    first, last = _checked(name, given["from"]), _checked(name, given["to"])
    step = check_number(f"The step of {name}", given["step"], *STEPS)
    if last < first:
        raise InputError(f"The range of {name} must ascend, and it goes from {first:g} to {last:g}.")
    check_combinations((last - first) / step)
    return first + step * np.arange(math.floor((last - first) / step + 1e-9) + 1.0)


def _scenario(family: str, parameters: dict[str, Any]) -> Scenario:
    stage = FAMILIES[family](**parameters)
    actors, seconds = [stage.ego, *stage.others], min(math.ceil(stage.seconds), DURATIONS[1])
    times: Floats = np.concatenate([PAST_TIMES, np.arange(1, round(seconds / DT) + 1) * DT])
    tracks = np.array([actor.at(times) for actor in actors]) + np.array([stage.ego.speed * ONSET, 0.0])
    sizes, future = np.array([actor.size for actor in actors]), tracks[:, HISTORY_STATES - 1 :]
    if family == "cut_out" and (np.abs(future[1] - future[2]) < sizes[1:].mean(axis=0) + PASSING).all(axis=1).any():
        raise Impossible("the leader would hit what it uncovers, with that gap and sideways")
    defaults = _defaults(family)
    named = (f"{name}={_short(value)}" for name, value in parameters.items() if value != defaults[name])
    name = " ".join([family, *named])
    velocities = np.array([[[actor.speed, 0.0]] * HISTORY_STATES for actor in actors])
    road = Road(np.arange(stage.lanes + 1.0) * LANE_WIDTH)
    history = History(tracks[:, :HISTORY_STATES], velocities, sizes, road, cluster=name)
    value = min_pet(future, sizes).value
    return Scenario(history, future, None, value, name=name, family=family, parameters=json.dumps(parameters))


def _short(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.9g}"
