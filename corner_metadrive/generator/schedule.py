"""The cosine noise schedule with v-prediction, and the DDIM step. Time runs from 1, pure noise, down to 0."""

import torch
from torch import Tensor


def _signal_and_noise(time: Tensor) -> tuple[Tensor, Tensor]:
    angle = time.reshape(-1, 1, 1) * torch.pi / 2
    return angle.cos(), angle.sin()


def noised(clean: Tensor, noise: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
    """The noisy sample, and the v that the denoiser should predict from it."""
    alpha, sigma = _signal_and_noise(time)
    return alpha * clean + sigma * noise, alpha * noise - sigma * clean


def clean_estimate(noisy: Tensor, v: Tensor, time: Tensor) -> Tensor:
    alpha, sigma = _signal_and_noise(time)
    return alpha * noisy - sigma * v


def ddim_step(noisy: Tensor, clean: Tensor, guided: Tensor, time: Tensor, next_time: Tensor) -> Tensor:
    """The sample at `next_time`: the guided estimate, under the noise that the unguided one implies."""
    alpha, sigma = _signal_and_noise(time)
    return noised(guided, (noisy - alpha * clean) / sigma, next_time)[0]
