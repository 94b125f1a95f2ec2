"""A fitted reference: histories in, distributions out."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.reference.arithmetic import Stored
from corner_metadrive.reference.calibration import Warp
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import Floats, History

if TYPE_CHECKING:
    from corner_metadrive.reference.network import ReferenceNetwork

EVEN_KNOTS = np.linspace(0.0, 1.0, 65)
# Further knots go near these quantiles, twice over, so that a spread of a millisecond is resolved.
REFINED_LEVELS = np.concatenate([[3e-4, 1e-3, 3e-3, 0.01, 0.02], np.linspace(0.04, 0.96, 24), [0.98, 0.995]])
ROWS = 96  # vehicles at once, over all histories: more would not stay in the processor's cache


class Fitted(Protocol):
    """Networks of one kind. They work in double precision, so that an answer does not depend on its batch."""

    risk: Risk
    kind: str

    @property
    def stored(self) -> Sequence[Stored]: ...

    def __call__(self, kinematics: Kinematics) -> Callable[[Floats], Floats]:
        """Their mean CDF, as a function of values (histories, points)."""


class ReferenceModel:
    """The mean CDF of some networks, bounded by what the history allows, then recalibrated."""

    def __init__(self, networks: Fitted, warp: Warp | None = None) -> None:
        self.networks, self.risk, self.warp = networks, networks.risk, warp or Warp()

    @classmethod
    def of(cls, trained: Sequence["ReferenceNetwork"], warp: Warp | None = None) -> "ReferenceModel":
        return cls(trained[0].fitted(trained), warp)

    def __call__(self, histories: Sequence[History]) -> list[Distribution]:
        found: dict[int, Distribution] = {}
        for group in by_vehicle_count(histories):
            size = math.ceil(ROWS / histories[group[0]].vehicles)
            for start in range(0, len(group), size):
                chunk = group[start : start + size]
                found.update(zip(chunk, self._distributions(Kinematics([histories[i] for i in chunk])), strict=True))
        return [self.warp(found[index], history.vehicles) for index, history in enumerate(histories)]

    def _distributions(self, kinematics: Kinematics) -> list[Distribution]:
        cdf = self.networks(kinematics)
        ceiling, bound = (limit[:, None] for limit in self.risk.limits(kinematics))
        knots = bound * EVEN_KNOTS
        levels = cdf(knots)
        for _ in range(2):
            finer = np.array([np.interp(REFINED_LEVELS * f[-1], f, y) for f, y in zip(levels, knots, strict=True)])
            # The CDF is monotone, so knots and levels sort alike.
            knots, levels = np.sort(np.hstack([knots, finer])), np.sort(np.hstack([levels, cdf(finer)]))
        # Mass beyond a bound is spread over what can happen. As an atom, it would be a target barely in reach.
        levels = np.clip(np.where(bound < ceiling, levels / np.maximum(levels[:, -1:], 1e-300), levels), 0.0, 1.0)
        distinct = np.diff(knots, append=np.inf) > 0
        return [Distribution(y[keep], f[keep]) for y, f, keep in zip(knots, levels, distinct, strict=True)]
