"""IDM/MOBIL with a fault that shows only in some situations: any flaw below, towards any of the vehicles below."""

import numpy as np

import corner_metadrive as cm

X, Y, SPEED, SIDEWAYS, _, LENGTH, WIDTH = range(7)

# Whom a flaw concerns, given the ego's row and the others'; and the words with which a pattern names that.
TRIGGERS = {
    "left": (lambda ego, others: others[..., Y] > ego[..., Y] + 0.7, r"left"),
    "right": (lambda ego, others: others[..., Y] < ego[..., Y] - 0.7, r"right"),
    "moving right": (lambda ego, others: others[..., SIDEWAYS] < -0.15, r"left"),
    "moving left": (lambda ego, others: others[..., SIDEWAYS] > 0.15, r"right"),
    "long": (lambda ego, others: others[..., LENGTH] > 8, r"truck"),
    "narrow": (lambda ego, others: others[..., WIDTH] < 1.2, r"motorbike"),
    "ego over 29 m/s": (lambda ego, others: ego[..., SPEED] > 29, r"ego speed of (25|30|35) m"),
    "ego over 22 m/s": (lambda ego, others: ego[..., SPEED] > 22, r"ego speed of (20|25|30) m"),
    "ego under 12 m/s": (lambda ego, others: ego[..., SPEED] < 12, r"(ego|lowest) speed under (5|10|15|20) "),
    "standing": (lambda ego, others: others[..., SPEED] < 0.5, r"standing"),
    "standing, ego over 15 m/s": (lambda ego, others: (others[..., SPEED] < 1) & (ego[..., SPEED] > 15), r"standing"),
}
FLAWS = ("unseen", "seen within 15 m", "placed 8 m further", "taken to keep pace")


class Planted(cm.IDMMobil):
    def __init__(self, trigger, flaw):
        super().__init__()
        self.trigger, self.flaw = trigger, flaw

    def act_batch(self, obs):
        ego, others = obs["ego"][:, None], obs["others"]
        concerned = np.broadcast_to(TRIGGERS[self.trigger][0](ego, others), obs["valid"].shape)
        ahead = others[..., X] - ego[..., X]
        if self.flaw == "unseen":
            obs["valid"] &= ~concerned
        elif self.flaw == "seen within 15 m":
            obs["valid"] &= ~(concerned & (ahead > 15))
        elif self.flaw == "placed 8 m further":
            others[..., X] += 8 * (concerned & (ahead > 0))
        else:
            others[..., SPEED] = np.where(concerned, ego[..., SPEED], others[..., SPEED])
        return super().act_batch(obs)


class Blind(cm.IDMMobil):
    """Sees nothing. It crashes only where something is asked."""

    def act_batch(self, obs):
        return super().act_batch({**obs, "valid": np.zeros_like(obs["valid"])})


class Swerving(cm.IDMMobil):
    """Pulls to one side, which is drawn by lot, until it hits somebody or leaves the road."""

    def reset_batch(self, histories, seeds):
        super().reset_batch(histories)
        self.sides = np.array(seeds) % 2 * 2 - 1

    def act_batch(self, obs):
        actions = super().act_batch(obs)
        actions[:, 1] = 0.02 * self.sides
        return actions
