"""Asking for the kind of encounter: which histories can give it, and what it adds to guidance."""

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.risk.conditions import COLUMNS, GROUND, LEAD, REAR, REAR_FRAME, SPAN, table
from corner_metadrive.risk.encounter import BRAKE_DROP, BRAKE_FRAMES, SIDEWAYS
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.scene import DT, HORIZON, STEPS, Floats, History, to_frames

ROLLING = 8.0  # m/s: slower vehicles can neither brake by BRAKE_DROP nor change lane in time
CLOSING = 1.0  # m/s² of relative acceleration that eligibility counts on
LATEST_BRAKE = to_frames(4.4)  # a later one would not be over before the ego gets there
URGENT_START = to_frames(1.2)  # by then an urgent leader brakes,
URGENT_BRAKING, URGENT_DROP = 5.5, 20.0  # at so many m/s², until it has lost so many m/s or most of its speed
URGENT_TTC, URGENT_CLOSING = 1.4, 5.0  # s and m/s, when an urgent cut-in reaches the ego's path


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


def demands(
    encounter: str, history: History, x: Floats, y: Floats, rows: Floats, urgent: bool
) -> tuple[np.ndarray, Floats]:
    """Which of the PET conditions would give this encounter, and the further conditions that it needs.

    The least surprising way to a low PET is often an ego that fails to slow a little, which tests no planner. So an
    `urgent` leader brakes hard, and an urgent cut-in would be hit by an ego that held its speed.
    """
    witnesses, further = possible_witnesses(encounter, history), np.empty((0, COLUMNS))
    if encounter == "cut_in":
        witnesses &= np.sign(y[:, 0] - y[0, 0]) * (y[:, 0] - y[:, -1]) > SIDEWAYS
        level = (np.abs(y - y[0]) < (history.sizes[:, 1:] + history.sizes[0, 1]) / 2) & witnesses[:, None]
        if urgent and level.any():
            vehicle = int(level.sum(axis=1).argmax())
            further = _urgent_cut_in(history, vehicle, int(level[vehicle].argmax()))
    wanted = witnesses[rows[:, REAR if encounter == "follower" else LEAD].astype(int)]
    if encounter == "lead_brake" and witnesses.any():
        leader = int(witnesses.argmax())
        speeds = x[leader, SPAN:] - x[leader, :-SPAN]
        start = int((speeds[:-BRAKE_FRAMES] - speeds[BRAKE_FRAMES:])[:LATEST_BRAKE].argmax()) + SPAN / 2
        drop, frames = BRAKE_DROP + 0.01, float(BRAKE_FRAMES)
        if urgent:
            start, drop = min(start, URGENT_START), min(URGENT_DROP, 0.8 * history.velocities[leader, -1, 0])
            frames = max(drop / URGENT_BRAKING / DT, SPAN)
        further = table(leader, start, leader, start + frames, 0.0, 1.0, drop)
        wanted &= rows[:, REAR_FRAME] > start + BRAKE_FRAMES + SPAN
    return wanted, further


def _urgent_cut_in(history: History, vehicle: int, frame: int) -> Floats:
    """At `frame` the vehicle is clear ahead of an ego that holds its speed, and URGENT_TTC later it would not be."""
    step, length = history.velocities[0, -1, 0] * DT, history.sizes[[0, vehicle], 0].mean()
    later, ahead = min(frame + URGENT_TTC / DT, STEPS), history.positions[0, -1, 0] + length
    clear = table(vehicle, frame, GROUND, 0, 1.0, 0.0, ahead + step * frame + URGENT_CLOSING * (later - frame) * DT)
    return np.vstack([clear, table(GROUND, 0, vehicle, later, 1.0, 0.0, -ahead - step * later)])
