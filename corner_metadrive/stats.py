"""Every interval. Episodes of one cluster are not independent, so the spread comes from resampling whole clusters."""

import math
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
    weights = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), resamples)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ sums) / (weights @ counts))


def half_width(resampled: Floats, clusters: int, confidence: float = TWO_SIDED) -> float:
    """From the bootstrap's standard error and Student's t: its own quantiles are too narrow with few clusters."""
    from scipy.special import stdtrit  # slow to import, and an env needs no interval

    if clusters < 2:
        return math.inf
    return float(stdtrit(clusters - 1, confidence) * np.nanstd(resampled) * math.sqrt(clusters / (clusters - 1)))


def share_bounds(share: float, spread: float, histories: int) -> tuple[float, float]:
    """No resample shows what never happened, so no bound is tighter than the exact one for an event that none had."""
    unseen = 1 - 0.025 ** (1 / histories)
    return max(min(share - spread, 1 - unseen), 0.0), min(max(share + spread, unseen), 1.0)


def share_interval(happened: Any, clusters: Any, histories: int) -> tuple[float, float]:
    """The 95 % interval of the share of rows in which something happened."""
    resampled = cluster_means(np.reshape(happened, (-1, 1)), clusters)
    return share_bounds(float(np.mean(happened)), half_width(resampled, len(set(clusters))), histories)
