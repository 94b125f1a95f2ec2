"""What can happen in an episode, as conditions on the episode table. Sweeps count them, and searches look for them."""

from polars import col

from corner_metadrive.scene import DESIGNED

IS_DESIGNED = col("kind") == DESIGNED
BROKEN = col("status") != "ok"
OFF_ROAD = col("off_road").fill_null(False)
CUT_SHORT = BROKEN | OFF_ROAD  # such an episode has no PET, and must never pass for a safe one
COLLIDED = (col("collision") != "none").fill_null(False)
GOT_THROUGH = ~(CUT_SHORT | COLLIDED)
AT_FAULT = col("at_fault").fill_null(False)
FAILURE = CUT_SHORT | AT_FAULT
AVOIDABLE_AT_FAULT = AT_FAULT & col("avoidable").fill_null(False)
# Getting past a cut-in by braking too late to be caught by it is luck, and a planner that brakes sooner is no worse.
PREVENTABLE = COLLIDED & (col("careful_driver_avoids") & ~col("careful_driver_got_past")).fill_null(False)
STRANDED = IS_DESIGNED & GOT_THROUGH & (col("progress_ratio") < 0.5).fill_null(False)
# In a designed scenario it is the planner's task to keep clear, whoever the rules blame.
INEXCUSABLE = PREVENTABLE & (AT_FAULT | IS_DESIGNED)

EVENTS = {
    "collision": COLLIDED,
    **{name: col(name) for name in ("rear_collision", "at_fault", "avoidable", "off_road", "hard_brake")},
    "preventable": PREVENTABLE,
    "at_fault_front": AT_FAULT & (col("collision") == "front").fill_null(False),
    "pet_under_1s": (col("pet") < 1).fill_null(False),
}
# What a search or an estimate can take for failing. An episode that cannot be driven always fails.
FAILURES = {"fault": AVOIDABLE_AT_FAULT | OFF_ROAD, **EVENTS, "pet_under_1s": EVENTS["pet_under_1s"] | OFF_ROAD}
FAILURES = {name: (event | BROKEN).fill_null(False) for name, event in FAILURES.items()}
