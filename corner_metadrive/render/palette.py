"""The colours that videos, plots and the report share."""

import numpy as np

EGO = "#f58220"
WITNESS = "#2b7de9"
OTHER = "#b4b9c0"
SHARED_POINT = "#ffd83d"
PLAN = "#5ef0e0"
SENSED = "#ff8af0"
GHOST = "#ffffff"  # a baseline's ego
CONTACT = "#e5252a"
BRAKE_LIGHT = "#ff2a1e"
GLASS = "#1c2733"
ASPHALT = "#484c53"
MARKING = "#eceeee"
GRASS = "#6f9153"
_CALM_TO_CRITICAL = np.array(
    [[44, 123, 182], [26, 166, 150], [160, 180, 50], [240, 150, 30], [205, 30, 45], [90, 0, 60]]
)


def of_request(p: float) -> str:
    """From blue at p = 0.1 to red at 0.9, and darker in the tail."""
    channels = (np.interp(p, [0.1, 0.3, 0.5, 0.7, 0.9, 1.0], channel) for channel in _CALM_TO_CRITICAL.T)
    return "#" + bytes(map(round, channels)).hex()
