"""What a caller asked for, checked, and spelled out for each history."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from corner_metadrive.distribution import Distribution, check_percentile
from corner_metadrive.errors import InputError
from corner_metadrive.generator.settings import Request
from corner_metadrive.risk.encounter import check_encounter
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import History


def count(value: object, name: str, least: int, most: int = sys.maxsize) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least} " + (f"to {most:,}" if most < sys.maxsize else "up")
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def checked_histories(histories: Iterable[History]) -> list[History]:
    if not isinstance(histories, Iterable):
        raise InputError("Expected a list of histories, such as library.sample(8) or [history].")
    histories = list(histories)
    if strays := [history for history in histories if not isinstance(history, History)]:
        raise InputError(f"Expected a History, such as library.history(17) or clip.history, not {strays[0]!r:.60}.")
    return histories


def check_kind(risk: str, encounter: str | None) -> None:
    check_encounter(encounter)
    if risk_named(risk).lanes_held and encounter:
        raise InputError("Encounters are kinds of PET, and TTC requests are always car following. Leave one out.")


@dataclass(frozen=True)
class Asked:
    numbers: list[float]  # percentiles, or with `physical` values in seconds
    draws: list[int]
    risk: str
    encounter: str | None
    physical: bool

    @classmethod
    def of(cls, p: Any, draws: Any, risk: str, encounter: str | None, **values: Any) -> "Asked":
        given = {name: numbers for name, numbers in {"p": p, **values}.items() if numbers is not None}
        if len(given) != 1:
            raise InputError("Give one of p=0.9, pet=0.5 and ttc=3. The recorded future is library.recorded(history).")
        ((name, numbers),) = given.items()
        numbers = list(numbers) if isinstance(numbers, Iterable) and not isinstance(numbers, str) else [numbers]
        if name != "p" and risk not in ("pet", name):
            raise InputError(f"{name}= asks for a value of {name}, and risk is {risk!r}. Leave one out.")
        risk = risk if name == "p" else name
        check_kind(risk, encounter)
        checked = [check_percentile(number) if name == "p" else _check_value(number, risk) for number in numbers]
        which = draws if isinstance(draws, Iterable) else range(count(draws, "The number of draws", 1))
        return cls(checked, [count(draw, "A draw", 0) for draw in which], risk, encounter, name != "p")

    def requests(self, history: History, reference: Distribution) -> Iterator[Request]:
        for number in self.numbers:
            p = reference.nearest_percentile(number, None) if self.physical else number
            target = number if self.physical else reference.target(number)
            for draw in self.draws:
                yield Request(history, reference, p, target, draw, self.risk, self.encounter, self.physical)


def _check_value(value: object, risk: str) -> float:
    cap = risk_named(risk).cap
    if not isinstance(value, Real) or not 0 <= float(value) <= cap:
        raise InputError(f"{risk} must be a number of seconds from 0 to {cap:g}, not {value!r}.")
    return float(value)
