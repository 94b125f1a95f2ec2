"""Situations in words, as conditions on the episode table. Patterns, coverage and the report's filters share them."""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl
from polars import col

STANDING = 0.5  # m/s
SIZES = ("motorbike", "car", "truck")

_CUT_IN, _SIDE = col("threat") == "cut_in", col("threat_side")
_STANDS = (col("threat") == "slow_leader") & (col("threat_speed") < STANDING)
# Each episode is of the first kind that fits.
KINDS = {
    "cut-in from the left": _CUT_IN & (_SIDE == "left"),
    "cut-in from the right": _CUT_IN,
    "braking leader": col("threat") == "lead_brake",
    "standing vehicle": _STANDS,
    "slower leader": col("threat") == "slow_leader",
    "no threat ahead": col("threat") == "none",
}
KIND = pl.coalesce(pl.when(fits).then(pl.lit(kind)) for kind, fits in KINDS.items())
CUT_INS = ("cut-in from the left", "cut-in from the right")
THREATS = tuple(kind for kind in KINDS if kind != "no threat ahead")


@dataclass(frozen=True)
class Scale:
    """A figure of the situation, and the round values at which it is cut into bands."""

    column: str
    name: str
    unit: str
    edges: tuple[float, ...]
    kinds: tuple[str, ...] = THREATS  # that have it

    @property
    def value(self) -> pl.Expr:
        """Rounded, so that 90 km/h is 25 m/s."""
        return pl.when(KIND.is_in(self.kinds)).then(col(self.column).round(2))

    @property
    def band(self) -> pl.Expr:
        """The number of the edges that it reaches."""
        return pl.sum_horizontal((self.value >= edge for edge in self.edges), ignore_nulls=False)

    @property
    def bands(self) -> list[str]:
        between = [f"{low:g} to {self.amount(high)}" for low, high in pairwise(self.edges)]
        return [f"under {self.amount(self.edges[0])}", *between, f"{self.amount(self.edges[-1])} or more"]

    def amount(self, value: float) -> str:
        return f"{value:g} {self.unit}".strip()


@dataclass(frozen=True)
class Choice:
    """A property of the situation that has a few values. It reads as a `Scale` does."""

    column: str
    name: str
    words: dict[str, str]  # for each value, as text
    kinds: tuple[str, ...] = THREATS

    @property
    def band(self) -> pl.Expr:
        numbers = {value: number for number, value in enumerate(self.words)}
        return pl.when(KIND.is_in(self.kinds)).then(col(self.column).cast(str).replace_strict(numbers, default=None))

    @property
    def bands(self) -> list[str]:
        return list(self.words.values())


EGO_SPEED = Scale("ego_speed", "ego speed", "m/s", (10, 15, 20, 25, 30, 35), (*KINDS,))
DEMAND = Scale("demand", "demand", "m/s²", (1, 2, 3, 4, 5, 6.5, 8, 10))  # no edge at a level that the suites ask for
SCALES = (
    EGO_SPEED,
    Scale("threat_gap", "gap", "m", (5, 10, 20, 50, 100)),
    Scale("threat_closing_speed", "closing speed", "m/s", (2, 5, 10, 15, 20)),
    Scale("threat_sideways_speed", "sideways speed", "m/s", (0.5, 1, 1.5, 2), CUT_INS),
    Scale("threat_braking", "leader's braking", "m/s²", (3, 5, 7), ("braking leader",)),
    Scale("threat_onset", "onset", "s", (0.5, 2, 4), (*CUT_INS, "braking leader")),
    Scale("follower_time_gap", "follower's time gap", "s", (0.5, 1, 1.5), (*KINDS,)),
)
TRAITS: tuple[Scale | Choice, ...] = (
    Choice("threat_size", "size", {size: size for size in SIZES}),
    *SCALES,
    DEMAND,
    Choice("threat_covered", "cover", {"false": "in the open", "true": "behind another vehicle"}, THREATS[2:]),
)


def coverage(episodes: pl.DataFrame) -> pl.DataFrame:
    """How many episodes of each kind lie in each band of each trait. Those that none does are there too, with 0."""
    rows = []
    for trait in TRAITS:
        counts = dict.fromkeys(((kind, band) for band in range(len(trait.bands)) for kind in trait.kinds), 0)
        for kind, band, count in episodes.group_by(kind=KIND, band=trait.band).len().drop_nulls().iter_rows():
            counts[kind, band] = count
        rows += [(trait.name, trait.bands[band], kind, count) for (kind, band), count in counts.items()]
    return pl.DataFrame(rows, {"trait": str, "band": str, "situation": str, "episodes": int}, orient="row")


def not_held(episodes: pl.DataFrame) -> list[str]:
    """The plainest gaps: the kinds, the sizes and the bands of ego speed that no episode has."""
    held = set(episodes.select(KIND).to_series())
    gaps = [kind for kind in THREATS if kind not in held]
    gaps += [f"{size} as the threat" for size in SIZES if size not in episodes["threat_size"]]
    speeds = set(episodes.select(EGO_SPEED.band).to_series())
    return gaps + [f"ego speed {band}" for number, band in enumerate(EGO_SPEED.bands) if number not in speeds]
