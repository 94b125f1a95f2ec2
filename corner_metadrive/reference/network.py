"""What a reference network must offer."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from corner_metadrive.reference.layers import Standardize
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import Floats


class ReferenceNetwork(nn.Module, ABC):
    """Calling it on `inputs` gives the parameters of one distribution for each history."""

    def __init__(self, risk: Risk, columns: int) -> None:
        super().__init__()
        self.risk = risk
        self.standardize = Standardize(columns)

    @abstractmethod
    def inputs(self, kinematics: Kinematics) -> Floats:
        """(histories, vehicles, columns)."""

    @abstractmethod
    def cdf(self, parameters: Tensor, values: Tensor) -> Tensor:
        """The CDF at values (histories, points), without the atom at the top."""

    @abstractmethod
    def loss(self, inputs: Tensor, by_vehicle: Tensor, ceiling: Tensor) -> Tensor:
        """One loss a clip, given each vehicle's recorded value (clips, vehicles) and the ceiling (clips, 1)."""
