"""The user's vehicle in the place of a scenario's own ego."""

from dataclasses import replace

import numpy as np

from corner_metadrive.equipment import Vehicle, kind_of
from corner_metadrive.errors import InputError
from corner_metadrive.risk.demand import threat_in
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import DEMAND_TOLERANCE, Floats, History, Scenario

GAP_KEPT = 0.5  # of each gap at the anchor, at least: a vehicle that takes more is no longer in that situation


def suits(history: History, ego: Vehicle) -> bool:
    """Whether the recorded ego is of this vehicle's kind, and leaves it room."""
    if ego.length is None and ego.width is None:
        return True
    if ego.kind not in (None, kind_of(history.sizes[0, 0])):
        return False
    recorded, ours = _gaps(history, history.sizes[0]), _gaps(history, _size(history, ego))
    return bool(((ours > 0) & (ours >= GAP_KEPT * recorded)).any(axis=1).all())


def resized_history(history: History, ego: Vehicle) -> History:
    """With this vehicle on its ego's centre. One that would start inside another is refused."""
    if (ego.length is None and ego.width is None) or ((size := _size(history, ego)) == history.sizes[0]).all():
        return history
    was_clear, is_clear = ((_gaps(history, each) > 0).any(axis=1) for each in (history.sizes[0], size))
    if (was_clear & ~is_clear).any():
        raise InputError(
            f"An ego of {size[0]:g} by {size[1]:g} m would start inside another vehicle in history {history.number}. "
            "Let the run choose its own histories for this ego."
        )
    return replace(history, sizes=np.vstack([size, history.sizes[1:]]))


def resized(scenario: Scenario, ego: Vehicle) -> Scenario:
    """With this vehicle as its ego, and labels that are true of that."""
    history, positions = scenario.history, scenario.positions
    if scenario.family and ego.length not in (None, history.sizes[0, 0]):  # its gaps are from the front bumper
        shift = np.zeros((history.vehicles, 1, 2))
        shift[1:, :, 0] = (ego.length - history.sizes[0, 0]) / 2
        history, positions = replace(history, positions=history.positions + shift), positions + shift
    if (history := resized_history(history, ego)) is scenario.history:
        return scenario
    at_level = scenario.level is None or abs(threat_in(history, positions).demand - scenario.level) <= DEMAND_TOLERANCE
    value = risk_named(scenario.risk).measure(history, positions)
    return replace(scenario, history=history, positions=positions, value=value, sound=scenario.sound and at_level)


def _size(history: History, ego: Vehicle) -> Floats:
    return np.array([ego.length or history.sizes[0, 0], ego.width or history.sizes[0, 1]])


def _gaps(history: History, size: Floats) -> Floats:
    """(others, 2): from an ego of this size at the anchor, along the road and across it."""
    return np.abs(history.positions[1:, -1] - history.positions[0, -1]) - (history.sizes[1:] + size) / 2
