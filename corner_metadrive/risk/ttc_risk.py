"""Minimum time to collision with the vehicle ahead, for car following (paper section 5.8)."""

import numpy as np

from corner_metadrive.risk.conditions import SPAN, SPAN_STARTS, table
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import Risk, register
from corner_metadrive.scene import DT, Floats, History

TTC_CAP = 20.0  # s
CEILING_MARGIN = 0.02  # s aimed beyond a target at the ceiling


def first_leader(history: History) -> int | None:
    """The nearest vehicle ahead in the ego's lane at the anchor."""
    x, y = history.positions[:, -1].T
    lane = history.road.lane_of(y)
    ahead = np.where((lane == lane[0]) & (x > x[0]), x, np.inf)
    return int(ahead.argmin()) if np.isfinite(ahead).any() else None


def _ttc(gap: Floats, closing: Floats, cap: float = TTC_CAP) -> Floats:
    return np.where(closing > 0, np.clip(gap / np.maximum(closing, 1e-9), 0.0, cap), cap)


@register
class TtcRisk(Risk):
    name = "ttc"
    cap = TTC_CAP
    subject = "car following"
    keeps_lanes = True
    most_at_cap = 0.5  # beyond it, there is no approach to speak of (paper 5.8)

    def eligible(self, history: History) -> bool:
        """The ego has a leader, and neither is on its way out of the lane."""
        leader = first_leader(history)
        if leader is None:
            return False
        y, sideways = history.positions[[0, leader], -1, 1], history.velocities[[0, leader], -1, 1]
        return bool((history.road.lane_of(y + 2.0 * sideways) == history.road.lane_of(y)).all())

    def covers(self, history: History, positions: Floats) -> bool:
        """The ego and its leader keep their lane throughout, with nobody coming between them."""
        leader, x, lane = first_leader(history), positions[..., 0], history.road.lane_of(positions[..., 1])
        if leader is None or (lane[[0, leader]] != lane[0, 0]).any():
            return False
        return not ((lane == lane[0]) & (x > x[0]) & (x < x[leader])).any()

    def by_vehicle(self, history: History, positions: Floats) -> Floats:
        starts = SPAN_STARTS[: np.searchsorted(SPAN_STARTS, positions.shape[1] - SPAN)]
        middle = (positions[:, starts + SPAN // 2] + positions[:, starts + SPAN // 2 + 1]) / 2
        where = np.concatenate([history.positions[:, -1:], middle], axis=1)
        speed = (positions[:, starts + SPAN, 0] - positions[:, starts, 0]) / (SPAN * DT)
        speed = np.column_stack([np.maximum(history.velocities[:, -1, 0], 0.0), speed])
        x, lane = where[..., 0], history.road.lane_of(where[..., 1])
        reach = (history.sizes[:, :1] + history.sizes[0, 0]) / 2
        gap = np.where((lane == lane[0]) & (x > x[0]), x - x[0] - reach, np.inf)
        return np.asarray(np.where(gap == gap.min(axis=0), _ttc(gap, speed[0] - speed), self.cap).min(axis=1))

    def anchors(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """TTC soon after the anchor, its least along each forecast, and what an unforeseen slowing would give."""
        x, speed = kinematics.forecast
        gap, closing = x - x[:, :1] - kinematics.reach[..., :1, None], speed[:, :1] - speed
        along = _ttc(gap, closing, 3 * self.cap)
        surprise = _ttc(gap[:, :, 0, 4], np.maximum(closing[:, :, 0, 4], 0.0) + 1.5, 3 * self.cap)
        guesses = np.maximum(np.dstack([along[:, :, 1, 1], along.min(axis=-1), surprise]), 2.0)
        return guesses, np.full_like(guesses, (0.05, 0.3, 0.15, 0.3, 0.3))

    def limits(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """The future starts at the anchor, so its least TTC is at most the TTC there."""
        leader, gap = kinematics.neighbour(0, 1)
        closing = kinematics.vx[:, 0] - np.take_along_axis(kinematics.vx, leader[:, :1], axis=1)[:, 0]
        ceiling = np.maximum(_ttc(gap[:, 0], closing), 1e-3)
        return ceiling, ceiling

    def conditions(self, history: History, x: Floats, y: Floats, target: float) -> Floats:
        """TTC >= q is linear: the gap, less q times the closing speed, is not negative."""
        leader = first_leader(history)
        assert leader is not None  # the history is eligible
        at_ceiling = target >= self.measure(history, history.positions[:, -1:]) - 1e-9
        middles, length = SPAN_STARTS + SPAN / 2, history.sizes[[0, leader], 0].mean()
        return table(leader, middles, 0, middles, 1.0, target + at_ceiling * CEILING_MARGIN, length, not at_ceiling)
