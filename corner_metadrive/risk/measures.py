"""The risk measures that a request can be made on."""

from corner_metadrive.errors import InputError
from corner_metadrive.risk.pet import PET_CAP, min_pet
from corner_metadrive.scene import Floats, History


class PetRisk:
    name = "pet"
    cap = PET_CAP

    def measure(self, history: History, positions: Floats) -> float:
        return min_pet(positions, history.sizes).value


RISKS = {"pet": PetRisk()}


def risk_named(name: str) -> PetRisk:
    if name not in RISKS:
        raise InputError(f"Unknown risk {name!r}. Choose one of {', '.join(RISKS)}.")
    return RISKS[name]
