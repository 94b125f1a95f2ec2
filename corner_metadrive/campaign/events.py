"""The events that sweeps count, searches look for and estimates weigh; and 95 % intervals for their rates."""

import math

import numpy as np
import polars as pl
from scipy.special import stdtrit

from corner_metadrive.scene import Floats

EVENTS = {
    "collision": pl.col("collision") != "none",
    "rear_collision": pl.col("rear_collision"),
    "at_fault": pl.col("at_fault"),
    "avoidable": pl.col("avoidable"),
    "off_road": pl.col("off_road"),
    "hard_brake": pl.col("hard_brake"),
    "pet_under_1s": (pl.col("pet") < 1).fill_null(False),
}
# For each event, the suite's metric that it raises above zero.
GATED_BY = dict.fromkeys(EVENTS, "collision") | {name: name for name in ("at_fault", "off_road", "hard_brake")}
GATED_BY["pet_under_1s"] = "pet_shortfall"


def half_width(resampled: Floats, clusters: int) -> float:
    """From a cluster bootstrap's standard error and Student's t: its own quantiles are too narrow for few clusters."""
    if clusters < 2:
        return math.inf
    return float(stdtrit(clusters - 1, 0.975) * np.nanstd(resampled) * math.sqrt(clusters / (clusters - 1)))


def share_interval(share: float, resampled: Floats, clusters: int, histories: int) -> tuple[float, float]:
    spread = half_width(resampled, clusters)
    # No resample shows what never happened, so no bound is tighter than the exact one for an event that none showed.
    unseen = 1 - 0.025 ** (1 / histories)
    return max(min(share - spread, 1 - unseen), 0.0), min(max(share + spread, unseen), 1.0)
