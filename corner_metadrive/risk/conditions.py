"""Linear conditions on motion along one axis: the form in which limits and risk targets reach the generator.

A table of conditions has a row each. With a vehicle's reading at a frame being

    POSITION * its position + SPEED * its speed over the 0.2 s around that frame,

a row asks that the reading of LEAD at LEAD_FRAME exceed that of REAR at REAR_FRAME by at least LEAST. Frames may be
fractions. Vehicle GROUND always reads 0. A row is DECISIVE if meeting it with equality puts the risk at its target.
"""

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT, STEPS, Floats

LEAD, LEAD_FRAME, REAR, REAR_FRAME, POSITION, SPEED, LEAST, DECISIVE = range(8)
COLUMNS = 8
GROUND = -1
SPAN = 5  # frames over which a speed is measured
SPAN_STARTS = np.append(np.arange(0, STEPS - SPAN, SPAN), STEPS - SPAN)  # the spans that cover a future


def table(
    lead: object, lead_frame: object, rear: object, rear_frame: object,
    position: object, speed: object, least: object, decisive: object = False,
) -> Floats:  # fmt: skip
    """Conditions from columns that broadcast together."""
    columns = (lead, lead_frame, rear, rear_frame, position, speed, least, decisive)
    rows = np.empty((*np.broadcast(*columns).shape, COLUMNS))  # type: ignore[arg-type]
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows.reshape(-1, COLUMNS)


@kernel
def sample(tracks: Floats, vehicle: int, frame: float) -> float:
    """A track of `tracks` (vehicles, frames) at a fraction of a frame."""
    whole = min(int(frame), tracks.shape[1] - 2)
    return float(tracks[vehicle, whole] + (frame - whole) * (tracks[vehicle, whole + 1] - tracks[vehicle, whole]))


@kernel
def reading(tracks: Floats, vehicle: int, frame: float, position: float, speed: float) -> float:
    if vehicle == GROUND:
        return 0.0
    total = position * sample(tracks, vehicle, frame) if position else 0.0
    if speed:
        travel = sample(tracks, vehicle, frame + SPAN / 2) - sample(tracks, vehicle, frame - SPAN / 2)
        total += speed * travel / (SPAN * DT)
    return total


@kernel
def slack(tracks: Floats, rows: Floats) -> Floats:
    """By how much each condition holds; negative where it is broken."""
    spare = np.empty(len(rows))
    for i in range(len(rows)):
        lead = reading(tracks, int(rows[i, LEAD]), rows[i, LEAD_FRAME], rows[i, POSITION], rows[i, SPEED])
        rear = reading(tracks, int(rows[i, REAR]), rows[i, REAR_FRAME], rows[i, POSITION], rows[i, SPEED])
        spare[i] = lead - rear - rows[i, LEAST]
    return spare


@kernel
def put(
    rows: Floats, count: int, lead: int, lead_frame: float, rear: int, rear_frame: float, least: float, decisive: bool
) -> int:
    """Write a condition on positions as row `count`, and return the new count."""
    rows[count, LEAD], rows[count, LEAD_FRAME] = lead, lead_frame
    rows[count, REAR], rows[count, REAR_FRAME] = rear, rear_frame
    rows[count, POSITION], rows[count, SPEED], rows[count, LEAST], rows[count, DECISIVE] = 1.0, 0.0, least, decisive
    return count + 1
