"""What failures may have in common: the conditions that a pattern is made of, and how each reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from corner_metadrive.runs.situations import DEMAND, EGO_SPEED, KIND, KINDS, SCALES, STANDING, Scale


class Condition(NamedTuple):
    subject: str  # a pattern has at most one condition on each
    words: str  # they follow "episodes with", unless they are a `noun`
    holds: pl.Expr
    plain: bool = False  # it is among the first things that an engineer would ask about
    noun: bool = False


def described(conditions: Sequence[Condition]) -> str:
    """Such as "cut-ins from the left with a truck as the threat"."""
    noun = next((each.words for each in conditions if each.noun), "in episodes")
    clauses = " and ".join(each.words for each in conditions if not each.noun)
    return f"{noun} with {clauses}" if clauses else noun


def _cuts(scale: Scale) -> Iterator[Condition]:
    name, plain = f"{'an' if scale.name[0] in 'aeiou' else 'a'} {scale.name}", scale is EGO_SPEED
    for edge in scale.edges:
        yield Condition(scale.column, f"{name} of {scale.amount(edge)} or more", scale.value >= edge, plain)
        yield Condition(scale.column, f"{name} under {scale.amount(edge)}", scale.value < edge, plain)


def _named() -> Iterator[Condition]:
    """Of two that hold the same episodes, the earlier is reported."""
    cut_in, sides = col("threat") == "cut_in", ("left", "right")
    for side in sides:
        yield Condition("kind", f"cut-ins from the {side}", cut_in & (col("threat_side") == side), True, noun=True)
    yield Condition("kind", "cut-ins", cut_in, True, noun=True)
    for kind in list(KINDS)[2:]:
        yield Condition("kind", f"a {kind}" if kind != "no threat ahead" else kind, KIND.eq(kind), True)
    yield Condition("kind", "a standing or stopping vehicle", col("threat_lowest_speed") < STANDING, True)
    for size in ("truck", "motorbike"):
        yield Condition("size", f"a {size} as the threat", col("threat_size") == size, True)
    for side in sides:
        yield Condition("kind", f"a threat on the {side}", col("threat_side") == side)
    yield Condition("cover", "a threat that is behind another vehicle at first", col("threat_covered"))
    yield Condition("lanes", "a single lane", col("lanes") == 1)
    # A planner may swerve into somebody else than the threat.
    for size in ("truck", "motorbike"):
        yield Condition("size", f"a {size} hit or most nearly hit", col("witness_size") == size)
    # Without this, a fault that knows no side would be put down to whichever has more traffic.
    yield Condition("side", "a vehicle from either side hit or most nearly hit", col("witness_side").is_in(sides))
    for side in sides:
        yield Condition("side", f"a vehicle from the {side} hit or most nearly hit", col("witness_side") == side)


_FURTHER = (
    Scale("threat_speed", "threat's speed", "m/s", (5, 10, 15, 20, 25, 30)),
    Scale("threat_lowest_speed", "threat's lowest speed", "m/s", (5, 10, 15, 20)),
    Scale("vehicles", "vehicle count", "", (10, 20, 40, 80), (*KINDS,)),
)
CONDITIONS = (*_named(), *(condition for scale in (*SCALES, *_FURTHER) for condition in _cuts(scale)))
DEMANDING = tuple(_cuts(DEMAND))[::2]
