"""MetaDrive policies. They run inside MetaDrive, on its own objects and its [steering, throttle] action.

corner sweep --planner planners/metadrive_policy.py:HighwayIDM
corner sweep --planner metadrive.policy.idm_policy:IDMPolicy
corner sweep --planner metadrive.policy.expert_policy:ExpertPolicy
"""

from metadrive.policy.idm_policy import IDMPolicy


class HighwayIDM(IDMPolicy):
    """MetaDrive's IDM, which aims at 30 km/h, set to hold the speed that it starts at."""

    def act(self, *args, **kwargs):
        if "NORMAL_SPEED" not in vars(self):
            self.NORMAL_SPEED = self.target_speed = max(self.control_object.speed_km_h, 30)
        return super().act(*args, **kwargs)
