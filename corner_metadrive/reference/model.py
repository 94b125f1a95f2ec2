"""A fitted reference: histories in, distributions out."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch

from corner_metadrive.distribution import Distribution
from corner_metadrive.reference.calibration import Warp
from corner_metadrive.reference.competing import CompetingEncounters
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import Floats, History

NETWORKS: dict[str, Callable[[Risk], ReferenceNetwork]] = {"competing": CompetingEncounters, "range": RangeQuery}
EVEN_KNOTS = np.linspace(0.0, 1.0, 65)
# Further knots go near these quantiles, twice over, so that a spread of a millisecond is resolved.
REFINED_LEVELS = np.concatenate([[3e-4, 1e-3, 3e-3, 0.01, 0.02], np.linspace(0.04, 0.96, 24), [0.98, 0.995]])
CHUNK = 256


class ReferenceModel:
    """The mean CDF of some networks, bounded by what the history allows, then recalibrated."""

    def __init__(self, networks: Sequence[ReferenceNetwork], warp: Warp | None = None) -> None:
        # Double precision makes a history's answer independent of the batch that it is in.
        self.networks = [copy.deepcopy(network).double().eval() for network in networks]
        self.warp = warp or Warp()
        self.risk = networks[0].risk

    def __call__(self, histories: Sequence[History]) -> list[Distribution]:
        found: dict[int, Distribution] = {}
        for group in by_vehicle_count(histories):
            for start in range(0, len(group), CHUNK):
                chunk = group[start : start + CHUNK]
                found.update(zip(chunk, self._distributions(Kinematics([histories[i] for i in chunk])), strict=True))
        return [self.warp(found[index], history.vehicles) for index, history in enumerate(histories)]

    @torch.inference_mode()
    def _distributions(self, kinematics: Kinematics) -> list[Distribution]:
        first = self.networks[0]
        inputs = torch.from_numpy(first.inputs(kinematics))
        parameters = torch.cat([network(inputs) for network in self.networks])

        def cdf(values: Floats) -> Floats:
            each = first.cdf(parameters, torch.from_numpy(values).repeat(len(self.networks), 1))
            return each.numpy().reshape(-1, *values.shape).mean(axis=0)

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
