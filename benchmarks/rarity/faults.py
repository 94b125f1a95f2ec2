"""The faults of reaction, as planners that drive in batches: replaying 200,000 futures takes nothing slower."""

from collections import deque

import numpy as np

from benchmarks.further_faults import NoClosingSpeed
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.scene import to_frames


class WeakBrakes(IDMMobil):
    """As in planners/faulty.py."""

    most = 2.0  # m/s²

    def act_batch(self, obs):
        return np.maximum(super().act_batch(obs), (-self.most, -np.inf))


class WornBrakes(WeakBrakes):
    most = 3.5


class LateReaction(IDMMobil):
    """As in planners/faulty.py."""

    def act_batch(self, obs):
        actions = super().act_batch(obs)
        if not obs["time"].any():
            self.queue = deque([np.zeros(len(actions))] * to_frames(1.2))
        self.queue.append(actions[:, 0].copy())
        actions[:, 0] = self.queue.popleft()
        return actions


class BlindToCutIns(IDMMobil):
    """As in planners/faulty.py."""

    def act_batch(self, obs):
        seen = obs["others"][:, : obs["valid"].sum(axis=1).max(), 1]
        if not obs["time"].any():
            self.believed = seen.copy()
            centres = (obs["lane_edges"][:, 1:] + obs["lane_edges"][:, :-1]) / 2
            self.centres = np.where(np.diff(obs["lane_edges"]) > 0, centres, np.inf).T[: obs["lanes"].max(), :, None]
        settled = (np.abs(seen - self.centres) < 0.5).any(axis=0)
        self.believed = seen[:] = np.where(settled, seen, self.believed)
        return super().act_batch(obs)


FAULTS = (WeakBrakes, WornBrakes, LateReaction, BlindToCutIns, NoClosingSpeed)
