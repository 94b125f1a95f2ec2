"""The least move along one axis that meets a table of linear conditions.

A vehicle moves by a weighted sum of modes, and the cost is the sum of the squared weights. The modes are scaled to what
a history leaves open in natural traffic, so a cost of 9 is a three-sigma surprise. Thousands of conditions apply and a
handful bind, so each round hands the solver only those that have been seen broken.
"""

from typing import NamedTuple

import daqp
import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.risk.conditions import GROUND, LEAD, POSITION, REAR, SPEED, reading, slack
from corner_metadrive.scene import Floats, Ints

PRECISION = 2e-6  # m, or m/s
ROUNDS = 25
EQUALITY = 5  # DAQP's sense for a row that is always active
FIXED = 1e-14  # a squared gradient below this means that nothing can change the row


class Freedom(NamedTuple):
    modes: Floats  # (modes, frames)
    mobility: Floats  # (vehicles,): scales each vehicle's modes. 0 pins it.


class Move(NamedTuple):
    tracks: Floats  # (vehicles, frames)
    cost: float


def least_move(tracks: Floats, rows: Floats, freedom: Freedom, equal: int = -1) -> Move | None:
    """Meet every condition, and row `equal` with equality. None if that cannot be done."""
    spare = slack(tracks, rows)
    if equal < 0 and spare.min(initial=0.0) >= -PRECISION:
        return Move(tracks, 0.0)
    chosen = np.zeros(len(rows), np.bool_)
    move, left = Move(tracks, 0.0), spare
    for _ in range(ROUNDS):
        if not _choose(rows, left, chosen, equal, *freedom):
            return move
        picked = np.flatnonzero(chosen)
        matrix, vehicles = _gradients(rows[picked], *freedom)
        lower, is_equal = -spare[picked], picked == equal
        upper, sense = np.where(is_equal, lower, 1e30), is_equal.astype(np.intc) * EQUALITY
        size = matrix.shape[1]
        weights, _, status, _ = daqp.solve(np.eye(size), np.zeros(size), matrix, upper, lower, sense, primal_tol=1e-9)
        if status < 1:
            return None
        moved = tracks.copy()
        moved[vehicles] += freedom.mobility[vehicles, None] * weights.reshape(len(vehicles), -1) @ freedom.modes
        move, left = Move(moved, float(weights @ weights)), slack(moved, rows)
    return None


@kernel
def ease(rows: Floats, modes: Floats, mobility: Floats) -> Floats:
    """Each row's squared gradient: changing its slack by s, alone, costs s² over this."""
    total = np.zeros(len(rows))
    for i in range(len(rows)):
        for mode in range(len(modes)):
            lead, rear = _pull(rows, i, LEAD, modes, mode, mobility), _pull(rows, i, REAR, modes, mode, mobility)
            total[i] += (lead - rear) ** 2 if rows[i, LEAD] == rows[i, REAR] else lead**2 + rear**2
    return total


@kernel
def _pull(rows: Floats, i: int, side: int, modes: Floats, mode: int, mobility: Floats) -> float:
    """How far one mode moves the reading of a row's LEAD or REAR."""
    if rows[i, side] == GROUND:
        return 0.0
    return float(
        mobility[int(rows[i, side])] * reading(modes, mode, rows[i, side + 1], rows[i, POSITION], rows[i, SPEED])
    )


@kernel
def _choose(rows: Floats, spare: Floats, chosen: np.ndarray, equal: int, modes: Floats, mobility: Floats) -> bool:
    """Add the worst rows of each broken stretch, and a thin sample of the rest. False if there is nothing to add."""
    added = equal >= 0 and not chosen[equal]
    if added:
        chosen[equal] = True
    for i in range(len(rows)):
        if spare[i] >= -PRECISION or chosen[i]:
            continue
        first, last = max(i - 1, 0), min(i + 1, len(rows) - 1)
        worst = (spare[i] <= spare[first] or chosen[first]) and (spare[i] <= spare[last] or chosen[last])
        if (worst or i % 8 == 0 or not added) and ease(rows[i : i + 1], modes, mobility)[0] > FIXED:
            chosen[i] = added = True
    return added


@kernel
def _gradients(rows: Floats, modes: Floats, mobility: Floats) -> tuple[Floats, Ints]:
    """The rows as a matrix over the modes of the vehicles that they name, and those vehicles."""
    slot, vehicles, count = np.empty(len(mobility), np.int64), np.empty(len(mobility), np.int64), 0
    for vehicle in range(len(mobility)):
        for i in range(len(rows)):
            if mobility[vehicle] > 0 and (rows[i, LEAD] == vehicle or rows[i, REAR] == vehicle):
                slot[vehicle], vehicles[count] = count, vehicle
                count += 1
                break
    matrix = np.zeros((len(rows), count * len(modes)))
    for i in range(len(rows)):
        for side, sign in ((LEAD, 1.0), (REAR, -1.0)):
            vehicle = int(rows[i, side])
            for mode in range(len(modes) if vehicle != GROUND and mobility[vehicle] > 0 else 0):
                matrix[i, slot[vehicle] * len(modes) + mode] += sign * _pull(rows, i, side, modes, mode, mobility)
    return matrix, vehicles[:count]
