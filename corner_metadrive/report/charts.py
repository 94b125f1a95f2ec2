"""Charts as numbers that the page's template turns into SVG. Importing matplotlib alone takes longer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.scene import Floats

PERCENTILES = (0.5, 0.9, 0.1, 0.99, 0.01, 0.999, 0.001, 0.9999, 0.0001, 0.99999, 0.999999, 0.7, 0.3)
SHARES = (0, 1, 5, 10, 25, 50, 100)  # %
CLOSEST_TICKS = 0.1  # of an axis


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    candidates: Sequence[float]  # for its ticks
    scale: Callable[[Any], Any] = np.asarray

    @classmethod
    def linear(cls, label: str, top: float) -> "Axis":
        ticks = round_numbers(top)
        return cls(label, 0.0, ticks[-1], ticks)

    @classmethod
    def of_shares(cls, label: str, top: float) -> "Axis":
        """By the square root, so that 1 % shows beside 50 %."""
        return cls(label, 0.0, next(share for share in SHARES[1:] if share >= top - 1e-9), SHARES, np.sqrt)

    @classmethod
    def of_percentiles(cls, label: str, values: Sequence[float]) -> "Axis":
        """By the logarithm of the odds, so that 0.999 is as far from 0.99 as that is from 0.9."""
        low, high = np.clip([min(*values, 0.1), max(*values, 0.9)], min(PERCENTILES), max(PERCENTILES))
        return cls(label, low, high, PERCENTILES, lambda p: np.log(p / (1 - p)))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Their places and labels, without those that would touch an earlier one."""
        ticks: list[tuple[float, str]] = []
        for value in (value for value in self.candidates if self.low <= value <= self.high):
            place = float(self.places(value))
            if all(abs(place - other) >= 100 * CLOSEST_TICKS for other, _ in ticks):
                ticks.append((place, f"{value:g}"))
        return ticks

    def places(self, values: ArrayLike) -> Floats:
        """From 0 to 100. What lies beyond an end is drawn at that end."""
        low, high = self.scale(np.array([self.low, self.high]))
        return np.round(100 * (self.scale(np.clip(values, self.low, self.high)) - low) / (high - low), 2)


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None  # low, high
    dashed: bool = False
    dots: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    across: Axis
    up: Axis
    series: Sequence[Series]

    def points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        """A curve in a square of 100, without the points inside its level stretches."""
        heights = 100 - self.up.places(ys)
        turns = (np.diff(heights, prepend=np.nan) != 0) | (np.diff(heights, append=np.nan) != 0)
        return " ".join(f"{x:g},{y:.2f}" for x, y in np.column_stack([self.across.places(xs), heights])[turns])


def highest(series: Sequence[Series]) -> float:
    return max(max([*each.y, *(each.band[1] if each.band else ())]) for each in series)


def round_numbers(top: float) -> list[float]:
    """From 0 to `top` or just beyond."""
    top = top if top > 1e-9 else 1.0
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= top * (1 - 1e-9))
    return [round(step * count, 12) for count in range(math.ceil(top / step - 1e-9) + 1)]
