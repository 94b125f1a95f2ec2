"""What a run that has no verdict found, in a few sentences."""

import polars as pl

from corner_metadrive.runs.events import AT_FAULT, BROKEN, COLLIDED, FAILURE, OFF_ROAD
from corner_metadrive.runs.patterns import Pattern, find_patterns


def what_happened(episodes: pl.DataFrame, planner: str, traffic: str) -> str:
    collided, at_fault, off_road, broken = (len(episodes.filter(e)) for e in (COLLIDED, AT_FAULT, OFF_ROAD, BROKEN))
    counts = {"collided": collided, "left the road": off_road, "did not run": broken}
    if not (happened := " and ".join(f"{event} in {count:,}" for event, count in counts.items() if count)):
        return f"{planner} had no collision in {len(episodes):,} episodes."
    blame = f", and was at fault in {f'{at_fault:,}' if at_fault else 'none'} of the collisions" * bool(collided)
    return f"{planner} {happened} of {len(episodes):,} episodes{blame}. {scripted_followers(episodes, traffic)}".strip()


def scripted_followers(episodes: pl.DataFrame, traffic: str) -> str:
    """The usual cause of collisions that are not the planner's fault, if it holds here."""
    count, collided = len(episodes.filter(pl.col("rear_collision") & ~AT_FAULT)), len(episodes.filter(COLLIDED))
    if traffic != "scripted" or not count:
        return ""
    which = f"{count:,} of the {collided:,} collisions" if count < collided else "every collision"
    return f"In {which}, a scripted follower ran into it: those cannot brake for it, unless --traffic is reactive."


def patterns_in(episodes: pl.DataFrame) -> list[Pattern]:
    """Those of the planner's own failures come first, so that more numerous blameless collisions do not hide them."""
    own, blameless = episodes.select(own=FAILURE, blameless=COLLIDED & ~FAILURE)
    what = "at-fault crashes" if episodes.filter(own).select(COLLIDED.all()).item() else "failures"
    return [
        *find_patterns(episodes, own, what, "run"),
        *find_patterns(episodes, blameless, "collisions that were not its fault", "run", ~own),
    ]
