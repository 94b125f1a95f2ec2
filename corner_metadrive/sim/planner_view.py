"""An episode as its planner had it: what it commanded, planned and logged."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corner_metadrive.scene import Floats

Logged = float | bool | str | None


class Entries(NamedTuple):
    """The values that were logged under one name. Each holds until the next."""

    frames: list[int]
    values: list[Logged]


@dataclass(frozen=True, eq=False)
class PlannerView:
    # (frames - 1, 3): the acceleration and the steering that it asked for in each frame, before any limit; and the
    # steering that the wheels then had. The acceleration that followed is in the ego's next frame.
    commands: Floats
    waypoints: Floats = field(default_factory=lambda: np.empty((0, 4)))  # rows of frame, seconds from then, x and y
    log: dict[str, Entries] = field(default_factory=dict)

    def command_at(self, frame: int) -> Floats:
        """The last one stands in the frame in which the episode ends."""
        return self.commands[min(frame, len(self.commands) - 1)]

    def plan_at(self, frame: int) -> Floats:
        """(waypoints, 3): the latest plan, as seconds from when it was made, x and y."""
        made = self.waypoints[:, 0]
        return self.waypoints[made == made[made <= frame].max(initial=-1), 1:]

    def log_at(self, frame: int) -> dict[str, Logged]:
        latest = {name: int(np.searchsorted(each.frames, frame, "right")) for name, each in self.log.items()}
        return {name: self.log[name].values[count - 1] if count else None for name, count in latest.items()}
