"""The joint denoiser: one token a vehicle, for scenes of any size (paper section 4.2)."""

from typing import Any

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator.basis import MODES
from corner_metadrive.reference.arithmetic import (
    Array,
    Stored,
    Weights,
    attention,
    joined,
    library_of,
    linear,
    mlp,
    standardized,
    under,
    with_ego,
)
from corner_metadrive.scene import Floats

DESCRIPTOR_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
CONDITION = 4 + len(DESCRIPTOR_LEVELS)
NULL = np.zeros(CONDITION)  # the condition of the null branch
CHANNELS = 2 * MODES
WAVES = 8  # by which it is told the time


def condition(p: float, target: float, reference: Distribution) -> Floats:
    """A request as the denoiser reads it: a flag, p, the target, and the reference's quantiles around the target."""
    logs = np.log(np.append(reference.quantile(DESCRIPTOR_LEVELS), target) + 0.05)
    return np.concatenate(
        [[1.0, 3.5 * (p - 0.5), logs[-1], target >= reference.top], np.arcsinh(5 * (logs[:-1] - logs[-1]))]
    )


class Denoising:
    """Predicts v for whitened coefficients (scenes, vehicles, CHANNELS). `Denoiser` lists its weights."""

    def read(self: Any, features: Array) -> Array:
        """The history's tokens, which no step and no request changes."""
        return attention(self.scene, mlp(self.history, with_ego(standardized(self.standardize, features))))

    def conditioned(self: Any, tokens: Array, conditions: Array) -> Array:
        """The tokens with each vehicle's answer to the request. The NULL condition leaves them as they are."""
        return tokens + conditions[:, None, :1] * mlp(self.request, joined(tokens, conditions[:, None]))

    def forward(self: Any, noisy: Array, time: Array, tokens: Array) -> Array:
        xp, width = library_of(noisy), tokens.shape[-1]
        waves = xp.cos(time.reshape(-1, 1, 1) * xp.arange(1, WAVES + 1, device=time.device) * xp.pi / 2)
        timing = mlp(self.time, waves)
        tokens = tokens + timing[..., width:] + (1 + timing[..., :width]) * linear(self.noisy, noisy)
        for block in self.blocks:
            tokens = attention(block, tokens)
        return linear(self.out, tokens)

    def coefficients(self: Any, whitened: Array) -> Array:
        """(scenes, 2, vehicles, MODES) in m/s²."""
        return whitened.reshape(*whitened.shape[:-1], 2, MODES).swapaxes(1, 2) @ self.colour

    def whitened(self: Any, coefficients: Array) -> Array:
        by_axis = coefficients @ library_of(coefficients).linalg.inv(self.colour)
        return by_axis.swapaxes(1, 2).reshape(len(coefficients), -1, CHANNELS)


class FittedDenoiser(Denoising, Weights):
    pass


def shape_of(weights: Stored) -> tuple[int, int]:
    """A denoiser's width, and its number of blocks."""
    return len(weights["noisy.bias"]), sum(name.endswith("merge.bias") for name in under("blocks", weights))
