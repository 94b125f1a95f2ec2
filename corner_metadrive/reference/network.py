"""What a reference network must offer."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from corner_metadrive.reference.layers import Standardize, stored
from corner_metadrive.reference.model import Fitted
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import Floats


class ReferenceNetwork(nn.Module, ABC):
    """Calling it on `inputs` gives the parameters of one distribution for each history."""

    kind: str  # in a library's manifest

    def __init__(self, risk: Risk, columns: int) -> None:
        super().__init__()
        self.risk = risk
        self.standardize = Standardize(columns)

    @staticmethod
    def fitted(networks: Sequence["ReferenceNetwork"]) -> Fitted:
        """Some trained networks of this kind, as a `ReferenceModel` takes them."""
        return _InTorch(networks)

    @abstractmethod
    def inputs(self, kinematics: Kinematics) -> Floats:
        """(histories, vehicles, columns)."""

    @abstractmethod
    def cdf(self, parameters: Tensor, values: Tensor) -> Tensor:
        """The CDF at values (histories, points), without the atom at the top."""

    @abstractmethod
    def loss(self, inputs: Tensor, by_vehicle: Tensor, ceiling: Tensor) -> Tensor:
        """One loss a clip, given each vehicle's recorded value (clips, vehicles) and the ceiling (clips, 1)."""


class _InTorch:
    def __init__(self, networks: Sequence[ReferenceNetwork]) -> None:
        self._networks = [copy.deepcopy(network).double().eval().requires_grad_(False) for network in networks]
        self.risk, self.kind, self.stored = networks[0].risk, networks[0].kind, list(map(stored, networks))

    def __call__(self, kinematics: Kinematics) -> Callable[[Floats], Floats]:
        first = self._networks[0]
        inputs = torch.from_numpy(first.inputs(kinematics))
        parameters = torch.cat([network(inputs) for network in self._networks])

        def cdf(values: Floats) -> Floats:
            each = first.cdf(parameters, torch.from_numpy(values).repeat(len(self._networks), 1))
            return each.numpy().reshape(-1, *values.shape).mean(axis=0)

        return cdf
