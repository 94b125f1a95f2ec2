"""The row that every speed benchmark reports."""

from typing import NamedTuple


class Row(NamedTuple):
    """One measurement of time or memory. Less is better."""

    name: str
    measured: float
    unit: str
    baseline: float | None  # what it is compared with, in the same unit and from the same run
    target: float | None  # the most that it may be, in the same unit
