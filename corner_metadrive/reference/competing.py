"""The default reference: competing encounters, each anchored on a kinematic guess.

The risk of a scene is the least over its vehicles, so its survival function is a product. Each vehicle offers a few
encounters. One happens with a learned chance, at a log-logistic value near its anchor. No bins limit the sharpness.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from corner_metadrive.reference.arithmetic import (
    Array,
    Stored,
    Weights,
    attention,
    library_of,
    mlp,
    sigmoid,
    standardized,
    with_ego,
)
from corner_metadrive.reference.features import FEATURES, features
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import ANCHORS, Risk
from corner_metadrive.scene import Floats

OFFSET = 0.01  # s added before taking logs, which leaves room for an atom at zero


def inputs_of(risk: Risk, kinematics: Kinematics) -> Floats:
    guesses, errors = risk.anchors(kinematics)
    return np.dstack([features(kinematics), np.log(guesses + OFFSET), np.log(errors)])


def encounters(weights: Any, inputs: Array) -> Array:
    """Log-odds, location and log scale of each encounter: (histories, 3, other vehicles, ANCHORS)."""
    xp = library_of(inputs)
    tokens = attention(weights.attend, mlp(weights.embed, with_ego(standardized(weights.standardize, inputs))))
    head = mlp(weights.head, with_ego(tokens)[..., 1:, :])
    odds, shift, spread = (head[..., start : start + ANCHORS] for start in range(0, 3 * ANCHORS, ANCHORS))
    anchor, log_error = inputs[:, 1:, FEATURES:-ANCHORS], inputs[:, 1:, -ANCHORS:]
    location = anchor + 3 * xp.exp(log_error) * shift
    return xp.stack([(3 * odds - 2).clip(max=12), location, log_error + 3 * xp.tanh(spread / 3)], axis=-3)


def cdf_of(parameters: Array, values: Array) -> Array:
    """At values (histories, points), without the atom at the top."""
    xp, flat = library_of(values), parameters.reshape(*parameters.shape[:-2], 1, -1)
    odds, location, log_scale = (flat[..., part, :, :] for part in range(3))
    reached = sigmoid((xp.log(values + OFFSET)[..., None] - location) * xp.exp(-log_scale))
    if xp is np:  # logs take most of the time, and only a gradient needs them
        return 1 - (1 - sigmoid(odds) * reached).prod(-1)
    return 1 - xp.log1p(-sigmoid(odds) * reached).sum(-1).exp()


class Competing:
    """Some fitted networks."""

    kind = "competing"

    def __init__(self, risk: Risk, stored: Sequence[Stored]) -> None:
        self.risk, self.stored, self._weights = risk, stored, Weights.side_by_side(stored)

    def __call__(self, kinematics: Kinematics) -> Callable[[Floats], Floats]:
        parameters = encounters(self._weights, inputs_of(self.risk, kinematics))
        return lambda values: cdf_of(parameters, values).mean(axis=0)
