"""The one loop in which a planner drives episodes to their end."""

from collections.abc import Callable
from typing import Any, Protocol

from corner_metadrive.sim.outcome import Outcome


class Simulation(Protocol):
    """Running episodes: `Episodes` itself, or MetaDrive's world around one."""

    done: Any  # a flag for each episode

    def observe(self) -> Any: ...
    def step(self, actions: Any) -> object: ...
    def outcomes(self) -> list[Outcome]: ...


def roll_out(simulation: Simulation, act: Callable[[Any], Any]) -> list[Outcome]:
    while not simulation.done.all():
        simulation.step(act(simulation.observe()))
    return simulation.outcomes()
