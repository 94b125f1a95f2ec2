"""Asking for the kind of encounter: which histories can give it, and what it adds to guidance."""

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.risk.conditions import COLUMNS, LEAD, REAR, REAR_FRAME, SPAN, table
from corner_metadrive.risk.encounter import BRAKE_DROP, BRAKE_FRAMES, SIDEWAYS
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.scene import HORIZON, Floats, History, to_frames

ROLLING = 8.0  # m/s: slower vehicles can neither brake by BRAKE_DROP nor change lane in time
CLOSING = 1.0  # m/s² of relative acceleration that eligibility counts on
LATEST_BRAKE = to_frames(4.4)  # a later one would not be over before the ego gets there


def possible_witnesses(encounter: str, history: History) -> np.ndarray:
    """A mask of the vehicles that start in the right place."""
    x, y = history.positions[:, -1].T
    lanes_away = np.abs(history.road.lane_of(y) - history.road.lane_of(y[0]))
    if encounter == "cut_in":
        return np.asarray(lanes_away == 1)
    distance = np.where(lanes_away == 0, (x - x[0]) * (1 if encounter == "lead_brake" else -1), 0.0)
    return np.asarray((distance > 0) & (distance == distance[distance > 0].min(initial=np.inf)))


def can_give(encounter: str, history: History, reference: Distribution) -> bool:
    """Whether a vehicle in the right place is within easy reach of the targets of p = 0.1 to 0.99."""
    witnesses, mildest = possible_witnesses(encounter, history), reference.target(0.1)
    if mildest >= reference.top or not witnesses.any():
        return False
    k = Kinematics([history])
    x, speed = (array[0, :, 1, -1] for array in k.forecast)
    ahead = -1 if encounter == "follower" else 1
    gap, reach = ahead * (x - x[0]) - k.reach[0, :, 0], CLOSING * HORIZON**2 / 2
    pace = speed if ahead > 0 else speed[0]
    witnesses &= (gap - reach < pace * reference.target(0.99)) & (np.minimum(k.vx[0], k.vx[0, 0]) > ROLLING)
    if encounter == "cut_in":
        # It must end up between the ego and the ego's leader, with room for itself.
        lead = x[possible_witnesses("lead_brake", history)].min(initial=np.inf) - x[0]
        needed = pace * mildest + 2 * history.sizes[:, 0] + history.sizes[0, 0]
        witnesses &= (gap + reach / 2 > pace * mildest) & (lead + reach / 2 > needed) & (gap < lead)
    settled = abs(k.vy[0, 0]) < 0.4
    return bool(settled and witnesses.any())


def encounter_conditions(
    encounter: str, history: History, x: Floats, y: Floats, rows: Floats
) -> tuple[np.ndarray, Floats]:
    """Which of the PET conditions would give this encounter, and the further conditions that it needs."""
    witnesses, further = possible_witnesses(encounter, history), np.empty((0, COLUMNS))
    if encounter == "cut_in":
        witnesses &= np.sign(y[:, 0] - y[0, 0]) * (y[:, 0] - y[:, -1]) > SIDEWAYS
    wanted = witnesses[rows[:, REAR if encounter == "follower" else LEAD].astype(int)]
    if encounter == "lead_brake" and witnesses.any():
        leader = int(witnesses.argmax())
        speeds = x[leader, SPAN:] - x[leader, :-SPAN]
        start = int((speeds[:-BRAKE_FRAMES] - speeds[BRAKE_FRAMES:])[:LATEST_BRAKE].argmax()) + SPAN / 2
        further = table(leader, start, leader, start + BRAKE_FRAMES, 0.0, 1.0, BRAKE_DROP + 0.01)
        wanted &= rows[:, REAR_FRAME] > start + BRAKE_FRAMES + SPAN
    return wanted, further
