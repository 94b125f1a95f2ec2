"""The risk measures that a request can be made on."""

from typing import Protocol

from corner_metadrive.errors import InputError
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.pet_risk import PetRisk
from corner_metadrive.risk.ttc_risk import TtcRisk
from corner_metadrive.scene import Floats, History


class Risk(Protocol):
    """A time in seconds between the ego and the others, at its least over a future. Smaller is more critical."""

    name: str
    cap: float
    lanes_held: bool  # whether the measure is defined only for futures in which the ego's lane keeps its vehicles

    def eligible(self, history: History) -> bool:
        """Whether a request can be made of this history."""

    def measure(self, history: History, positions: Floats) -> float:
        """The value of a future (vehicles, frames, 2), which may stop early."""

    def by_vehicle(self, history: History, positions: Floats) -> Floats:
        """The value that each vehicle alone would give. The least is `measure`."""

    def anchors(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """Guesses at `by_vehicle`, and their likely relative errors: each (histories, vehicles, guesses)."""

    def limits(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """For each history, the ceiling, where values pile up in an atom, and the bound that no future can pass."""

    def conditions(self, history: History, x: Floats, y: Floats, target: float) -> Floats:
        """Linear conditions on x under which, with y held, the value is at least `target`."""


RISKS: dict[str, Risk] = {"pet": PetRisk(), "ttc": TtcRisk()}


def risk_named(name: str) -> Risk:
    if name not in RISKS:
        raise InputError(f"Unknown risk {name!r}. Choose one of {', '.join(RISKS)}.")
    return RISKS[name]
