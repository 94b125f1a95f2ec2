"""How a planner's failures rise with demand, and up to which demand it copes."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from corner_metadrive.errors import InputError
from corner_metadrive.exposure import Exposure, two_digits
from corner_metadrive.stats import skewed_bounds, variance_of_total
from corner_metadrive.text_table import text_table

TOLERANCE = 0.05  # a planner copes with a demand at which it fails in at most this share of the episodes


def check_tolerance(tolerance: object) -> float:
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise InputError(f"tolerance must be a share between 0 and 1, such as 0.05, not {tolerance!r}.")
    return float(tolerance)


@dataclass(frozen=True)
class Coping:
    """`curve` has a row for each band of demand: its mean `demand`, its `episodes`, and the share that `failed`.

    The interval runs from the last band that is shown to be within the tolerance to the first that is shown not to be.
    """

    curve: pl.DataFrame
    up_to: float  # m/s². Where the curve never passes the tolerance, this is `low`.
    low: float
    high: float  # infinite, if no band is shown to be beyond the tolerance
    crosses: bool
    failure: str
    tolerance: float
    exposure: Exposure | None
    encounter: str | None = None  # the only kind that was tried

    @classmethod
    def of(
        cls,
        episodes: pl.DataFrame,
        failure: str,
        tolerance: float,
        exposure: Exposure | None,
        encounter: str | None = None,
    ) -> Self:
        """`episodes` has the columns band, demand, failed, weight and cluster."""
        curve = pl.DataFrame(map(_band, episodes.partition_by("band"))).sort("demand")
        high = curve.filter(pl.col("low") > tolerance)["most"].to_numpy().min(initial=math.inf)
        low = curve.filter(pl.col("high") <= tolerance, pl.col("most") < high)["least"].to_numpy().max(initial=0.0)
        crossing = _crossing(curve, tolerance)
        up_to = low if crossing is None else min(max(crossing, low), high)
        exposure = exposure if exposure and exposure.is_telling else None
        found = float(up_to), float(low), float(high), crossing is not None
        return cls(curve.drop("least", "most"), *found, failure, tolerance, exposure, encounter)

    @property
    def rarity(self) -> float | None:
        """One moment in so many asks for more than it copes with. It stops where the data does."""
        return None if self.exposure is None else self.exposure.rarity(self.up_to)

    @property
    def answer(self) -> str:
        if not self.up_to:
            return "fails too often even at the lowest demand" if self.crosses else "was driven too little to tell"
        span = f"{self.low:.1f} to {self.high:.1f}" if self.high < math.inf else f"{self.low:.1f} or more"
        amount = f"{self.up_to:.1f} m/s² ({span})" if self.crosses else f"at least {self.up_to:.1f} m/s²"
        copes = f"copes with {self.encounter} up to {amount}" if self.encounter else f"copes up to {amount}"
        if self.exposure is None:
            return copes
        is_bound, kinds = not self.exposure.supports(self.up_to), ", by any kind of threat," * bool(self.encounter)
        moments = two_digits(self.exposure.rarity(self.up_to), is_bound)
        return f"{copes}; this traffic asks for more{kinds} {'at most ' * is_bound}once in {moments} moments"

    def __str__(self) -> str:
        rows = (
            [
                f"{band['demand']:.2f}", self.exposure.describe(band["demand"]) if self.exposure else "-",
                str(band["episodes"]), f"{100 * band['failed']:.1f}",
                f"{100 * band['low']:.1f} to {100 * band['high']:.1f}",
            ]
            for band in self.curve.iter_rows(named=True)
        )  # fmt: skip
        table = text_table(["Demand m/s²", "Rarity", "Episodes", "Failed %", "Interval %"], rows)
        return f"{table}\nTo cope is to fail ({self.failure}) in at most {100 * self.tolerance:g} % of the episodes."


def _band(episodes: pl.DataFrame) -> dict[str, float]:
    demands, failed, weights = (episodes[name].to_numpy() for name in ("demand", "failed", "weight"))
    weights, clusters = weights / weights.sum(), np.unique(episodes["cluster"], return_inverse=True)[1]
    share = float(np.average(failed, weights=weights))
    variance = variance_of_total(np.bincount(clusters, weights * (failed - share)).astype(float))
    low, high = skewed_bounds(share, variance, clusters.max() + 1, 1 / (weights**2).sum())
    found = {"demand": float(weights @ demands), "episodes": len(episodes), "failed": share, "low": low, "high": high}
    return found | {"least": demands.min(), "most": demands.max()}


def _crossing(curve: pl.DataFrame, tolerance: float) -> float | None:
    """Where the nearest curve that never falls passes the tolerance: 0 if it starts beyond it."""
    rising = isotonic_regression(curve["failed"].to_numpy(), weights=curve["episodes"].to_numpy()).x
    beyond = int(np.searchsorted(rising, tolerance, side="right"))
    if beyond in (0, len(rising)):
        return None if beyond else 0.0
    return float(np.interp(tolerance, rising[beyond - 1 : beyond + 1], curve["demand"][beyond - 1 : beyond + 1]))
