"""The one error that users are meant to read, the checks that most often raise it, and making text safe to show."""

import difflib
import re
import sys
from collections.abc import Collection, Iterable
from numbers import Integral, Real

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class InputError(ValueError):
    """Bad input. The message names the cause and says what to do; the command line prints it and exits with 2."""


def check_count(name: str, value: object, least: int = 1, most: float = sys.maxsize) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least} " + (f"to {most:,}" if most < sys.maxsize else "up")
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, least: float, most: float, unit: str = "") -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not least <= value <= most:  # type: ignore[operator]
        raise InputError(f"{name} must be a number from {least:g} to {f'{most:g} {unit}'.strip()}, not {value!r:.40}.")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"Unknown {name} {value!r}. Choose one of {', '.join(map(str, choices))}.")


def check_names(given: Iterable[str], known: list[str], problem: str) -> None:
    """Refuse a misspelt key, as in "`problem` 'name'. Did you mean ...?"."""
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(str(name).lower(), known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
            raise InputError(f"{problem} {name!r}. {advice}")


def printable(text: str) -> str:
    """A planner's error may hold terminal codes, which XML forbids and a terminal would obey."""
    return UNPRINTABLE.sub("\ufffd", text)
