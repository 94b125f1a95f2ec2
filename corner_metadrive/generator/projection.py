"""The least move along one axis that meets a table of linear conditions, within each vehicle's own limits.

A vehicle moves by a weighted sum of modes, and the cost is the sum of the squared weights. The modes are scaled to what
a history leaves open in natural traffic, so a cost of 9 is a three-sigma surprise. Thousands of conditions apply and a
handful bind, so each round hands the solver only those that have been seen broken.
"""

from typing import NamedTuple

import daqp
import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.risk.conditions import (
    COLUMNS,
    GROUND,
    LEAD,
    POSITION,
    REAR,
    SPAN,
    SPEED,
    put,
    reading,
    slack,
    slack_of,
)
from corner_metadrive.scene import DT, STEPS, Floats, Ints

PRECISION = 2e-6  # m, or m/s
ROUNDS = 25
WORKING_ROWS = 800
EQUALITY = 5  # DAQP's sense for a row that is always active
BINDING = 3  # and for one that is at first taken to be at its lower bound
FIXED = 1e-14  # a squared gradient below this means that nothing can change the row


class Freedom(NamedTuple):
    """How the vehicles may move along one axis."""

    modes: Floats  # (modes, frames)
    mobility: Floats  # (vehicles,): scales each vehicle's modes. 0 pins it.
    accelerations: Floats  # (vehicles, 2): the least and the most, on a 0.2 s grid
    forward_only: bool


class Move(NamedTuple):
    tracks: Floats  # (vehicles, frames)
    cost: float


def least_move(tracks: Floats, rows: Floats, freedom: Freedom, equal: int = -1, most: float = np.inf) -> Move | None:
    """Meet every condition, and row `equal` with equality. None if that cannot be done at a cost of `most` or less."""
    working, known = np.empty((WORKING_ROWS, COLUMNS)), 0
    working[: int(equal >= 0)] = rows[equal : equal + 1]
    move, multipliers = Move(tracks, 0.0), np.zeros(0)
    for _ in range(ROUNDS):
        count = _add_broken(working, max(known, int(equal >= 0)), move.tracks, rows, PRECISION, *freedom)
        if count == known:
            return move if count < WORKING_ROWS else None
        matrix, vehicles = _gradients(working[:count], freedom.modes, freedom.mobility)
        lower, upper, sense = -slack(tracks, working[:count]), np.full(count, 1e30), np.zeros(count, np.intc)
        sense[:known] = BINDING * (multipliers < 0)  # the solver starts from the last round's answer
        if equal >= 0:
            upper[0], sense[0] = lower[0], EQUALITY
        size = matrix.shape[1]
        weights, _, status, info = daqp.solve(
            np.eye(size), np.zeros(size), matrix, upper, lower, sense, primal_tol=1e-9
        )
        if status < 1 or weights @ weights > most:  # further rounds only add to the cost
            return None
        multipliers = info["lam"]
        moved = _moved(tracks, vehicles, weights, freedom.modes, freedom.mobility)
        move, known = Move(moved, float(weights @ weights)), count
    return None


def keeps_to(tracks: Floats, rows: Floats, freedom: Freedom, tolerance: float) -> bool:
    """Whether nothing that could be mended is broken by more than the tolerance."""
    return not _add_broken(np.empty((1, COLUMNS)), 0, tracks, rows, tolerance, *freedom)


@kernel
def costs_alone(tracks: Floats, rows: Floats, modes: Floats, mobility: Floats) -> Floats:
    """What it would cost to meet each row exactly if it were the only one; negative where it is broken."""
    costs = np.empty(len(rows))
    for i in range(len(rows)):
        spare = slack_of(tracks, rows, i)
        costs[i] = spare * abs(spare) / max(_ease(rows, i, modes, mobility), FIXED)
    return costs


@helper
def _ease(rows: Floats, i: int, modes: Floats, mobility: Floats) -> float:
    """A row's squared gradient."""
    total = 0.0
    for mode in range(len(modes)):
        lead, rear = _pulls(rows, i, modes, mode, mobility)
        total += (lead - rear) * (lead - rear) if rows[i, LEAD] == rows[i, REAR] else lead * lead + rear * rear
    return total


