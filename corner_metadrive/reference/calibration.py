"""Recalibration: a monotone warp of the probability axis that depends on the vehicle count (paper Eq. 16)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import daqp
import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.risk.scores import expected_pit
from corner_metadrive.scene import Floats, Ints

KNOTS = np.array([0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1])
INNER = len(KNOTS) - 2
RIDGES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
LEAST_SLOPE = 0.2  # a flat piece would make a range of values impossible


def _density(vehicles: int) -> float:
    return min(max((vehicles - 5) / 8, 0.0), 1.0)


@dataclass(frozen=True, eq=False)
class Warp:
    """How far the inner KNOTS are moved, in sparse and in dense traffic."""

    shifts: Floats = field(default_factory=lambda: np.zeros((2, INNER)))

    def __call__(self, distribution: Distribution, vehicles: int) -> Distribution:
        if not self.shifts.any():
            return distribution
        dense = _density(vehicles)
        moved = KNOTS + np.pad((1 - dense) * self.shifts[0] + dense * self.shifts[1], 1)
        knots = np.union1d(distribution.knots, distribution.quantile(KNOTS[1:-1]))
        return Distribution(knots, np.interp(np.interp(knots, distribution.knots, distribution.levels), KNOTS, moved))


def halfway_warp(below: Floats, at: Floats) -> Warp:
    """For a mean of networks, from F(y-) and F(y) of outcomes, each under the one network that has not seen it.

    It goes half of the way to an even PIT: the mean is wider than its networks, and has about half of their error.
    """
    error = expected_pit(below, at, KNOTS[1:-1]).mean(axis=0) - KNOTS[1:-1]
    return Warp(np.tile(error / 2, (2, 1)))


def fit_warp(distributions: Sequence[Distribution], values: Floats, vehicles: Ints, clusters: Ints) -> Warp:
    """The warp of least CRPS, or none unless it clearly helps on clusters that it was not fitted on.

    CRPS is quadratic in the shifts, so each cluster is one matrix, and leaving one out is a subtraction.
    """
    _, member = np.unique(clusters, return_inverse=True)
    moments = np.zeros((member.max() + 1, 2 * INNER + 1, 2 * INNER + 1))
    for cluster, distribution, value, count in zip(member, distributions, values, vehicles, strict=True):
        moments[cluster] += _moments(distribution, value, count)
    total = moments.sum(axis=0)
    best, chosen = 0.0, Warp()
    for shared in (True, False) if len(moments) > 2 else ():
        for ridge in RIDGES:
            trials = [np.append(_solve(total - held, ridge, shared), 1.0) for held in moments]
            gains = np.array([held[-1, -1] - w @ held @ w for w, held in zip(trials, moments, strict=True)])
            if gains.mean() > max(best, 2 * gains.std(ddof=1) / np.sqrt(len(gains))):
                best, chosen = gains.mean(), Warp(_solve(total, ridge, shared).reshape(2, INNER))
    return chosen


def _moments(distribution: Distribution, value: float, vehicles: int) -> Floats:
    """M such that this clip's CRPS after a warp is w M w, where w is the shifts followed by 1."""
    edges = np.union1d(distribution.knots, min(value, distribution.top))
    middles = (edges[1:] + edges[:-1]) / 2
    levels = distribution.cdf(middles)
    hats = np.array([np.interp(levels, KNOTS, hat) for hat in np.eye(len(KNOTS))[1:-1]])
    dense = _density(vehicles)
    terms = np.vstack([(1 - dense) * hats, dense * hats, levels - (middles > value)])
    return np.asarray(terms * np.diff(edges) @ terms.T)


def _solve(moments: Floats, ridge: float, shared: bool) -> Floats:
    """The shifts of least CRPS that keep the warp rising; with `shared`, the same at every count."""
    spread = np.vstack([np.eye(INNER)] * 2) if shared else np.eye(2 * INNER)
    scaled = moments / moments[-1, -1]
    hessian = spread.T @ (scaled[:-1, :-1] + ridge * np.eye(2 * INNER)) @ spread
    rises = np.kron(np.eye(2), np.diff(np.eye(len(KNOTS)), axis=0)[:, 1:-1]) @ spread
    least = np.tile((LEAST_SLOPE - 1) * np.diff(KNOTS), 2)
    return np.asarray(spread @ daqp.solve(hessian, spread.T @ scaled[:-1, -1], rises, np.ones_like(least), least)[0])
