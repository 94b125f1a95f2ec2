"""The conditioned generators that the paper compares its own with (section 5.3). Nothing guides or repairs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from corner_metadrive.generator.basis import decode
from corner_metadrive.generator.denoiser import CHANNELS, CONDITION, condition
from corner_metadrive.generator.denoiser_network import Denoiser
from corner_metadrive.generator.schedule import clean_estimate, ddim_step
from corner_metadrive.generator.training import _square_root, train_denoiser
from corner_metadrive.library.library import Library
from corner_metadrive.library.recipes import PAPER
from corner_metadrive.reference.features import features
from corner_metadrive.reference.layers import Attention
from corner_metadrive.reference.optimize import Group, optimize
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.request import Request
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.scene import Floats, Scenario

# What a baseline may read of our generator's condition, whose first columns are a flag, p and the log of the target.
P_ONLY = np.isin(np.arange(CONDITION), (0, 1)).astype(np.float32)
PET_ONLY = np.isin(np.arange(CONDITION), (0, 2)).astype(np.float32)


@dataclass(frozen=True)
class Design:
    mask: Floats
    train: Callable[..., Denoiser]  # called like `train_denoiser`
    transform: Callable[[Denoiser, Tensor, Tensor], Tensor]  # from noise and tokens to whitened coefficients

    def trained(self, fit: list[Group], stop: list[Group], *arguments: Any, **options: Any) -> Denoiser:
        mask = torch.from_numpy(self.mask)
        parts = ([(seen, future, asked * mask) for seen, future, asked in groups] for groups in (fit, stop))
        return self.train(*parts, *arguments, **options)


@dataclass(frozen=True)
class Baseline:
    design: Design
    backbone: Denoiser

    def generate(self, library: Library, requests: Sequence[Request]) -> list[Scenario]:
        scenarios = {}
        for group in by_vehicle_count([request.history for request in requests]):
            for index, coefficients in zip(
                group, self._coefficients(library, [requests[i] for i in group]), strict=True
            ):
                request = requests[index]
                scored = library.score(request.history, np.moveaxis(decode(request.history, coefficients), 0, -1))
                p, target = request.goal(scored.reference)
                scenarios[index] = replace(scored, p=p, target=target, draw=request.draw, physical=request.physical)
        return [scenarios[index] for index in range(len(requests))]

    @torch.inference_mode()
    def _coefficients(self, library: Library, requests: list[Request]) -> Floats:
        pairs = zip(requests, library.references([r.history for r in requests]), strict=True)
        arrays = (
            features(Kinematics([r.history for r in requests])),
            [self.design.mask * condition(*r.goal(reference), reference) for r, reference in pairs],
            [
                np.random.default_rng([r.history.key, r.draw]).normal(size=(r.history.vehicles, CHANNELS))
                for r in requests
            ],
        )
        seen, conditions, noise = (torch.from_numpy(np.asarray(array, np.float32)) for array in arrays)
        tokens = self.backbone.conditioned(self.backbone.read(seen), conditions)
        return self.backbone.coefficients(self.design.transform(self.backbone, noise, tokens)).double().numpy()


class ConditionalVAE(nn.Module):
    """A latent for each vehicle, decoded jointly by the denoiser's architecture in one pass."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.decoder = Denoiser(width, blocks)
        self.future = nn.Linear(CHANNELS, width)
        self.posterior = nn.Sequential(Attention(width), nn.Linear(width, 2 * CHANNELS))
        self.log_spread = nn.Parameter(torch.full((CHANNELS,), -1.0))  # of the likelihood; learnt, so no KL weight

    def loss(self, seen: Tensor, coefficients: Tensor, conditions: Tensor) -> Tensor:
        """The negative evidence lower bound, less its constant, for each coefficient."""
        clean, tokens = (
            self.decoder.whitened(coefficients),
            self.decoder.conditioned(self.decoder.read(seen), conditions),
        )
        mean, log_spread = self.posterior(tokens + self.future(clean)).chunk(2, dim=-1)
        decoded = _decoded(self.decoder, mean + log_spread.exp() * torch.randn_like(mean), tokens)
        misfit = ((decoded - clean) / self.log_spread.exp()) ** 2 / 2 + self.log_spread
        divergence = (mean**2 + (2 * log_spread).exp() - 1) / 2 - log_spread
        return (misfit + divergence).mean((1, 2))


def train_cvae(
    fit: list[Group],
    stop: list[Group],
    schedule: Schedule,
    shape: tuple[int, int],
    *,
    seed: int,
    description: str | None,
) -> Denoiser:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        cvae = ConditionalVAE(*shape)
        cvae.decoder.standardize.adapt(torch.cat([group[0].flatten(0, 1) for group in fit]))
        cvae.decoder.colour.copy_(_square_root([group[1] for group in fit]))
        optimize(cvae, cvae.loss, fit, stop, schedule, seed=seed, description=description)
    return cvae.decoder


def _decoded(decoder: Denoiser, latent: Tensor, tokens: Tensor) -> Tensor:
    return decoder(latent, torch.zeros(1), tokens)


def ddim(denoiser: Denoiser, noisy: Tensor, tokens: Tensor, steps: int = PAPER.sampling.steps) -> Tensor:
    for time, next_time in pairwise(torch.linspace(1, 0, steps + 1)):
        clean = clean_estimate(noisy, denoiser(noisy, time, tokens), time)
        noisy = ddim_step(noisy, clean, clean, time, next_time)
    return noisy


# By their names in the paper's Table 2.
DESIGNS = {
    "RADE": Design(PET_ONLY, train_denoiser, ddim),
    "P-CVAE": Design(P_ONLY, train_cvae, _decoded),
    "Standard P-diffusion": Design(P_ONLY, train_denoiser, ddim),
}
