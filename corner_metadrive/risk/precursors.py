"""What may trouble a planner that, unlike the yardstick, changes lanes. These only decide where samples are spent."""

import math

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.risk.yardstick import ANCHOR, STEP
from corner_metadrive.scene import Floats

# Each is taken around an ego that holds its speed and its place across the road.
(
    SPEED,  # m/s
    PRESSURE,  # how much a leader urges it to change lanes: a comfortable gap over the real one, squared
    MERGE_BESIDE,  # s to the nearest vehicle that moves towards the next lane, from beyond it
    MERGE_AHEAD,  # s to the nearest that moves towards its own lane
    PASSER,  # s to the nearest that comes up from behind in the next lane
    PASSED,  # s to the nearest that it comes up to in the next lane
    LEAD_GAP,  # m, at the start
) = range(7)
COUNT = 7
FAR = 20.0  # s or, times ten, m: nobody
STRIDE = 3  # steps between the moments that are looked at; speeds are measured over two of those
DECIDED_BY = 4.0  # s: a later urge to change lanes comes to nothing within the future
MOVING_OVER = 0.5  # m/s
IN_LANE, NEXT_LANE, BEYOND = 1.9, 3.9, 6.6  # m aside


@kernel
def precursors(tracks: Floats, speed: float, sizes: Floats) -> Floats:
    """`tracks` are as the yardstick takes them."""
    found = np.full(COUNT, FAR)
    found[SPEED], found[PRESSURE], found[LEAD_GAP] = speed, 0.0, 10 * FAR
    for vehicle in range(1, len(tracks)):
        track, length = tracks[vehicle], (sizes[0, 0] + sizes[vehicle, 0]) / 2
        for state in range(ANCHOR, len(track), STRIDE):
            time, before = (state - ANCHOR) * STEP, state - 2 * STRIDE
            ahead, aside = track[state, 0] - tracks[0, ANCHOR, 0] - speed * time, track[state, 1] - tracks[0, ANCHOR, 1]
            closing = speed - (track[state, 0] - track[before, 0]) / (2 * STRIDE * STEP)
            nearing = math.copysign(1.0, aside) * (track[before, 1] - track[state, 1]) / (2 * STRIDE * STEP)
            gap = max(abs(ahead) - length, 0.0)
            seconds = gap / max(math.copysign(1.0, ahead) * closing, 1.0)
            if nearing > MOVING_OVER and abs(aside) < BEYOND:
                column = MERGE_BESIDE if abs(aside) > NEXT_LANE else MERGE_AHEAD
                found[column] = min(found[column], seconds)
            if IN_LANE < abs(aside) < BEYOND - 1 and abs(closing) > 1 and ahead * closing > 0:
                column = PASSED if ahead > 0 else PASSER
                found[column] = min(found[column], seconds + abs(time - DECIDED_BY) / 2)
            if abs(aside) < IN_LANE and ahead > 0 and time <= DECIDED_BY:
                comfortable = 2.0 + max(speed * (1.2 + closing / 2.8), 0.0)  # IDM's, at its usual figures
                found[PRESSURE] = max(found[PRESSURE], (comfortable / max(gap, 1.0)) ** 2)
                found[LEAD_GAP] = min(found[LEAD_GAP], gap) if time == 0 else found[LEAD_GAP]
    return found


def merge_conflict(rows: Floats) -> Floats:
    """From 0 to 1, for rows of precursors: a reason to change lanes, and someone else moving over nearby."""
    nearest = np.minimum(rows[..., MERGE_BESIDE], rows[..., MERGE_AHEAD] + 1.0)
    return np.asarray(np.minimum(rows[..., PRESSURE], 1.0) * np.exp(-nearest / 2) * (nearest < FAR))
