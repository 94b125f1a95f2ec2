"""The risk measures that a request can be made on. A new one is a subclass of `Risk`, under `@register`."""

from abc import ABC, abstractmethod

import numpy as np

from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.options import OPTIONS
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.scene import BY_DEMAND, RECORDED, Floats, History

ANCHORS = 5  # guesses at each vehicle's value that a reference starts from
# A measure's name is also a keyword of requests, a key of suites and a setting of runs.
RESERVED = "p risk encounter draw draws histories filter planner source library suite version".split()  # noqa: SIM905


class Risk(ABC):
    """A time in seconds between the ego and the others, at its least over a future. Smaller is more critical."""

    name: str
    cap: float  # s: this value means that nothing came near
    subject = "any traffic"  # what `eligible` asks for, in words
    keeps_lanes = False  # the generator lets no vehicle enter or leave the ego's lane
    encounters: tuple[str, ...] = ()  # the kinds that can be requested; with any, guidance also tries lane changes
    most_at_cap = 1.0  # a history with more of its reference than this at the cap is too calm to be sampled

    @abstractmethod
    def by_vehicle(self, history: History, positions: Floats) -> Floats:
        """The value that each vehicle alone gives a future (vehicles, frames, 2); the cap for the ego itself."""

    @abstractmethod
    def conditions(self, history: History, x: Floats, y: Floats, target: float) -> Floats:
        """Linear conditions on x under which, with y held, the value is at least `target`: see `risk.conditions`."""

    def measure(self, history: History, positions: Floats) -> float:
        """The value of a future, which may stop early."""
        return float(self.by_vehicle(history, positions).min())

    def eligible(self, history: History) -> bool:
        """Whether a request can be made of this history."""
        return True

    def covers(self, history: History, positions: Floats) -> bool:
        """Whether the reference is about such a future: it is fitted on these, and the generator makes no other."""
        return True

    def anchors(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """Guesses at `by_vehicle`, and their likely relative errors: each (histories, vehicles, ANCHORS).

        These are spread over the whole range. Guesses from the kinematics give a sharper reference on less data.
        """
        guesses = np.broadcast_to(self.cap * np.geomspace(0.1, 0.9, ANCHORS), (*kinematics.x.shape, ANCHORS))
        return guesses, np.full_like(guesses, 0.3)

    def limits(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """For each history, the ceiling, where values pile up in an atom, and the bound that no future can pass."""
        caps = np.full(len(kinematics.x), float(self.cap))
        return caps, caps

    def check_encounter(self, encounter: str | None) -> None:
        if encounter is not None and not self.encounters:
            raise InputError(f"Encounters are kinds of PET, and {self.name.upper()} has none. Leave one out.")
        if encounter is not None:
            check_choice("encounter", encounter, self.encounters)

    @property
    def built_in(self) -> bool:
        return type(self).__module__.startswith(f"{__package__}.")


RISKS: dict[str, Risk] = {}


def register(measure: type[Risk]) -> type[Risk]:
    """From now on, fits learn a reference of this measure, and requests can name it."""
    name = measure.name
    taken = [*RESERVED, *BY_DEMAND, RECORDED, *OPTIONS, *(each.name for each in RISKS.values() if each.built_in)]
    if not (name.isidentifier() and name.islower()) or name in taken:
        raise InputError(f"A measure cannot be called {name!r}. Choose a lower-case word that is not in use.")
    RISKS[name] = measure()
    return measure


def risk_named(name: str) -> Risk:
    if name not in RISKS:
        raise InputError(f"Unknown risk {name!r}. Choose one of {', '.join(RISKS)}, or register it from Python first.")
    return RISKS[name]
