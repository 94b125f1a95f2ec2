"""Further faults for the gate's benchmark. They drive in batches only."""

import numpy as np

from corner_metadrive.planning.idm_mobil import IDMMobil


class Speeding(IDMMobil):
    """Aims 10 % above the desired speed."""

    def act_batch(self, obs):
        return super().act_batch({**obs, "desired_speed": 1.1 * obs["desired_speed"]})


class ShortSighted(IDMMobil):
    """Sees no further than 50 m."""

    def act_batch(self, obs):
        near = np.abs(obs["others"][..., 0] - obs["ego"][:, :1]) < 50
        return super().act_batch({**obs, "valid": obs["valid"] & near})


class NoClosingSpeed(IDMMobil):
    """Takes every vehicle to be as fast as the ego."""

    def act_batch(self, obs):
        obs["others"][..., 2] = obs["ego"][:, 2:3]
        return super().act_batch(obs)


class TrucksAsCars(IDMMobil):
    """Takes every vehicle to be 4.5 m by 1.8 m."""

    def act_batch(self, obs):
        obs["others"][..., 5:] = 4.5, 1.8
        return super().act_batch(obs)


class Dropouts(IDMMobil):
    """Sees nothing for 0.4 s in every 2 s."""

    def act_batch(self, obs):
        return super().act_batch({**obs, "valid": obs["valid"] & (obs["time"] % 2 < 1.6)[:, None]})


class OffCentre(IDMMobil):
    """Has the lane markings 0.8 m to the left of where they are."""

    def act_batch(self, obs):
        return super().act_batch({**obs, "lane_edges": obs["lane_edges"] + 0.8})


class BrakeFade(IDMMobil):
    """Gets 70 % of the braking that it asks for."""

    def act_batch(self, obs):
        actions = super().act_batch(obs)
        actions[:, 0] = np.maximum(actions[:, 0], 0.7 * actions[:, 0])
        return actions


class SlightWeaving(IDMMobil):
    """Steers 0.2 s late, which is barely unstable."""

    def act_batch(self, obs):
        actions = super().act_batch(obs)
        if not obs["time"].any():
            self.queue = [np.zeros(len(actions))] * 5
        self.queue.append(actions[:, 1].copy())
        actions[:, 1] = self.queue.pop(0)
        return actions


class DropsStanding(IDMMobil):
    """Above 15 m/s, takes what stands for clutter."""

    def act_batch(self, obs):
        clutter = (obs["others"][..., 2] < 1) & (obs["ego"][:, 2:3] > 15)
        return super().act_batch({**obs, "valid": obs["valid"] & ~clutter})


FAULTS = (
    DropsStanding,
    Speeding,
    ShortSighted,
    NoClosingSpeed,
    TrucksAsCars,
    Dropouts,
    OffCentre,
    BrakeFade,
    SlightWeaving,
)
