"""The kinds of traffic, and which recording gets which."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Condition:
    kind: str
    demand: tuple[int, ...]  # vehicles per hour in each lane, from the right
    duration: float  # s recorded; chosen so that every condition gives about 850 complete clips

    @property
    def lanes(self) -> int:
        return len(self.demand)

    @property
    def jam(self) -> bool:
        return self.kind == "stop-and-go"


LIGHT_2 = Condition("light", (550, 650), 350)
LIGHT_3 = Condition("light", (500, 600, 500), 280)
FREE_2 = Condition("free", (750, 1100), 160)
FREE_3 = Condition("free", (750, 1000, 1100), 140)
DENSE_2 = Condition("dense", (1200, 1900), 90)
DENSE_3 = Condition("dense", (1200, 1700, 1900), 80)
JAM_2 = Condition("stop-and-go", (1100, 1600), 28)
JAM_3 = Condition("stop-and-go", (1100, 1500, 1600), 24)

ROTATION = (FREE_3, LIGHT_2, DENSE_3, LIGHT_3, DENSE_2, JAM_3, FREE_2, DENSE_3, FREE_3, DENSE_3, JAM_2, FREE_3)


def condition_of(recording: int) -> Condition:
    """Recordings count from 1, as in highD."""
    return ROTATION[(recording - 1) % len(ROTATION)]
