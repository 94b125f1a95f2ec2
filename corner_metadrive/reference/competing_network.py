"""The default reference as torch trains it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from corner_metadrive.reference.competing import OFFSET, Competing, cdf_of, encounters, inputs_of
from corner_metadrive.reference.features import FEATURES
from corner_metadrive.reference.layers import Attention, mlp, stored
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import ANCHORS, Risk
from corner_metadrive.scene import Floats

WIDTH = 64
NODES = 10  # of the CRPS integral, on each side of the outcome
# CRPS hardly notices a sharp distribution that is off by milliseconds, or a thin tail. Log scores do.
LOG_WEIGHTS = (0.05, 0.05)  # of the scene's, and of each vehicle's


class CompetingEncounters(ReferenceNetwork):
    kind = Competing.kind

    def __init__(self, risk: Risk) -> None:
        super().__init__(risk, FEATURES + 2 * ANCHORS)
        self.embed = mlp(2 * (FEATURES + 2 * ANCHORS), 2 * WIDTH, WIDTH)
        self.attend = Attention(WIDTH)
        self.head = mlp(2 * WIDTH, WIDTH, 3 * ANCHORS)
        nn.init.zeros_(self.head.get_parameter("2.weight"))  # so that training starts from the anchors

    @staticmethod
    def fitted(networks: Sequence[ReferenceNetwork]) -> Competing:
        return Competing(networks[0].risk, list(map(stored, networks)))

    def inputs(self, kinematics: Kinematics) -> Floats:
        return inputs_of(self.risk, kinematics)

    def forward(self, inputs: Tensor) -> Tensor:
        return encounters(self, inputs)

    def cdf(self, parameters: Tensor, values: Tensor) -> Tensor:
        return cdf_of(parameters, values)

    def loss(
        self, inputs: Tensor, by_vehicle: Tensor, ceiling: Tensor, log_weights: tuple[float, float] = LOG_WEIGHTS
    ) -> Tensor:
        parameters = self(inputs)
        value = by_vehicle.amin(1, keepdim=True)
        scene = _log_score(parameters.flatten(2)[:, :, None], value, value >= ceiling)
        vehicles = _log_score(parameters, by_vehicle[:, 1:], by_vehicle[:, 1:] >= self.risk.cap)
        # A value at the ceiling was set by the history, and says only that nothing lower happened.
        vehicles = torch.where((value >= ceiling) & (ceiling < self.risk.cap), 0.0, vehicles)
        crps = self._crps(parameters, value, ceiling) * 4 / self.risk.cap
        return crps + log_weights[0] * scene.sum(1) + log_weights[1] * vehicles.sum(1)

    def _crps(self, parameters: Tensor, value: Tensor, ceiling: Tensor) -> Tensor:
        """Paper Eq. 15, by the midpoint rule on nodes that crowd around the outcome."""
        edges = torch.linspace(0, 1, NODES + 1).to(value) ** 3
        middles, widths = (edges[1:] + edges[:-1]) / 2, edges.diff()
        nodes = torch.cat([value * (1 - middles), value + (ceiling - value) * middles], dim=1)
        below, above = self.cdf(parameters, nodes).chunk(2, dim=1)
        return (value * below**2 + (ceiling - value) * (1 - above) ** 2) @ widths


def _log_score(parameters: Tensor, value: Tensor, censored: Tensor) -> Tensor:
    """Minus the log likelihood that the least of the encounters on the last axis is `value`, or beyond if censored."""
    odds, location, log_scale = parameters.unbind(1)
    z = (torch.log(value + OFFSET)[..., None] - location) * torch.exp(-log_scale)
    reached, chance = logsigmoid(z), logsigmoid(odds)
    survival = torch.logaddexp(chance - odds, chance + reached - z)
    hazard = torch.logsumexp(chance + 2 * reached - z - log_scale - survival, dim=-1)
    return -survival.sum(-1) - torch.where(censored, 0.0, hazard)
