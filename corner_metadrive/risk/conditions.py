"""Linear conditions on motion along one axis: the form in which limits and risk targets reach the generator.

A table of conditions has a row each. With a vehicle's reading at a frame being

    POSITION * its position + SPEED * its speed over the 0.2 s around that frame,

a row asks that the reading of LEAD at LEAD_FRAME exceed that of REAR at REAR_FRAME by at least LEAST. Frames may be
fractions. Vehicle GROUND always reads 0. A row is DECISIVE if meeting it with equality puts the risk at its target.
"""

from typing import Any

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import DT, STEPS, Floats, to_frames

LEAD, LEAD_FRAME, REAR, REAR_FRAME, POSITION, SPEED, LEAST, DECISIVE = range(8)
COLUMNS = 8
GROUND = -1
SPAN = to_frames(0.2)  # over which a speed is measured: long enough to even out centimetre rounding
SPAN_STARTS = np.append(np.arange(0, STEPS - SPAN, SPAN), STEPS - SPAN)  # the spans that cover a future


def table(
    lead: Any, lead_frame: Any, rear: Any, rear_frame: Any,
    position: Any, speed: Any, least: Any, decisive: Any = False,
) -> Floats:  # fmt: skip
    """Conditions from columns that broadcast together."""
    columns = (lead, lead_frame, rear, rear_frame, position, speed, least, decisive)
    rows = np.empty((*np.broadcast(*columns).shape, COLUMNS))
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows.reshape(-1, COLUMNS)


@kernel
def slack(tracks: Floats, rows: Floats) -> Floats:
    """By how much each condition holds; negative where it is broken."""
    spare = np.empty(len(rows))
    for i in range(len(rows)):
        spare[i] = slack_of(tracks, rows, i)
    return spare


@helper
def slack_of(tracks: Floats, rows: Floats, i: int) -> float:
    lead, rear, position, speed = int(rows[i, LEAD]), int(rows[i, REAR]), rows[i, POSITION], rows[i, SPEED]
    ahead = (lead != GROUND) * reading(tracks, max(lead, 0), rows[i, LEAD_FRAME], position, speed)
    behind = (rear != GROUND) * reading(tracks, max(rear, 0), rows[i, REAR_FRAME], position, speed)
    return float(ahead - behind - rows[i, LEAST])


@helper
def reading(tracks: Floats, vehicle: int, frame: float, position: float, speed: float) -> float:
    total = position * sample(tracks, vehicle, frame)
    if speed:
        travel = sample(tracks, vehicle, frame + SPAN / 2) - sample(tracks, vehicle, frame - SPAN / 2)
        total += speed * travel / (SPAN * DT)
    return total


@helper
def sample(tracks: Floats, vehicle: int, frame: float) -> float:
    """A track of `tracks` (vehicles, frames) at a fraction of a frame."""
    whole = min(int(frame), STEPS - 1)
    # Unsigned indices spare numba the test for counting from the end.
    row = np.uint64(vehicle)
    before, after = tracks[row, np.uint64(whole)], tracks[row, np.uint64(whole + 1)]
    return float(before + (frame - whole) * (after - before))


@helper
def range_of(tracks: Floats, vehicle: int) -> tuple[float, float]:
    low = high = tracks[vehicle, 0]
    for frame in range(1, STEPS + 1):
        low, high = min(low, tracks[vehicle, frame]), max(high, tracks[vehicle, frame])
    return low, high


@helper
def put(
    rows: Floats, count: int, lead: int, lead_frame: float, rear: int, rear_frame: float, least: float, decisive: float
) -> int:
    """Write a condition on positions as row `count`, and return the new count."""
    rows[count, LEAD], rows[count, LEAD_FRAME] = lead, lead_frame
    rows[count, REAR], rows[count, REAR_FRAME] = rear, rear_frame
    rows[count, POSITION], rows[count, SPEED], rows[count, LEAST], rows[count, DECISIVE] = 1.0, 0.0, least, decisive
    return count + 1


@helper
def with_room(rows: Floats, count: int, more: int) -> Floats:
    """A table that begins with the first `count` rows, and has room for so many more."""
    if count + more <= len(rows):
        return rows
    larger = np.empty((2 * (count + more), COLUMNS))
    for i in range(count):
        for column in range(COLUMNS):
            larger[i, column] = rows[i, column]
    return larger
