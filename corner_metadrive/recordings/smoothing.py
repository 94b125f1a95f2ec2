"""Whittaker smoothing: the curve on an even grid that best trades nearness to samples against its own differences.

scipy is slow to import, so import this only when it is needed.
"""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from corner_metadrive.scene import DT, Floats, to_frames

# What drivers do, by the order of the derivative: the size of a calm acceleration (m/s²) or jerk (m/s³), and how
# much of it, over time, makes a track e times less likely. The cost grows with the size and not with its square, so
# a hard brake that the samples insist on is not rounded off.
DRIVING = {2: (0.1, 0.2), 3: (0.1, 0.6)}
FIRST_GUESS = 10.0  # times the calm size
ROUNDS = 5
MANOEUVRE = to_frames(0.36)  # over which that size is averaged
OUTLIER = 3.0  # noises: a sample that is farther off counts for less


def whittaker(places: Floats, values: Floats, weights: Floats, penalties: Mapping[int, Floats], count: int) -> Floats:
    """(count, k) from values (samples, k) at ascending fractional `places` on the grid.

    `penalties` weigh each squared difference of an order.
    """
    # Solved as a correction to straight lines between the samples, which keeps the digits of far coordinates.
    start = np.column_stack([np.interp(np.arange(count), places, column) for column in values.T])
    below = np.minimum(places.astype(np.int64), count - 2)
    share = places - below
    left_over = weights[:, None] * (values - _at(start, places))
    bands, pull = np.zeros((max(penalties) + 1, count)), np.zeros_like(start)
    bands[1] = np.bincount(below, weights * share * (1 - share), count)
    for node, part in ((below, 1 - share), (below + 1, share)):
        bands[0] += np.bincount(node, weights * part**2, count)
        pull += np.column_stack([np.bincount(node, part * column, count) for column in left_over.T])
    for order, penalty in penalties.items():
        stencil, bent = np.diff(np.eye(order + 1), order)[:, 0], penalty[:, None] * np.diff(start, order, axis=0)
        for first in range(order + 1):
            rows = slice(first, count - order + first)
            pull[rows] -= stencil[first] * bent
            for second in range(first, order + 1):
                bands[second - first, rows] += stencil[first] * stencil[second] * penalty
    return np.asarray(start + solveh_banded(bands, pull, lower=True, check_finite=False))


def _at(curve: Floats, places: Floats) -> Floats:
    return np.column_stack([np.interp(places, np.arange(len(curve)), column) for column in curve.T])


def smooth_track(frames: Floats, positions: Floats, count: int, noise: float) -> Floats:
    """Positions at frames 0 to `count` - 1, from noisy ones at fractional `frames` from -1 to `count`."""
    places, count = (frames + 1).clip(0, count + 1), count + 2
    sizes = {order: np.full(count - order, FIRST_GUESS * calm) for order, (calm, _) in DRIVING.items()}
    weights = np.ones(len(frames))
    for _ in range(ROUNDS):
        penalties = {k: noise**2 * DT / (DRIVING[k][1] * size * DT ** (2 * k)) for k, size in sizes.items()}
        path = whittaker(places, positions, weights, penalties, count)
        weights = 1 / np.maximum(((positions - _at(path, places)) ** 2).sum(axis=1) / (OUTLIER * noise) ** 2, 1)
        for order, (calm, _) in DRIVING.items():
            squares = (np.diff(path, order, axis=0) ** 2).sum(axis=1) / DT ** (2 * order)
            sizes[order] = np.sqrt(np.abs(uniform_filter1d(squares, MANOEUVRE)) + calm**2)
    return path[1:-1]
