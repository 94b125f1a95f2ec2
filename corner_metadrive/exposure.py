"""How often a kind of traffic asks for each demand: the scale that turns a demand into a rarity, and back."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEAST_RAREST = 10.0  # a scale that ends sooner says nothing


@dataclass(frozen=True, eq=False)
class Exposure:
    """One moment in `rarities[i]` asks for `demands[i]` or more. Both ascend, as far as the data supports."""

    demands: NDArray[np.float64]  # m/s²
    rarities: NDArray[np.float64]

    @classmethod
    def of(cls, knots: dict[str, list[float]]) -> "Exposure":
        return cls(np.array(knots["demands"]), np.array(knots["rarities"]))

    @property
    def rarest(self) -> float:
        """Of a greater demand than this rarity's, the data says only that it is rarer."""
        return float(self.rarities[-1])

    @property
    def is_telling(self) -> bool:
        return self.rarest >= LEAST_RAREST

    def supports(self, demand: float) -> bool:
        return bool(demand <= self.demands[-1])

    def rarity(self, demand: float) -> float:
        """One moment in so many asks for this much or more. It stops at `rarest`."""
        if demand <= self.demands[0]:
            return 1.0
        if not self.supports(demand):
            return self.rarest
        return math.exp(np.interp(demand, self.demands, np.log(self.rarities)))

    def level(self, rarity: float) -> float:
        """The demand of this rarity. Beyond `rarest`, each factor of ten adds as much as the last one did."""
        if rarity <= self.rarest:
            return float(np.interp(math.log(rarity), np.log(self.rarities), self.demands))
        last = float(self.demands[-1])
        return last + (last - self.level(self.rarest / 10)) * math.log10(rarity / self.rarest)

    def describe(self, demand: float) -> str:
        return one_in(self.rarity(demand), not self.supports(demand))


def one_in(rarity: float, is_bound: bool = False) -> str:
    """Such as "1 in 1,200", to two digits. A bound is rounded down, so that it stays true."""
    return f"{'rarer than ' * is_bound}1 in {two_digits(rarity, is_bound)}"


def two_digits(number: float, down: bool = False) -> str:
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return f"{unit * (math.floor if down else round)(number / unit):,.12g}"
