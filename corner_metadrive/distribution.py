"""The mixed distribution of a risk value, given one history (paper section 3)."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from corner_metadrive.errors import InputError


def check_percentile(p: object) -> float:
    """A request as a float, or a refusal."""
    if not isinstance(p, Real) or not 0 < float(p) < 1:
        raise InputError(
            f"p must be a number strictly between 0 and 1, not {p!r}. "
            "Use p=0.9 for a future more critical than 90 % of the natural ones."
        )
    return float(p)


@dataclass(frozen=True, eq=False)
class Distribution:
    """A piecewise-linear CDF with an atom at each end. Smaller values are more critical.

    `knots` ascend from 0 to the largest possible value, in seconds. `levels` is the CDF at each knot, except that
    the last is the left limit: `levels[0]` is the atom at zero, and `1 - levels[-1]` the atom at the top.
    """

    knots: NDArray[np.float64]
    levels: NDArray[np.float64]

    @property
    def top(self) -> float:
        """The measure's cap, or the bound that the history sets if that is lower."""
        return float(self.knots[-1])

    def cdf(self, value: ArrayLike) -> Any:
        """P(Y <= value), for a number or an array."""
        inside = np.interp(value, self.knots, self.levels, left=0.0)  # type: ignore[arg-type]
        return np.where(np.greater_equal(value, self.top), 1.0, inside)[()]

    def left_limit(self, value: ArrayLike) -> Any:
        """P(Y < value), for a number or an array."""
        inside = np.interp(value, self.knots, self.levels, right=1.0)  # type: ignore[arg-type]
        return np.where(np.less_equal(value, 0.0), 0.0, inside)[()]

    def quantile(self, level: ArrayLike) -> Any:
        """The generalized inverse: the least value whose CDF reaches `level`."""
        upper = np.clip(np.searchsorted(self.levels, level), 1, len(self.levels) - 1)
        low, high = self.levels[upper - 1], self.levels[upper]
        share = np.clip((np.asarray(level, np.float64) - low) / np.maximum(high - low, 1e-300), 0.0, 1.0)
        inside = self.knots[upper - 1] + share * (self.knots[upper] - self.knots[upper - 1])
        return np.where(np.greater(level, self.levels[-1]), self.top, inside)[()]

    def target(self, p: float) -> float:
        """The physical target of request `p` (paper Eq. 3)."""
        return float(self.quantile(1.0 - check_percentile(p)))

    def percentile(self, value: float) -> tuple[float, float]:
        """The percentiles compatible with an outcome, as (low, high); they differ only at an atom (paper Eq. 4)."""
        if value >= self.top:
            return 0.0, float(1.0 - self.levels[-1]) if value == self.top else 0.0
        low = 1.0 - float(np.interp(value, self.knots, self.levels))
        return low, 1.0 if value <= 0 else low

    def nearest_percentile(self, value: float, p: float | None) -> float:
        """The point of the compatible interval that is nearest `p`, or its middle if there is no request."""
        low, high = self.percentile(value)
        return (low + high) / 2 if p is None else min(max(p, low), high)
