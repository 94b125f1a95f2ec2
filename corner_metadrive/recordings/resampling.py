"""One track, from its own sample times to 25 Hz. scipy is slow to import, so import this only when it is needed."""

from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression
from scipy.signal import savgol_coeffs

from corner_metadrive.scene import DT, Floats, to_frames

VELOCITY_WINDOW = to_frames(0.24) + 1  # positions


def resample(frames: Floats, positions: Floats, count: int, smoothing: float = 0.0) -> Floats:
    """x, y, vx, vy at frames 0 to `count` - 1, from positions at fractional `frames`. `smoothing` is in seconds.

    Velocities come from the positions, so the two agree.
    """
    # A monotone cubic does not overshoot, so a vehicle that stops does not roll back.
    path = PchipInterpolator(frames, positions)(np.arange(count))
    if smoothing:
        path = _local_quadratic(path, min(round(smoothing / DT), count - 2) | 1, 0)
        path[:, 0] = isotonic_regression(path[:, 0]).x
    velocities = _local_quadratic(path, VELOCITY_WINDOW, 1)
    velocities[:, 0] = velocities[:, 0].clip(min=0)
    return np.hstack([path, velocities])


def _local_quadratic(path: Floats, window: int, derivative: int) -> Floats:
    """As scipy's savgol_filter, which spends milliseconds a track on fitting the two ends anew."""
    weights, half = _weights(window, derivative), window // 2
    middle = np.column_stack([np.correlate(column, weights[half]) for column in path.T])
    return np.vstack([weights[:half] @ path[:window], middle, weights[half + 1 :] @ path[-window:]])


@cache
def _weights(window: int, derivative: int) -> Floats:
    return np.array([savgol_coeffs(window, 2, derivative, DT, pos=place, use="dot") for place in range(window)])
