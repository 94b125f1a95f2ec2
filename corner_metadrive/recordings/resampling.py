"""One track, from its own sample times to 25 Hz. scipy is slow to import, so import this only when it is needed."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression
from scipy.signal import savgol_coeffs

from corner_metadrive.recordings.smoothing import smooth_track
from corner_metadrive.scene import DT, Floats, to_frames

VELOCITY_WINDOW = to_frames(0.24) + 1  # positions
SLOPES = np.array([savgol_coeffs(VELOCITY_WINDOW, 2, 1, DT, pos=at, use="dot") for at in range(VELOCITY_WINDOW)])


def resample(frames: Floats, positions: Floats, count: int, noise: float = 0.0) -> Floats:
    """x, y, vx, vy at frames 0 to `count` - 1, from positions at fractional `frames`, with `noise` metres of it.

    Velocities come from the positions, so the two agree.
    """
    if noise:
        path = smooth_track(frames, positions, count, noise)
        path[:, 0] = isotonic_regression(path[:, 0]).x
    else:  # a monotone cubic does not overshoot, so a vehicle that stops does not roll back
        path = PchipInterpolator(frames, positions)(np.arange(count))
    velocities = _slopes(path)
    velocities[:, 0] = velocities[:, 0].clip(min=0)
    return np.hstack([path, velocities])


def _slopes(path: Floats) -> Floats:
    """As scipy's savgol_filter, which spends milliseconds a track on fitting the two ends anew."""
    half = VELOCITY_WINDOW // 2
    middle = np.column_stack([np.correlate(column, SLOPES[half]) for column in path.T])
    return np.vstack([SLOPES[:half] @ path[:VELOCITY_WINDOW], middle, SLOPES[half + 1 :] @ path[-VELOCITY_WINDOW:]])
