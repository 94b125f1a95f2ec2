"""A trajectory planner: five times a second, it picks the briskest steady acceleration that keeps its distance.

corner sweep --planner planners/trajectory.py:Sampler --planner-arg time_gap=1.3
"""

import numpy as np

TIMES = np.arange(1, 13) * 0.25  # s from now
ACCELERATIONS = np.linspace(1.0, -9.0, 41)[:, None]  # m/s², one candidate each


def travel(speed, acceleration):
    """The distances and speeds at TIMES. Braking ends at a stop."""
    moving = np.where(speed + acceleration * TIMES < 0, speed / np.maximum(-acceleration, 1e-9), TIMES)
    return speed * moving + acceleration * moving**2 / 2, speed + acceleration * moving


class Sampler:
    rate = 5  # Hz; between plans, corner-metadrive tracks the last one

    def __init__(self, time_gap=1.0):
        self.time_gap = time_gap

    def reset(self, history):
        road = history.road
        self.centre = road.lane_centres[road.lane_of(history.positions[0, -1, 1])]
        self.speeds = {}  # by row: under imperfect sensors, vehicles come and go

    def plan(self, obs):
        x, y, speed, _, _, length, width = obs["ego"]
        others = obs["others"][obs["valid"]]
        before, self.speeds = self.speeds, dict(zip(np.flatnonzero(obs["valid"]), others[:, 2], strict=True))
        changes = [(now - before.get(row, now)) * self.rate for row, now in self.speeds.items()]
        distances, speeds = travel(speed, ACCELERATIONS)
        allowed = (speeds[:, -1] <= obs["desired_speed"]) | (ACCELERATIONS[:, 0] <= 0)
        for (ox, oy, ovx, ovy, _, olength, owidth), change in zip(others, changes, strict=True):
            if ox > x and min(abs(oy - y), abs(oy + ovy - y)) < (width + owidth) / 2 + 0.3:
                gaps = ox + travel(ovx, min(change, 0.0))[0] - x - distances - (length + olength) / 2
                # A gap that is too short now has to be right again by the end of the plan.
                allowed &= (gaps >= 1 + self.time_gap * speeds * TIMES / TIMES[-1]).all(axis=1)
        ahead = distances[allowed.argmax() if allowed.any() else -1]
        ys = self.centre + (y - self.centre) * np.exp(-ahead / max(3 * speed, 20))
        return np.column_stack([TIMES, x + ahead, ys])