@helper
def _pulls(rows: Floats, i: int, modes: Floats, mode: int, mobility: Floats) -> tuple[float, float]:
    """How far one mode moves the readings of a row's LEAD and REAR."""
    lead, rear = int(rows[i, LEAD]), int(rows[i, REAR])
    return (
        mobility[lead] * (lead != GROUND) * reading(modes, mode, rows[i, LEAD + 1], rows[i, POSITION], rows[i, SPEED]),
        mobility[rear] * (rear != GROUND) * reading(modes, mode, rows[i, REAR + 1], rows[i, POSITION], rows[i, SPEED]),
    )


@kernel
def _add_broken(
    working: Floats, count: int, tracks: Floats, rows: Floats, tolerance: float,
    modes: Floats, mobility: Floats, accelerations: Floats, forward_only: bool,
) -> int:  # fmt: skip
    """Add the worst rows of each broken stretch, a thin sample of the rest, and broken limits. Returns the count."""
    spare, known = slack(tracks, rows), count
    for i in range(len(rows)):
        if spare[i] < -tolerance and count < len(working):
            near_worst = spare[i] <= min(spare[max(i - 3, 0)], spare[min(i + 3, len(rows) - 1)])
            if (near_worst or i % 8 == 0 or count == known) and _ease(rows, i, modes, mobility) > FIXED:
                for column in range(COLUMNS):
                    working[count, column] = rows[i, column]
                count += 1
    for vehicle in range(len(tracks)):
        if mobility[vehicle] == 0:
            continue
        track = tracks[vehicle]
        for early in range(0, STEPS - SPAN, SPAN):
            late = min(early + SPAN, STEPS - SPAN)
            gained = (track[late + SPAN] - track[late] - track[early + SPAN] + track[early]) / (SPAN * DT)
            least = accelerations[vehicle, 0] * (late - early) * DT
            most = accelerations[vehicle, 1] * (late - early) * DT
            if not least - tolerance <= gained <= most + tolerance and count < len(working):
                lead, rear, bound = (late, early, least) if gained < least else (early, late, -most)
                count = put(working, count, vehicle, lead + SPAN / 2, vehicle, rear + SPAN / 2, bound, 0.0)
                working[count - 1, POSITION], working[count - 1, SPEED] = 0.0, 1.0
        before, reverses = np.inf, 0
        for frame in range(STEPS if forward_only else 0):  # it seldom does, and counting is quick
            reverses += tracks[vehicle, frame + 1] - tracks[vehicle, frame] < -tolerance
        for frame in range(STEPS if reverses else 0):
            step = track[frame + 1] - track[frame]
            if step < -tolerance and count < len(working):
                after = track[frame + 2] - track[frame + 1] if frame + 2 <= STEPS else np.inf
                if step <= min(before, after) or frame % 16 == 0:
                    count = put(working, count, vehicle, frame + 1.0, vehicle, float(frame), 0.0, 0.0)
            before = step
    return count


@kernel
def _moved(tracks: Floats, vehicles: Ints, weights: Floats, modes: Floats, mobility: Floats) -> Floats:
    moved = tracks.copy()
    for slot in range(len(vehicles)):
        for mode in range(len(modes)):
            weight = mobility[vehicles[slot]] * weights[slot * len(modes) + mode]
            for frame in range(tracks.shape[1]):
                moved[vehicles[slot], frame] += weight * modes[mode, frame]
    return moved


@kernel
def _gradients(rows: Floats, modes: Floats, mobility: Floats) -> tuple[Floats, Ints]:
    """The rows as a matrix over the modes of the vehicles that they name, and those vehicles."""
    slot, vehicles, count = np.empty(len(mobility), np.int64), np.empty(len(mobility), np.int64), 0
    for vehicle in range(len(mobility)):
        slot[vehicle] = 0  # of a vehicle that cannot move, whose pull is zero wherever it goes
        for i in range(len(rows) if mobility[vehicle] > 0 else 0):
            if rows[i, LEAD] == vehicle or rows[i, REAR] == vehicle:
                slot[vehicle], vehicles[count] = count * len(modes), vehicle
                count += 1
                break
    matrix = np.empty((len(rows), count * len(modes)))
    for i in range(len(rows)):
        for column in range(matrix.shape[1]):
            matrix[i, column] = 0.0
        for mode in range(len(modes) if count else 0):
            lead, rear = _pulls(rows, i, modes, mode, mobility)
            matrix[i, slot[int(rows[i, LEAD])] + mode] += lead
            matrix[i, slot[int(rows[i, REAR])] + mode] -= rear
    return matrix, vehicles[:count]
