"""One row of numbers for each vehicle of a history: its own motion, its neighbours, and its relation to the ego."""

import numpy as np

from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.scene import Floats

FEATURES = 66
SIZE_COLUMNS = slice(15, 17)  # the logs of length and width
UNSEEN = 150.0  # m: the gap to a neighbour that is not there


def features(kinematics: Kinematics) -> Floats:
    """(histories, vehicles, FEATURES). Long-tailed quantities are compressed; the networks standardize them."""
    return np.dstack([*_own(kinematics), *_neighbours(kinematics), *_to_ego(kinematics)])


def _own(k: Kinematics) -> list[Floats]:
    right, left = (np.take_along_axis(k.lane_edges, k.lane + side, axis=1) for side in (0, 1))
    accelerations = np.dstack([k.acceleration(2), k.acceleration(4), k.acceleration(4, 4), k.acceleration(4, 8)])
    is_ego = np.broadcast_to(np.arange(k.x.shape[1]) == 0, k.x.shape)
    return [
        k.vx, np.log(k.vx + 0.5), np.arcsinh(k.vy / 0.2), np.arcsinh(accelerations / 0.4), k.ax,
        k.y - (right + left) / 2, k.lane > 0, k.lane < k.lanes - 1, np.log(k.sizes), is_ego,
        np.full_like(k.x, np.log(k.x.shape[1])),
    ]  # fmt: skip


def _neighbours(k: Kinematics) -> list[Floats]:
    columns = []
    rows = np.arange(len(k.x))[:, None]
    for lanes_left in (0, 1, -1):
        for direction in (1, -1):
            nearest, gap = k.neighbour(lanes_left, direction)
            seen, gap = np.isfinite(gap), np.clip(gap, 0.0, UNSEEN)
            closing = seen * direction * (k.vx - k.vx[rows, nearest])
            columns += [np.log((gap + 2.0) / (k.vx + 2.0)), np.arcsinh(closing), np.arcsinh(10 * closing / (gap + 5))]
            if lanes_left == 0:
                columns += [np.log(gap + 2.0), seen * np.arcsinh(k.ax[rows, nearest] / 0.4)]
    return columns


def _to_ego(k: Kinematics) -> list[Floats]:
    along, across = k.x - k.x[:, :1], k.y - k.y[:, :1]
    lags = np.dstack([k.lags[:, :, 1, ::4], k.lags[:, :, ::2, -1]])
    return [
        np.arcsinh(along / 20), np.sign(along), across, k.lane == k.lane[:, :1], np.abs(k.lane - k.lane[:, :1]) == 1,
        np.arcsinh(np.sign(along) * (k.vx - k.vx[:, :1])), np.arcsinh(np.sign(along) * (k.ax - k.ax[:, :1]) / 0.4),
        np.arcsinh(np.sign(across) * k.vy / 0.2), np.arcsinh(np.sign(across) * k.vy[:, :1] / 0.2),
        np.arcsinh(lags), np.log(np.abs(lags) + 0.2), np.tanh(k.side_clearance[..., (0, 1, 2, 4, 8)]),
        np.sign(along) * np.arcsinh(k.lags[:, :, 1, -1] - k.lags[:, :, 1, 0]),
    ]  # fmt: skip
