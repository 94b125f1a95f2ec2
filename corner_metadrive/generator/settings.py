"""What the generator is asked for, and how it samples."""

from dataclasses import dataclass

from corner_metadrive.distribution import Distribution
from corner_metadrive.scene import History


@dataclass(frozen=True)
class Request:
    history: History
    reference: Distribution
    p: float
    target: float
    draw: int
    risk: str = "pet"
    encounter: str | None = None
    physical: bool = False


@dataclass(frozen=True)
class Sampling:
    steps: int = 6  # of DDIM
    scale: float = 1.0  # of classifier-free guidance. 0 is the null branch alone, 1 the conditioned branch alone.
    guided_steps: int = 2  # the last so many have risk guidance
    separated_steps: int = 2  # and the last so many of those keep the vehicles apart
    ego_mobility: float = 0.15  # the planner replaces the ego, so guidance would rather move the others
    handicap: float = (
        16.0  # squared surprise that p = 1 pays for an encounter that a planner cannot evade; 0 at p = 0.5
    )
    tries: int = 4  # noise paths for one request, at most
