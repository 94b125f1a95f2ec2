"""How a planner's failures rise with demand, and up to which demand it copes."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from corner_metadrive.errors import InputError
from corner_metadrive.exposure import Exposure, two_digits
from corner_metadrive.scene import Floats
from corner_metadrive.stats import TWO_SIDED, cluster_means
from corner_metadrive.text_table import text_table

TOLERANCE = 0.05  # a planner copes with a demand at which it fails in at most this share of the episodes


def check_tolerance(tolerance: object) -> float:
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise InputError(f"tolerance must be a share between 0 and 1, such as 0.05, not {tolerance!r}.")
    return float(tolerance)


@dataclass(frozen=True)
class Coping:
    """`curve` has a row for each band of demand: its mean `demand`, its `episodes`, and the share that `failed`."""

    curve: pl.DataFrame
    up_to: float  # m/s². 0 if it fails too often at any demand, and the curve's end if it never does.
    low: float  # the 95 % interval of that. Nothing was tried between bands, so its ends are bands' demands.
    high: float
    tolerance: float
    exposure: Exposure | None

    @classmethod
    def of(cls, episodes: pl.DataFrame, tolerance: float, exposure: Exposure | None) -> Self:
        """`episodes` has the columns band, demand, failed, weight and cluster."""
        means = {name: (pl.col(name) * pl.col("weight")).sum() / pl.sum("weight") for name in ("demand", "failed")}
        curve = episodes.group_by("band").agg(episodes=pl.len(), **means).sort("demand")
        in_band = episodes["band"].to_numpy()[:, None] == curve["band"].to_numpy()
        failed = np.where(in_band, episodes["failed"].to_numpy()[:, None], np.nan)
        resampled = cluster_means(failed, episodes["cluster"], weights=episodes["weight"])
        demands, shares, counts = (curve[name].to_numpy() for name in ("demand", "failed", "episodes"))
        limits = np.array(
            [_crossing(demands, np.where(np.isnan(row), shares, row), counts, tolerance) for row in resampled]
        )
        low, high = np.quantile(limits[:, 1], 1 - TWO_SIDED), np.quantile(limits[:, 2], TWO_SIDED)
        up_to = _crossing(demands, shares, counts, tolerance)[0]
        return cls(curve.drop("band"), up_to, float(low), float(high), tolerance, exposure)

    @property
    def rarity(self) -> float | None:
        """One moment in so many asks for more than it copes with. It stops where the data does."""
        return None if self.exposure is None else self.exposure.rarity(self.up_to)

    @property
    def answer(self) -> str:
        if not self.up_to:
            return f"fails in over {100 * self.tolerance:g} % of the episodes even at the lowest demand"
        copes = f"copes up to {self.up_to:.1f} m/s² ({self.low:.1f} to {self.high:.1f})"
        if self.up_to == self.curve["demand"][-1]:
            copes = f"copes with all that was tried, up to {self.up_to:.1f} m/s²"
        if self.exposure is None:
            return copes
        is_bound = not self.exposure.supports(self.up_to)
        moments = two_digits(self.exposure.rarity(self.up_to), is_bound)
        return f"{copes}; this traffic asks for more {'at most ' * is_bound}once in {moments} moments"

    def __str__(self) -> str:
        rows = (
            [
                f"{demand:.2f}",
                self.exposure.describe(demand) if self.exposure else "-",
                str(count),
                f"{100 * share:.1f}",
            ]
            for demand, count, share in self.curve.select("demand", "episodes", "failed").iter_rows()
        )
        table = text_table(["Demand m/s²", "Rarity", "Episodes", "Failed %"], rows)
        return f"{table}\nTo cope is to fail in at most {100 * self.tolerance:g} % of the episodes at that demand."


def _crossing(demands: Floats, shares: Floats, counts: np.ndarray, tolerance: float) -> tuple[float, float, float]:
    """Where the nearest curve that never falls passes the tolerance, and the bands on either side of that."""
    rising = isotonic_regression(shares, weights=counts).x
    beyond = int(np.searchsorted(rising, tolerance, side="right"))
    if beyond == 0:
        return 0.0, 0.0, float(demands[0])
    around = demands[beyond - 1 : beyond + 1]
    return float(np.interp(tolerance, rising[beyond - 1 : beyond + 1], around)), float(around[0]), float(around[-1])
