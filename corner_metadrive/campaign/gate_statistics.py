"""Intervals for means of correlated episodes, and the decision that they give."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from corner_metadrive.campaign.gate_verdict import Verdict
from corner_metadrive.risk.scores import cluster_means
from corner_metadrive.scene import Floats, Ints

RISK = 0.05  # that any upper bound is too low, over all the metrics together; and the same for the lower bounds
RESAMPLES = 1000
MOST_GROWTH = 100  # times the present histories, beyond which no number is promised


@dataclass(frozen=True)
class Estimate:
    """A mean, with the two parts of its interval's half-width."""

    mean: float
    seen: float = 0.0  # from the spread between clusters; it shrinks with the root of the histories
    unseen: float = 0.0  # for events too rare to have shown up; it shrinks with the histories

    @property
    def interval(self) -> tuple[float, float]:
        half_width = math.hypot(self.seen, self.unseen)
        return self.mean - half_width, self.mean + half_width

    def verdict(self, margin: float) -> Verdict:
        low, high = self.interval
        return "pass" if high <= margin else "fail" if low > margin else "inconclusive"

    def more_histories(self, margin: float, histories: int) -> int | None:
        """How many more would bring the interval to one side of the margin, if the mean and the spread held."""
        room = abs(margin - self.mean)
        if not math.hypot(self.seen / math.sqrt(MOST_GROWTH), self.unseen / MOST_GROWTH) < room:
            return None
        # The growth g at which seen² / g + unseen² / g² = 1, in units of the room.
        seen, unseen = self.seen / room, self.unseen / room
        growth = (seen**2 + math.hypot(seen**2, 2 * unseen)) / 2
        return max(math.ceil(histories * (growth - 1)), 1)


def estimate_means(values: Floats, clusters: Ints, histories: int, shares: list[bool]) -> list[Estimate]:
    """The mean of each column of `values` (episodes, metrics), with bounds that hold for all columns together.

    The standard error comes from resampling whole clusters. A bootstrap's own quantiles are too narrow with few
    clusters, so the bounds use Student's t, at Bonferroni's level. No resample can show an event that never happened,
    so a share's variance also gets that of two more histories, one changed wholly for the worse and one for the better.
    """
    count, level = len(np.unique(clusters)), 1 - RISK / max(len(shares), 1)
    if count < 2 or not shares:
        return [Estimate(float(column.mean()) if len(column) else math.nan, math.inf) for column in values.T]
    errors = cluster_means(values, clusters, RESAMPLES).std(axis=0) * math.sqrt(count / (count - 1))
    seen, unseen = stdtrit(count - 1, level) * errors, ndtri(level) * math.sqrt(2) / histories
    return [
        Estimate(float(column.mean()), float(spread), float(unseen * share))
        for column, spread, share in zip(values.T, seen, shares, strict=True)
    ]
