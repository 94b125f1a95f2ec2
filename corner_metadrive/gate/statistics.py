"""The confidence that the gate asks of a mean, and the decision that follows."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from corner_metadrive.gate.verdict import Verdict
from corner_metadrive.scene import Floats, Ints
from corner_metadrive.stats import cluster_means, half_width, mean_of

# One bad metric fails a planner, so the lower bounds share their risk (Bonferroni). A pass needs every metric, so a
# wrong one is no likelier than the bad metric's own upper bound being too low, and there is nothing to share.
WRONG_FAIL = 0.05
# A nominal 1 % keeps wrong passes under 5 %: rare, clustered events look steadiest where a sample has too few.
WRONG_PASS = 0.01
RESAMPLES = 1000
MOST_GROWTH = 100  # times the present histories, beyond which no number is promised


@dataclass(frozen=True)
class BoundedMean:
    """A mean, with the parts of its interval."""

    mean: float
    below: float = 0.0  # from the spread between clusters; these two shrink with the root of the histories
    above: float = 0.0
    unseen: float = 0.0  # for events too rare to have shown up; it shrinks with the histories
    ceiling: float = math.inf  # an upper bound that leaves improvements out, so that their spread cannot raise it

    @property
    def interval(self) -> tuple[float, float]:
        high = min(self.mean + math.hypot(self.above, self.unseen), self.ceiling)
        return self.mean - math.hypot(self.below, self.unseen), high

    def verdict(self, margin: float) -> Verdict:
        low, high = self.interval
        return "pass" if high <= margin else "fail" if low > margin else "inconclusive"

    def more_histories(self, margin: float, histories: int) -> int | None:
        """How many more would bring the interval to one side of the margin, if the mean and the spread held."""
        room, spread = abs(margin - self.mean), self.above if self.mean < margin else self.below
        if not math.hypot(spread / math.sqrt(MOST_GROWTH), self.unseen / MOST_GROWTH) < room:
            return None
        # The growth g at which seen² / g + unseen² / g² = 1, in units of the room.
        seen, unseen = spread / room, self.unseen / room
        growth = (seen**2 + math.hypot(seen**2, 2 * unseen)) / 2
        return max(math.ceil(histories * (growth - 1)), 1)


def bounded_means(values: Floats, clusters: Ints, histories: int, shares: list[bool]) -> list[BoundedMean]:
    """The mean of each column of `values` (episodes, metrics), without its NaNs.

    No resample can show an event that never happened, so a share's variance also gets that of two more histories, one
    changed wholly for the worse and one for the better.
    """
    level, means = 1 - WRONG_FAIL / max(len(shares), 1), []
    for column, share in zip(values.T, shares, strict=True):
        known = ~np.isnan(column)
        if (count := len(np.unique(clusters[known]))) < 2:
            means.append(BoundedMean(mean_of(column), math.inf, math.inf))
            continue
        with_harm = np.column_stack([column[known], np.maximum(column[known], 0.0)])
        mean, harm = with_harm.mean(axis=0).tolist()
        resampled = cluster_means(with_harm, clusters[known], RESAMPLES).T
        above, harm_above = (half_width(each, count, 1 - WRONG_PASS) for each in resampled)
        unseen = float(share * NormalDist().inv_cdf(level) * math.sqrt(2) / (histories * known.mean()))
        below = half_width(resampled[0], count, level)
        means.append(BoundedMean(mean, below, above, unseen, harm + math.hypot(harm_above, unseen)))
    return means
