"""The default reference: competing encounters, each anchored on a kinematic guess.

The risk of a scene is the least over its vehicles, so its survival function is a product. Each vehicle offers a few
encounters. One happens with a learned chance, at a log-logistic value near its anchor. No bins limit the sharpness.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from corner_metadrive.reference.features import FEATURES, features
from corner_metadrive.reference.layers import Attention, mlp, with_ego
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import ANCHORS, Risk
from corner_metadrive.scene import Floats

WIDTH = 64
OFFSET = 0.01  # s added before taking logs, which leaves room for an atom at zero
NODES = 10  # of the CRPS integral, on each side of the outcome
# CRPS hardly notices a sharp distribution that is off by milliseconds, or a thin tail. Log scores do.
LOG_WEIGHTS = (0.05, 0.05)  # of the scene's, and of each vehicle's


class CompetingEncounters(ReferenceNetwork):
    def __init__(self, risk: Risk) -> None:
        super().__init__(risk, FEATURES + 2 * ANCHORS)
        self.embed = mlp(2 * (FEATURES + 2 * ANCHORS), 2 * WIDTH, WIDTH)
        self.attend = Attention(WIDTH)
        self.head = mlp(2 * WIDTH, WIDTH, 3 * ANCHORS)
        nn.init.zeros_(self.head.get_parameter("2.weight"))  # so that training starts from the anchors

    def inputs(self, kinematics: Kinematics) -> Floats:
        guesses, errors = self.risk.anchors(kinematics)
        return np.dstack([features(kinematics), np.log(guesses + OFFSET), np.log(errors)])

    def forward(self, inputs: Tensor) -> Tensor:
        """Log-odds, location and log scale of each encounter: (histories, 3, other vehicles, ANCHORS)."""
        tokens = self.attend(self.embed(with_ego(self.standardize(inputs))))
        odds, shift, spread = self.head(with_ego(tokens)[:, 1:]).chunk(3, dim=-1)
        anchor, log_error = inputs[:, 1:, FEATURES:].chunk(2, dim=-1)
        location = anchor + 3 * log_error.exp() * shift
        return torch.stack([(3 * odds - 2).clamp(max=12), location, log_error + 3 * torch.tanh(spread / 3)], dim=1)

    def cdf(self, parameters: Tensor, values: Tensor) -> Tensor:
        odds, location, log_scale = parameters.flatten(2)[:, :, None].unbind(1)
        reached = torch.sigmoid((torch.log(values + OFFSET)[..., None] - location) * torch.exp(-log_scale))
        return 1 - torch.log1p(-torch.sigmoid(odds) * reached).sum(-1).exp()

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
