"""Training a fitted network further on little traffic, without letting it learn that traffic's vehicles by heart."""

import copy

import torch
from torch import Tensor

from corner_metadrive.reference.competing_network import CompetingEncounters
from corner_metadrive.reference.features import FEATURES, SIZE_COLUMNS
from corner_metadrive.reference.optimize import optimize
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.reference.training import Outcomes, tensors

# Noise on each feature, in units of its spread. A vehicle is in many clips, and its exact size would give it away.
FEATURE_NOISE, SIZE_NOISE = 0.25, 1.0
LOG_WEIGHTS = (0.2, 0.1)  # more than from scratch: CRPS rests on the few wide clips, and log scores on all of them


def adapted(
    start: CompetingEncounters, outcomes: Outcomes, schedule: Schedule,
    *, seed: int, device: str = "cpu", description: str | None = None,
) -> CompetingEncounters:  # fmt: skip
    """A copy of `start` with the last epoch's weights: so few stopping clips would choose an epoch by chance."""
    network = copy.deepcopy(start)  # its weights go with its own standardization, so that is kept
    groups = tensors(network, outcomes)
    spread = torch.cat([group[0].flatten(0, 1) for group in groups]).std(0)
    noise = FEATURE_NOISE * spread
    noise[SIZE_COLUMNS] = SIZE_NOISE * spread[SIZE_COLUMNS]
    noise[FEATURES:] = 0.0  # the anchors place the distribution, some of them to a millisecond
    random = torch.Generator().manual_seed(seed)

    def loss(inputs: Tensor, by_vehicle: Tensor, ceiling: Tensor) -> Tensor:
        blurred = inputs + (noise * torch.randn(inputs.shape, generator=random)).to(inputs)
        return network.loss(blurred, by_vehicle, ceiling, LOG_WEIGHTS)

    optimize(network, loss, groups, [], schedule, seed=seed, device=device, description=description)
    return network
