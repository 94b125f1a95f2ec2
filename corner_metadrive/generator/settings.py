"""How the generator samples."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    steps: int = 6  # of DDIM
    scale: float = 1.0  # of classifier-free guidance. 0 is the null branch alone, 1 the conditioned branch alone.
    guided_steps: int = 2  # the last so many have risk guidance
    separated_steps: int = 2  # and the last so many of those keep the vehicles apart
    ego_mobility: float = 0.15  # the planner replaces the ego, so guidance would rather move the others
    tries: int = 4  # noise paths for one request, at most
