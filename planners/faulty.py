"""IDM/MOBIL with one realistic fault each. A regression suite should fail every one of them.

corner test regression -o runs/baseline
corner test regression --planner planners/faulty.py:WeakBrakes --baseline runs/baseline
"""

from collections import deque

import numpy as np

import corner_metadrive as cm

STEP = 0.04  # s


class LateReaction(cm.IDMMobil):
    """A queue has built up before the drive train, so throttle and brake arrive 1.2 s late."""

    def reset(self, history):
        self.queue = deque([0.0] * round(1.2 / STEP))

    def act(self, obs):
        acceleration, steering = super().act(obs)
        self.queue.append(acceleration)
        return self.queue.popleft(), steering


class WeakBrakes(cm.IDMMobil):
    """The comfort limit was left on for emergencies too."""

    def act(self, obs):
        acceleration, steering = super().act(obs)
        return max(acceleration, -2.0), steering


class BlindToCutIns(cm.IDMMobil):
    """The tracker moves a vehicle to its new lane only once it has settled there."""

    def reset(self, history):
        self.road = history.road
        self.believed = history.positions[1:, -1, 1]

    def act(self, obs):
        others = obs["others"].copy()
        y = others[: len(self.believed), 1]
        settled = abs(y - self.road.lane_centres[self.road.lane_of(y)]) < 0.5
        self.believed = y[:] = np.where(settled, y, self.believed)
        return super().act({**obs, "others": others})


class NoMirrorCheck(cm.IDMMobil):
    """The rear sensors are not wired in, so it changes lanes without looking back."""

    def act(self, obs):
        return super().act({**obs, "valid": obs["valid"] & (obs["others"][:, 0] > obs["ego"][0])})


class PhantomBraking(cm.IDMMobil):
    """About once a minute, the radar reports an obstacle that is not there, for 0.6 s."""

    def reset(self, history, seed):
        self.ghost_at = np.random.default_rng(seed).exponential(60.0)

    def act(self, obs):
        acceleration, steering = super().act(obs)
        return (-6.0 if 0 <= obs["time"] - self.ghost_at < 0.6 else acceleration), steering


class Dawdling(cm.IDMMobil):
    """Tuned for safety figures alone, it aims 20 % below the speed that it should drive at."""

    def act(self, obs):
        return super().act({**obs, "desired_speed": 0.8 * obs["desired_speed"]})


class Tailgating(cm.IDMMobil):
    """The time gap was set in the wrong place, and stays at 0.3 s."""

    def __init__(self):
        super().__init__(time_gap=0.3)


class Weaving(cm.IDMMobil):
    """The steering acts 0.28 s late, which the lane-keeping gains were not tuned for."""

    def reset(self, history):
        self.queue = deque([0.0] * round(0.28 / STEP))

    def act(self, obs):
        acceleration, steering = super().act(obs)
        self.queue.append(steering)
        return acceleration, self.queue.popleft()
