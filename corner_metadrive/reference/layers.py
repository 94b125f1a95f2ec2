"""Layers that the reference and the denoiser share. A batch holds scenes of one vehicle count, so nothing is masked."""

import torch
from torch import Tensor, nn

HEADS = 4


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
        return (rows - self.mean) / self.spread


class Attention(nn.Module):
    """A pre-norm Transformer block over tokens (batch, tokens, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(tokens).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        read = nn.functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(read.transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


def with_ego(tokens: Tensor) -> Tensor:
    """Each vehicle's token with the ego's beside it."""
    return torch.cat([tokens, tokens[:, :1].expand_as(tokens)], dim=-1)
