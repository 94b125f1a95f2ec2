"""The torch modules that hold the layers' weights while they are trained. `arithmetic` has what they compute."""

from typing import TypeVar

import torch
from torch import Tensor, nn

from corner_metadrive.reference import arithmetic
from corner_metadrive.reference.arithmetic import Stored

Network = TypeVar("Network", bound=nn.Module)


def stored(network: nn.Module) -> Stored:
    return {name: each.cpu().double().numpy().copy() for name, each in network.state_dict().items()}


def loaded(blank: Network, weights: Stored) -> Network:
    blank.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return blank


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class Standardize(nn.Module):
    """Zero mean and unit spread for each column, as measured on the training clips."""

    mean: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def adapt(self, rows: Tensor) -> None:
        self.mean.copy_(rows.mean(0))
        self.spread.copy_(rows.std(0).clamp(min=0.05))

    def forward(self, rows: Tensor) -> Tensor:
        return arithmetic.standardized(self, rows)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return arithmetic.attention(self, tokens)
