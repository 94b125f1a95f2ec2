"""What failures may have in common: the conditions that a pattern is made of, and how each reads."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl
from polars import col

from corner_metadrive.runs.situations import DEMAND, EGO_SPEED, KIND, KINDS, SCALES, SIZES, STANDING, Scale

NEAREST = "where the vehicle hit or most nearly hit"
OPPOSITE = {"left": "right", "right": "left"}


class Condition(NamedTuple):
    subject: str  # a pattern has at most one condition on each
    words: str  # a kind of episode, such as "cut-ins"; or a clause on them, which begins with "with" or "where"
    holds: pl.Expr
    plain: bool = False  # it is among the first things that an engineer would ask about
    mirrored: pl.Expr | None = None  # the same on the other side, if it names one


def described(conditions: Sequence[Condition]) -> str:
    """Such as "cut-ins from the left with a truck as the threat"."""
    nouns = [each.words for each in conditions if not each.words.startswith(("with ", "where "))]
    withs = " and ".join(each.words.removeprefix("with ") for each in conditions if each.words.startswith("with "))
    wheres = " and ".join(each.words for each in conditions if each.words.startswith("where "))
    return " ".join(filter(None, (*(nouns or ["in episodes"]), withs and f"with {withs}", wheres)))


def _cuts(scale: Scale) -> Iterator[Condition]:
    name, plain = f"with {'an' if scale.name[0] in 'aeiou' else 'a'} {scale.name}", scale is EGO_SPEED
    for edge in scale.edges:
        yield Condition(scale.column, f"{name} of {scale.amount(edge)} or more", scale.value >= edge, plain)
        yield Condition(scale.column, f"{name} under {scale.amount(edge)}", scale.value < edge, plain)


def _speed_bands() -> Iterator[Condition]:
    for low, high in combinations(EGO_SPEED.edges, 2):
        words = f"with an ego speed of {low} to {EGO_SPEED.amount(high)}"
        yield Condition(EGO_SPEED.column, words, EGO_SPEED.value.is_between(low, high, closed="left"))


def _named() -> Iterator[Condition]:
    """Of two that hold the same episodes, the earlier is reported."""
    cut_in, threat_side, witness_side = col("threat") == "cut_in", col("threat_side"), col("witness_side")
    for side, other in OPPOSITE.items():
        here, there = (cut_in & (threat_side == each) for each in (side, other))
        yield Condition("kind", f"cut-ins from the {side}", here, True, there)
    yield Condition("kind", "cut-ins", cut_in, True)
    for kind in ("braking leader", "standing vehicle", "slower leader"):
        yield Condition("kind", f"with a {kind}", KIND.eq(kind), True)
    yield Condition("kind", "with no threat ahead", col("threat") == "none", True)
    yield Condition("kind", "with a standing or stopping vehicle", col("threat_lowest_speed") < STANDING, True)
    for size in SIZES:
        yield Condition("size", f"with a {size} as the threat", col("threat_size") == size, size != "car")
    for side, other in OPPOSITE.items():
        yield Condition("kind", f"with a threat on the {side}", threat_side == side, mirrored=threat_side == other)
    yield Condition("cover", "with a threat that is behind another vehicle at first", col("threat_covered"))
    yield Condition("lanes", "with a single lane", col("lanes") == 1)
    # A planner may swerve into somebody else than the threat.
    for size in SIZES:
        yield Condition("size", f"{NEAREST} is a {size}", col("witness_size") == size)
    for side, other in OPPOSITE.items():
        yield Condition("side", f"{NEAREST} starts on the {side}", witness_side == side, mirrored=witness_side == other)
    yield Condition("side", f"{NEAREST} starts to one side or the other", witness_side.is_in(list(OPPOSITE)))


_FURTHER = (
    Scale("threat_speed", "threat's speed", "m/s", (5, 10, 15, 20, 25, 30)),
    Scale("threat_lowest_speed", "threat's lowest speed", "m/s", (5, 10, 15, 20)),
    Scale("vehicles", "vehicle count", "", (10, 20, 40, 80), (*KINDS,)),
)
CONDITIONS = (*_named(), *(each for scale in (*SCALES, *_FURTHER) for each in _cuts(scale)), *_speed_bands())
DEMANDING = tuple(_cuts(DEMAND))[::2]
