"""The cosine-acceleration basis (paper Eq. 17). It keeps each vehicle's position and velocity at the anchor."""

import numpy as np

from corner_metadrive.scene import DT, FRAMES, HORIZON, Floats, History

MODES = 8
TIMES = np.arange(FRAMES) * DT
FREQUENCIES = np.arange(1, MODES)[:, None] * np.pi / HORIZON
BASIS = np.vstack([TIMES**2 / 2, (1 - np.cos(FREQUENCIES * TIMES)) / FREQUENCIES**2])  # (MODES, FRAMES), in s²
# Modes whose cost is the mean square of displacement and acceleration, for lateral repairs. Natural lateral motion
# would not do: there, a nudge away from the edge is the start of a lane change.
_ACCELERATIONS = np.vstack([np.ones(FRAMES), np.cos(FREQUENCIES * TIMES)])
LOCAL_MODES = np.linalg.inv(np.linalg.cholesky((BASIS @ BASIS.T + _ACCELERATIONS @ _ACCELERATIONS.T) / FRAMES)) @ BASIS
LEAST_SQUARES = np.linalg.pinv(BASIS)


def coasting(history: History) -> Floats:
    """Tracks at constant velocity. Tracks are (2, vehicles, FRAMES): x, then y."""
    return history.positions[:, -1].T[..., None] + history.velocities[:, -1].T[..., None] * TIMES


def decode(history: History, coefficients: Floats) -> Floats:
    """Tracks from coefficients (2, vehicles, MODES), which are accelerations in m/s²."""
    return np.ascontiguousarray(coasting(history) + coefficients @ BASIS)


def encode(history: History, tracks: Floats) -> Floats:
    """The coefficients whose tracks are nearest these."""
    return (tracks - coasting(history)) @ LEAST_SQUARES
