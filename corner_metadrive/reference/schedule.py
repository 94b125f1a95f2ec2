"""How long and how fast a network is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    decay: float
    batch: int = 128
    least_steps: int = 0  # small data sets get more epochs,
    most_steps: int = 10**9  # and large ones fewer
    patience: int | None = None  # epochs. With it the rate is constant; without, it falls to zero.
