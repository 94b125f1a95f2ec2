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
    patience: int | None = None  # epochs. With it the rate is constant; without, it falls to almost zero.

    def rate_share(self, step: int, steps: int) -> float:
        """A warm-up while Adam's moments settle, and a straight fall that leaves the last step 2 % of the rate."""
        return 1.0 if self.patience else min(step / 30, 1.0) * (1.02 - step / steps)
