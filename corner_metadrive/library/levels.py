"""Requests by rarity and by demand: their level, the histories that lead there, and what the data cannot vouch for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.exposure import Exposure, one_in
from corner_metadrive.generator.pacing import at_level
from corner_metadrive.library.moments import SMALL_DEMAND, Moments
from corner_metadrive.notices import Notice
from corner_metadrive.request import HIGHEST_LEVEL
from corner_metadrive.scene import History
from corner_metadrive.sim.resizing import resized_history, suits

# A single request takes any of an order's first moments: as many as are this near its level, within these bounds.
NEAR, LIKELY = 2.0, (150, 400)
MILDER = 0.7  # of a level: a future that starts from less is no longer like the recorded ones
MANY = 0.25  # of a request's futures: if so many do, a notice says so


@dataclass(frozen=True)
class Levels:
    exposure: Exposure
    moments: Moments

    def of(self, by: str, value: float) -> float:
        """The demand that a request stands for, in m/s²."""
        if by == "rarity" and not self.exposure.is_telling:
            raise InputError(
                "This library has too little traffic to tell how rare a demand is. Ask by demand, as in demand=4.5, "
                "or fit more recordings."
            )
        return value if by == "demand" else min(self.exposure.level(value), HIGHEST_LEVEL)

    def notices(self, by: str, value: float, ids: Iterable[int] = ()) -> list[Notice]:
        """`ids` are those of the request's histories."""
        level, asked, found = self.of(by, value), f"{by} = {value:,.12g}", []
        beyond = value > self.exposure.rarest if by == "rarity" else not self.exposure.supports(level)
        if beyond and self.exposure.is_telling:
            known = f"any demand above {self.exposure.demands[-1]:.1f} m/s² is {one_in(self.exposure.rarest, True)}"
            guess = (
                f", so its level of {level:.1f} m/s² is an extrapolation"
                if by == "rarity"
                else ", and no more is known"
            )
            found.append(Notice.of(f"{asked} is beyond what the data can support", f"{known}{guess}."))
        rows = [row for id in ids if 0 <= (row := id - self.moments.first_id) < len(self.moments)]
        if rows and np.quantile(self.moments.demands[rows], MANY) + SMALL_DEMAND < MILDER * (level + SMALL_DEMAND):
            reason = "Many of its futures start from much milder ones, and so are less natural."
            found.append(Notice(f"Few recorded moments come near {asked}. {reason}"))
        return found


@lru_cache(maxsize=64)
def notices_for_one(levels: Levels, by: str, value: float, split: str, encounter: str | None) -> list[Notice]:
    """Of single requests, by the moments that they are drawn from."""
    rows = levels.moments.near(levels.of(by, value), split, encounter, np.random.default_rng(0))
    return levels.notices(by, value, levels.moments.first_id + rows[: LIKELY[0]])


def leading_to(
    moments: Moments, level: float, split: str, encounter: str | None, rng: np.random.Generator,
    ego: Vehicle = RECORDED_EGO, shuffled: bool = False,
) -> Iterator[History]:  # fmt: skip
    """The histories whose future can be put at this level for this ego, the likeliest first.

    `shuffled`: for taking just one.
    """
    rows = moments.near(level, split, encounter, rng)
    if shuffled:
        near = (np.abs(moments.distances(level)[rows[: LIKELY[1]]]) < NEAR).sum()
        rng.shuffle(rows[: max(near, LIKELY[0])])
    for row in (row for row in rows if suits(moments[row], ego)):
        if at_level(resized_history(moments[row], ego), moments.future(row), level, encounter) is not None:
            yield moments[row]
