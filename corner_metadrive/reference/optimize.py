"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from corner_metadrive.progress import tracked
from corner_metadrive.reference.schedule import Schedule

Group = tuple[Tensor, ...]  # the examples of one vehicle count, each tensor with an example a row
Loss = Callable[..., Tensor]  # a group's tensors to one loss an example
CHECKS = 80  # on the stopping clips, at most


def batches(groups: Sequence[Group], size: int, rng: np.random.Generator) -> Iterator[Group]:
    """One epoch, shuffled."""
    cuts = [
        (group, rows)
        for group in groups
        for rows in np.array_split(rng.permutation(len(group[0])), math.ceil(len(group[0]) / size))
    ]
    for turn in rng.permutation(len(cuts)):
        group, rows = cuts[turn]
        yield tuple(tensor[torch.from_numpy(rows)] for tensor in group)


def mean_loss(loss: Loss, groups: Sequence[Group], device: str) -> float:
    """The same noise is drawn at every call, so that calls compare."""
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        parts = batches(groups, 512, np.random.default_rng(0))
        return float(torch.cat([loss(*(tensor.to(device) for tensor in part)) for part in parts]).mean())


def optimize(
    network: nn.Module, loss: Loss, fit: Sequence[Group], stop: Sequence[Group], schedule: Schedule,
    *, seed: int, device: str = "cpu", description: str | None = None,
) -> None:  # fmt: skip
    """Train with AdamW, and leave the network on the CPU with the weights that did best on the stopping clips.

    With no stopping clips, it keeps the last weights.
    """
    rng = np.random.default_rng(seed)
    per_epoch = sum(math.ceil(len(group[0]) / schedule.batch) for group in fit)
    epochs = math.ceil(min(max(schedule.epochs * per_epoch, schedule.least_steps), schedule.most_steps) / per_epoch)
    between_checks = math.ceil(epochs / CHECKS)
    network.to(device).train()
    optimizer = torch.optim.AdamW(network.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True)
    rates = LambdaLR(optimizer, lambda done: schedule.rate_share(done + 1, epochs * per_epoch))
    best, best_epoch, weights = np.inf, 0, copy.deepcopy(network.state_dict())
    for epoch in tracked(range(epochs), description or "", show=description is not None):
        for part in batches(fit, schedule.batch, rng):
            optimizer.zero_grad()
            (loss(*(tensor.to(device) for tensor in part)).sum() / schedule.batch).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            optimizer.step()
            rates.step()
        if not stop or (epochs - 1 - epoch) % between_checks:  # counted from the end, so the last epoch is checked
            continue
        if (score := mean_loss(loss, stop, device)) < best:
            best, best_epoch, weights = score, epoch, copy.deepcopy(network.state_dict())
        elif schedule.patience and epoch - best_epoch >= schedule.patience:
            break
    if stop:
        network.load_state_dict(weights)
    network.cpu().eval()
