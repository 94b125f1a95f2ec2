"""The clips that the reference of a measure is about."""

import numpy as np

from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.risk.measures import Risk


def population(clips: Clips, risk: Risk) -> np.ndarray:
    """A mask of the clips on which a measure is defined."""
    return np.array([risk.eligible(c.history) and risk.covers(c.history, c.positions) for c in clips], bool)
