"""What the gate looks at. Every metric is a mean over episodes of a bounded value, and larger is worse."""

import math
from dataclasses import dataclass

import polars as pl
from polars import col

from corner_metadrive.runs.events import (
    AT_FAULT,
    AVOIDABLE_AT_FAULT,
    BROKEN,
    COLLIDED,
    CUT_SHORT,
    IS_DESIGNED,
    OFF_ROAD,
    PREVENTABLE,
    STRANDED,
)
from corner_metadrive.scene import DURATIONS
from corner_metadrive.sim.observation import FASTEST

SAFE_PET = 1.0  # s
SAFE_TTC = 4.0  # s
HARSH_JERK = 10.0  # m/s³
HARSH_LATERAL = 5.0  # m/s²


@dataclass(frozen=True)
class Metric:
    label: str
    measured: pl.Expr
    margin: float  # the default
    unit: str = "%"
    worst: float = 1.0
    factual: bool = False  # it says what ended an episode, and not how the planner drove until then

    @property
    def value(self) -> pl.Expr:
        """Null where there is no measurement. Those episodes fail checks of their own, so they never look safe."""
        measured = self.measured.cast(pl.Float64).clip(0.0, self.worst).fill_null(0.0)
        return pl.when(~BROKEN if self.factual else ~CUT_SHORT).then(measured)


METRICS = {
    "collision": Metric("any collision", COLLIDED, 0.02, factual=True),
    "at_fault": Metric("at-fault collision", AT_FAULT, 0.015, factual=True),
    "avoidable_at_fault": Metric("avoidable at-fault collision", AVOIDABLE_AT_FAULT, 0.015, factual=True),
    "preventable": Metric("collision that the careful driver avoids", PREVENTABLE, math.inf, factual=True),
    "preventable_at_fault": Metric(
        "at-fault collision that the careful driver avoids", PREVENTABLE & AT_FAULT, math.inf, factual=True
    ),
    "preventable_designed": Metric(
        "designed collision that the careful driver avoids", PREVENTABLE & IS_DESIGNED, math.inf, factual=True
    ),
    "impact_speed": Metric("at-fault impact speed", col("impact_speed") * AT_FAULT, 0.05, "m/s", FASTEST, factual=True),
    "off_road": Metric("off the road", OFF_ROAD, 0.015, factual=True),
    "hard_brake": Metric("hard brake", col("hard_brake"), 0.03),
    "pet_shortfall": Metric(f"PET short of {SAFE_PET:g} s", SAFE_PET - col("pet") * ~COLLIDED, 0.02, "s", SAFE_PET),
    "ttc_shortfall": Metric(
        f"TTC short of {SAFE_TTC:g} s", SAFE_TTC - col("min_ttc").fill_null(SAFE_TTC), 0.05, "s", SAFE_TTC
    ),
    "rear_tet": Metric("rear TET", col("rear_tet"), 0.05, "s", max(DURATIONS)),
    "lost_progress": Metric("lost progress", 1 - col("progress_ratio"), 0.015),
    "dawdling": Metric("progress lost without a collision", (1 - col("progress_ratio")) * ~COLLIDED, math.inf),
    "overspeed": Metric("over the desired speed", col("overspeed"), 0.2, "m/s", 10.0),
    "harsh_jerk": Metric(f"jerk over {HARSH_JERK:g} m/s³", col("max_jerk") > HARSH_JERK, 0.04),
    "swerve": Metric(f"swerve over {HARSH_LATERAL:g} m/s²", col("max_lateral_acceleration") > HARSH_LATERAL, 0.03),
    "lateral_travel": Metric("lateral travel", col("lateral_travel"), 0.15, "m", 15.0),
    "straddle_time": Metric("time on a marking", col("straddle_time"), 0.1, "s", max(DURATIONS)),
}

# Failures that the baseline does not have are counted, not averaged: a fix elsewhere does not make up for one.
COUNTS = {
    "new_avoidable_at_fault": ("new at-fault collisions", (AT_FAULT, AVOIDABLE_AT_FAULT)),
    "new_preventable": ("new collisions that the careful driver avoids", (PREVENTABLE,)),
    "new_stranded": ("new losses of half the progress in a designed scenario", (STRANDED,)),
    "new_off_road": ("new departures from the road", (OFF_ROAD,)),
}
MARGINS = {name: metric.margin for name, metric in METRICS.items()} | dict.fromkeys(COUNTS, 0.0)
MARGINS |= dict.fromkeys(("new_preventable", "new_stranded"), math.inf)
LIMITS = {"avoidable_at_fault": 0.0, "off_road": 0.0, "lost_progress": 0.25}  # the last, so that stopping does not pass
