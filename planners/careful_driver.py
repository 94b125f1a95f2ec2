"""A careful human driver, with the reaction and braking figures of UN Regulation 157.

    corner sweep --planner planners/careful_driver.py:CarefulDriver

It keeps its lane, and acts on what it saw 0.75 s ago. The three figures below are the regulation's. When the driver
sees a danger is our own rule, so this is a yardstick and not the regulation's test.
"""

import math
from collections import deque

STEP = 0.04  # s
REACTION = 0.75  # s
BRAKE_JERK = 12.65  # m/s³
FULL_BRAKING = 0.774 * 9.81  # m/s²
DANGER = 3.0  # m/s² needed to avoid the vehicle ahead, beyond which the driver brakes fully


class CarefulDriver:
    def __init__(self, time_gap=1.6):
        self.time_gap = time_gap

    def reset(self, history):
        road = history.road
        self.centre = road.lane_centres[road.lane_of(history.positions[0, -1, 1] + history.velocities[0, -1, 1])]
        self.speeds = history.velocities[1:, -2, 0]
        self.seen_at = -2 * STEP
        self.decisions = deque([0.0] * round(REACTION / STEP))
        self.acceleration = 0.0

    def act(self, obs):
        self.decisions.append(self.decide(obs))
        self.acceleration = max(self.decisions.popleft(), self.acceleration - BRAKE_JERK * STEP)
        _, y, speed, sideways, _, length, _ = obs["ego"]
        lateral = 0.6 * (self.centre - y) - 1.5 * sideways
        return self.acceleration, math.atan(0.6 * length * lateral / max(speed, 5) ** 2)

    def decide(self, obs):
        x, y, speed, _, _, length, width = obs["ego"]
        others = obs["others"][obs["valid"]]
        slowing = (self.speeds - others[:, 2]) / (obs["time"] - self.seen_at)
        self.speeds, self.seen_at = others[:, 2], obs["time"]
        wanted = min(0.3 * (obs["desired_speed"] - speed), 1.0)
        for (ox, oy, ovx, ovy, _, olength, owidth), braking in zip(others.tolist(), slowing.tolist(), strict=True):
            # In the way now, or within 1.5 s.
            if ox <= x or min(abs(oy - y), abs(oy + 1.5 * ovy - y)) > (width + owidth) / 2 + 0.3:
                continue
            gap, closing = ox - x - (length + olength) / 2, max(speed - ovx, 0.0)
            room = max(gap - 1 - closing * REACTION, 0.1)
            if closing > 0 and closing**2 / (2 * room) + max(braking, 0.0) * min(speed / room, 1.0) > DANGER:
                return -FULL_BRAKING
            following = 0.1 * (gap - 2 - self.time_gap * speed) + 0.5 * (ovx - speed)
            wanted = min(wanted, max(following, -DANGER))
        return wanted
