"""The clips that the reference of a measure is about."""

import numpy as np

from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import DEFAULT_RISK


def population(clips: Clips, risk: Risk) -> np.ndarray:
    """A mask of the clips on which a measure is defined. Vehicles that leave were checked against the PET alone."""
    defined = np.array([risk.eligible(c.history) and risk.covers(c.history, c.positions) for c in clips], bool)
    return defined if risk.name == DEFAULT_RISK else defined & clips.complete
