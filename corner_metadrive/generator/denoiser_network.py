"""The denoiser as torch trains it."""

import torch
from torch import Tensor, nn

from corner_metadrive.generator.basis import MODES
from corner_metadrive.generator.denoiser import CHANNELS, CONDITION, WAVES, Denoising
from corner_metadrive.reference.features import FEATURES
from corner_metadrive.reference.layers import Attention, Standardize, mlp


class Denoiser(Denoising, nn.Module):
    colour: Tensor  # (2, MODES, MODES): whitened coefficients times this are m/s²
    surprise: Tensor  # (2, MODES, MODES): likewise for what the history does not foretell. Guidance moves in it.

    def __init__(self, width: int = 64, blocks: int = 2) -> None:
        super().__init__()
        self.standardize = Standardize(FEATURES)
        self.history = mlp(2 * FEATURES, 2 * width, width)
        self.scene = Attention(width)
        self.request = mlp(width + CONDITION, width, width)
        self.time = mlp(WAVES, width, 2 * width)
        self.noisy = nn.Linear(CHANNELS, width)
        self.blocks = nn.Sequential(*(Attention(width) for _ in range(blocks)))
        self.out = nn.Linear(width, CHANNELS)
        nn.init.zeros_(self.out.weight)
        self.register_buffer("colour", torch.eye(MODES).repeat(2, 1, 1))
        self.register_buffer("surprise", torch.eye(MODES).repeat(2, 1, 1))
