"""Scores of distributions."""

import numpy as np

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
