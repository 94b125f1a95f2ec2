"""Fitting the denoiser on recorded futures and their out-of-fold percentiles."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator import schedule as diffusion
from corner_metadrive.generator.basis import BASIS, encode
from corner_metadrive.generator.denoiser import condition
from corner_metadrive.generator.denoiser_network import Denoiser
from corner_metadrive.reference.features import features
from corner_metadrive.reference.optimize import Group, optimize
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.reference.training import grouped
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.scene import Clip, Floats, Ints

NULL_SHARE = 0.2  # of the training clips, whose condition is dropped
LEAST_SPREAD = 1e-3  # m/s²: keeps the whitening finite on data without motion in some mode


def label(pet: float, reference: Distribution) -> Floats:
    """The condition that would have asked for this outcome (paper Eq. 21)."""
    return condition(reference.nearest_percentile(pet, None), pet, reference)


def examples(clips: Sequence[Clip], conditions: Floats) -> list[Group]:
    """Features, coefficients (clips, 2, vehicles, MODES) and conditions."""
    pairs = [(clip.history, encode(clip.history, np.moveaxis(clip.positions, -1, 0))) for clip in clips]

    def columns(kinematics: Kinematics, rows: Ints) -> list[Floats]:
        return [features(kinematics), np.array([pairs[row][1] for row in rows]), conditions[rows]]

    return grouped([history for history, _ in pairs], columns)


def train_denoiser(
    fit: list[Group], stop: list[Group], schedule: Schedule, shape: tuple[int, int] = (64, 2),
    *, seed: int, device: str = "cpu", description: str | None = None,
) -> Denoiser:  # fmt: skip
    """`shape` is the denoiser's width and its number of blocks."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        denoiser = Denoiser(*shape)
        denoiser.standardize.adapt(torch.cat([group[0].flatten(0, 1) for group in fit]))
        denoiser.colour.copy_(_square_root([group[1] for group in fit]))

        def loss(features: Tensor, clean: Tensor, conditions: Tensor) -> Tensor:
            # Drawn on the CPU, so that a seed means the same on every device.
            time, kept = torch.rand(2, len(clean)).to(device)
            noisy, v = diffusion.noised(clean, torch.randn(clean.shape).to(device), time)
            tokens = denoiser.conditioned(denoiser.read(features), conditions * (kept[:, None] > NULL_SHARE))
            return ((denoiser(noisy, time, tokens) - v) ** 2).mean((1, 2))

        training, stopping = ([(f, denoiser.whitened(c), asked) for f, c, asked in part] for part in (fit, stop))
        optimize(denoiser, loss, training, stopping, schedule, seed=seed, device=device, description=description)
    with torch.no_grad():
        # From pure noise, the denoiser's estimate is the mean future of the history.
        misses = [c + denoiser(torch.zeros_like(c), torch.ones(1), denoiser.read(f)) for f, c, _ in stopping]
        denoiser.surprise.copy_(_square_root([denoiser.coefficients(miss) for miss in misses]))
    return denoiser


def _square_root(coefficients: list[Tensor]) -> Tensor:
    """R for each axis, with R'R the coefficients' second moment. Its rows move a vehicle less and less far."""
    rows = torch.cat([part.transpose(0, 1).flatten(1, 2) for part in coefficients], dim=1).double()
    root = torch.linalg.cholesky(rows.mT @ rows / rows.shape[1] + LEAST_SPREAD**2 * torch.eye(rows.shape[-1])).mT
    return torch.linalg.svd(root @ torch.from_numpy(BASIS), full_matrices=False).U.mT @ root
