"""Scores of distributions, and resampling by cluster."""

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.distribution import Distribution
from corner_metadrive.scene import Floats

PIT_LEVELS = np.arange(1, 20) / 20
TAIL_LEVELS = 6  # the first levels, 0.05 to 0.30, hold the targets of critical requests


def crps(distribution: Distribution, value: float) -> float:
    """The continuous ranked probability score in seconds, integrated exactly over the CDF's linear pieces."""
    split = min(value, distribution.top)
    at = int(np.searchsorted(distribution.knots, split))
    knots = np.concatenate([distribution.knots[:at], [split], distribution.knots[at:]])
    levels = np.interp(knots, distribution.knots, distribution.levels)
    happened = np.arange(len(knots) - 1) >= at
    left, right = levels[:-1] - happened, levels[1:] - happened
    return float(np.diff(knots) @ (left**2 + left * right + right**2) / 3 + value - split)


def expected_pit(low: Floats, high: Floats, levels: Floats = PIT_LEVELS) -> Floats:
    """P(randomized PIT <= level) for outcomes with F(y-) = `low` and F(y) = `high`: (outcomes, levels)."""
    return np.clip((levels - low[:, None]) / np.maximum(high - low, 1e-12)[:, None], 0.0, 1.0)


def cluster_means(values: ArrayLike, clusters: ArrayLike, resamples: int = 2000, seed: int = 0) -> Floats:
    """Bootstrap means (resamples, k) of values (rows, k), drawing whole clusters. NaN is left out, column by column."""
    columns = np.asarray(values, np.float64).T
    names, member = np.unique(np.asarray(clusters), return_inverse=True)
    known = ~np.isnan(columns)
    sums = np.stack([np.bincount(member, column) for column in np.where(known, columns, 0.0)], axis=1)
    counts = np.stack([np.bincount(member, column) for column in known], axis=1)
    weights = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), resamples)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ sums) / (weights @ counts))


def cluster_interval(values: ArrayLike, clusters: ArrayLike) -> tuple[float, float]:
    """The 95 % cluster-bootstrap interval of one mean."""
    low, high = np.nanquantile(cluster_means(np.reshape(values, (-1, 1)), clusters), [0.025, 0.975])
    return float(low), float(high)
