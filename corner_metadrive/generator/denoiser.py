"""The joint denoiser: one token a vehicle, for scenes of any size (paper section 4.2)."""

import numpy as np
import torch
from torch import Tensor, nn

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator.basis import MODES
from corner_metadrive.reference.features import FEATURES
from corner_metadrive.reference.layers import Attention, Standardize, mlp, with_ego
from corner_metadrive.scene import Floats

DESCRIPTOR_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
CONDITION = 4 + len(DESCRIPTOR_LEVELS)
NULL = np.zeros(CONDITION)  # the condition of the null branch
CHANNELS = 2 * MODES


def condition(p: float, target: float, reference: Distribution) -> Floats:
    """A request as the denoiser reads it: a flag, p, the target, and the reference's quantiles around the target."""
    logs = np.log(np.append(reference.quantile(DESCRIPTOR_LEVELS), target) + 0.05)
    return np.concatenate(
        [[1.0, 3.5 * (p - 0.5), logs[-1], target >= reference.top], np.arcsinh(5 * (logs[:-1] - logs[-1]))]
    )


class Denoiser(nn.Module):
    """Predicts v for whitened coefficients (scenes, vehicles, CHANNELS)."""

    colour: Tensor  # (2, MODES, MODES): whitened coefficients times this are m/s²
    surprise: Tensor  # (2, MODES, MODES): likewise for what the history does not foretell. Guidance moves in it.

    def __init__(self, width: int = 64, blocks: int = 2) -> None:
        super().__init__()
        self.shape = width, blocks
        self.standardize = Standardize(FEATURES)
        self.history = mlp(2 * FEATURES, 2 * width, width)
        self.scene = Attention(width)
        self.request = mlp(width + CONDITION, width, width)
        self.time = mlp(8, width, 2 * width)
        self.noisy = nn.Linear(CHANNELS, width)
        self.blocks = nn.Sequential(*(Attention(width) for _ in range(blocks)))
        self.out = nn.Linear(width, CHANNELS)
        nn.init.zeros_(self.out.weight)
        self.register_buffer("colour", torch.eye(MODES).repeat(2, 1, 1))
        self.register_buffer("surprise", torch.eye(MODES).repeat(2, 1, 1))

    def read(self, features: Tensor) -> Tensor:
        """The history's tokens, which no step and no request changes."""
        return self.scene(self.history(with_ego(self.standardize(features))))

    def conditioned(self, tokens: Tensor, conditions: Tensor) -> Tensor:
        """The tokens with each vehicle's answer to the request. The NULL condition leaves them as they are."""
        each = conditions[:, None].expand(-1, tokens.shape[1], -1)
        return tokens + each[..., :1] * self.request(torch.cat([tokens, each], dim=-1))

    def forward(self, noisy: Tensor, time: Tensor, tokens: Tensor) -> Tensor:
        waves = torch.cos(time.reshape(-1, 1, 1) * torch.arange(1, 9, device=time.device) * torch.pi / 2)
        scale, shift = self.time(waves).chunk(2, dim=-1)
        return self.out(self.blocks(tokens + shift + (1 + scale) * self.noisy(noisy)))

    def coefficients(self, whitened: Tensor) -> Tensor:
        """(scenes, 2, vehicles, MODES) in m/s²."""
        return whitened.unflatten(-1, (2, MODES)).transpose(1, 2) @ self.colour

    def whitened(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self.colour.inverse()).transpose(1, 2).flatten(2)
