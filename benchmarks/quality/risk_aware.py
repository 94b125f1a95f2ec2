"""An experiment: the paper's last, risk-aware training stage (A.4), adapted to our guidance.

The paper penalizes a rollout's errors in percentile, PET and geometry. Guidance already gives the nearest future
without those errors, so here the penalty is the distance to that future.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from corner_metadrive.generator.basis import encode
from corner_metadrive.generator.denoiser import condition, shape_of
from corner_metadrive.generator.denoiser_network import Denoiser
from corner_metadrive.generator.sampler import Generator, _noise
from corner_metadrive.generator.schedule import noised
from corner_metadrive.generator.training import NULL_SHARE, examples
from corner_metadrive.library.models import Models
from corner_metadrive.library.training import Training
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.layers import loaded, stored
from corner_metadrive.reference.optimize import Group, optimize
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.request import RequestGrid
from corner_metadrive.risk.kinematics import by_vehicle_count
from corner_metadrive.scene import Floats

from .generators import ddim

REQUESTS = (0.1, 0.5, 0.9)
ROUNDS = 3  # each has new histories and noise, and guides the latest weights
CLIPS = 2000  # a round
SCHEDULE = Schedule(epochs=8, rate=1e-3, decay=0.05)  # of a round
WEIGHT = 0.5  # of the penalty, against the natural loss; 3 made the futures less realistic


def fine_tuned(models: Models, training: Training, schedule: Schedule = SCHEDULE) -> Denoiser:
    denoiser = loaded(Denoiser(*shape_of(models.generator.stored)), models.generator.stored)
    sampling = replace(models.generator.sampling, tries=1)
    labels, rng = training.labels(), np.random.default_rng(training.seed)

    def loss(seen: Tensor, natural: Tensor, label: Tensor, noise: Tensor, asked: Tensor, guided: Tensor) -> Tensor:
        tokens, (time, kept) = denoiser.read(seen), torch.rand(2, len(seen))
        noisy, v = noised(denoiser.whitened(natural), torch.randn_like(noise[:, 0]), time)
        denoised = denoiser(noisy, time, denoiser.conditioned(tokens, label * (kept[:, None] > NULL_SHARE)))
        requested = denoiser.conditioned(tokens.repeat_interleave(len(REQUESTS), dim=0), asked.flatten(0, 1))
        miss = ddim(denoiser, noise.flatten(0, 1), requested, sampling.steps) - denoiser.whitened(guided.flatten(0, 1))
        return ((denoised - v) ** 2).mean((1, 2)) + WEIGHT * (miss**2).reshape(len(seen), -1).mean(1)

    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(training.seed)
        for draw in range(ROUNDS):
            latest = replace(models, generator=Generator(stored(denoiser), sampling))
            rows = rng.permutation(len(labels))[:CLIPS]
            parts = np.split(rows, [len(rows) * 9 // 10])
            fit, stop = (_with_guided(latest, training.fit.take(part), labels[part], draw) for part in parts)
            optimize(denoiser, loss, fit, stop, schedule, seed=draw, description=f"Risk-aware stage, round {draw + 1}")
    return denoiser


def _with_guided(models: Models, clips: Clips, labels: Floats, draw: int) -> list[Group]:
    """The natural examples, each with the noise, the condition and the guided coefficients of every request."""
    histories = [clip.history for clip in clips]
    references, groups = models.references["pet"](histories), []
    for rows, natural in zip(by_vehicle_count(histories), examples(clips, labels), strict=True):
        requests = list(RequestGrid([histories[row] for row in rows], "p", REQUESTS, [draw]))
        theirs = [references[row] for row in rows for _ in REQUESTS]
        columns = (
            [_noise(request, 1) for request in requests],
            [condition(*request.goal(each), each) for request, each in zip(requests, theirs, strict=True)],
            [encode(each.history, np.moveaxis(each.positions, -1, 0)) for each in models.generator(requests, theirs)],
        )
        tensors = (torch.from_numpy(np.asarray(column, np.float32)).unflatten(0, (len(rows), -1)) for column in columns)
        groups.append((*natural, *tensors))
    return groups
