"""The kinds of traffic, and which recording gets which."""

from dataclasses import dataclass

JAM, QUEUE_END, BREAKDOWN = "stop-and-go", "queue end", "breakdown"


@dataclass(frozen=True)
class Condition:
    kind: str
    flows: tuple[int, ...]  # vehicles per hour in each lane, from the right
    duration: float  # s recorded, which sets its share of the traffic's moments

    @property
    def lanes(self) -> int:
        return len(self.flows)

    @property
    def has_stops(self) -> bool:
        return self.kind in (JAM, QUEUE_END, BREAKDOWN)


LIGHT_2 = Condition("light", (550, 650), 350)
LIGHT_3 = Condition("light", (500, 600, 500), 280)
FREE_2 = Condition("free", (750, 1100), 160)
FREE_3 = Condition("free", (750, 1000, 1100), 140)
DENSE_2 = Condition("dense", (1200, 1900), 90)
DENSE_3 = Condition("dense", (1200, 1700, 1900), 80)
JAM_2 = Condition(JAM, (1100, 1600), 45)
JAM_3 = Condition(JAM, (1100, 1500, 1600), 40)
QUEUE_2 = Condition(QUEUE_END, (900, 1300), 24)
QUEUE_3 = Condition(QUEUE_END, (900, 1200, 1300), 24)
BREAKDOWN_3 = Condition(BREAKDOWN, (600, 750, 750), 36)

ROTATION = (
    FREE_3, LIGHT_2, DENSE_3, QUEUE_3, LIGHT_3, DENSE_2, JAM_3, FREE_2,
    DENSE_3, BREAKDOWN_3, FREE_3, DENSE_3, JAM_2, FREE_3, QUEUE_2, DENSE_2,
)  # fmt: skip


def condition_of(recording: int) -> Condition:
    """Recordings count from 1, as in highD."""
    return ROTATION[(recording - 1) % len(ROTATION)]
