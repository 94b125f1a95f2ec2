"""Every interval. Episodes of one cluster are not independent, so the spread comes from resampling whole clusters."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.scene import Floats

TWO_SIDED = 0.975  # the confidence of each bound of a 95 % interval


def mean_of(values: np.ndarray) -> float:
    """Of those that are not NaN; NaN if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def cluster_means(values: ArrayLike, clusters: ArrayLike, resamples: int = 2000) -> Floats:
    """Bootstrap means (resamples, k) of values (rows, k), drawing whole clusters. NaN is left out, column by column."""
    columns = np.asarray(values, np.float64).T
    names, member = np.unique(np.asarray(clusters), return_inverse=True)
    known = ~np.isnan(columns)
    sums = np.stack([np.bincount(member, column) for column in np.where(known, columns, 0.0)], axis=1)
    counts = np.stack([np.bincount(member, column) for column in known], axis=1)
    weights = _times_drawn(len(names), resamples)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ sums) / (weights @ counts))


@lru_cache(maxsize=1)  # every metric of a run asks for the same
def _times_drawn(clusters: int, resamples: int) -> Floats:
    return np.random.default_rng(0).multinomial(clusters, np.full(clusters, 1 / clusters), resamples).astype(np.float64)


def half_width(resampled: Floats, clusters: int, confidence: float = TWO_SIDED) -> float:
    """From the bootstrap's standard error and Student's t: its own quantiles are too narrow with few clusters."""
    from scipy.special import stdtrit  # slow to import, and an env needs no interval

    if clusters < 2:
        return math.inf
    return float(stdtrit(clusters - 1, confidence) * np.nanstd(resampled) * math.sqrt(clusters / (clusters - 1)))


def share_bounds(share: float, spread: float, histories: float) -> tuple[float, float]:
    """No resample shows what never happened, so no bound is tighter than the exact one for an event that none had."""
    unseen = 1 - 0.025 ** (1 / histories)
    return max(min(share - spread, 1 - unseen), 0.0), min(max(share + spread, unseen), 1.0)


def share_interval(happened: Any, clusters: Any, histories: int) -> tuple[float, float]:
    """The 95 % interval of the share of rows in which something happened."""
    resampled = cluster_means(np.reshape(happened, (-1, 1)), clusters)
    return share_bounds(float(np.mean(happened)), half_width(resampled, len(set(clusters))), histories)


def variance_of_total(parts: Floats, strata: ArrayLike = 0) -> float:
    """From each cluster's part in a total, compared only with the others of its stratum."""
    stratum = np.unique(np.broadcast_to(strata, parts.shape), return_inverse=True)[1]
    sizes = np.bincount(stratum)
    squares = np.bincount(stratum, (parts - (np.bincount(stratum, parts) / sizes)[stratum]) ** 2)
    return float(squares @ (sizes / np.maximum(sizes - 1, 1)))


def skewed_bounds(share: float, variance: float, clusters: int, rows: float) -> tuple[float, float]:
    """The 95 % interval of a weighted share that may be tiny, by Korn and Graubard's method.

    That is the exact interval of as many independent rows as would give this variance. It is never tighter than the
    bound for an event that none had, among as many `rows` of equal weight as the real ones are worth.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    if clusters < 2:
        return 0.0, 1.0
    least, most = share_bounds(share, 0.0, rows)
    if not (variance and 1e-12 < share < 1 - 1e-12):
        return max(min(least, share), 0.0), min(most, 1.0)
    alike = share * (1 - share) / variance * (ndtri(TWO_SIDED) / stdtrit(clusters - 1, TWO_SIDED)) ** 2
    low = betaincinv(share * alike, (1 - share) * alike + 1, 1 - TWO_SIDED)
    high = betaincinv(share * alike + 1, (1 - share) * alike, TWO_SIDED)
    return min(float(low), least), max(float(high), most)
