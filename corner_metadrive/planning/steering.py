"""Pure pursuit, for IDM/MOBIL and the waypoint tracker."""

import math

from corner_metadrive.compiled import kernel
from corner_metadrive.sim.vehicle import WHEELBASE_SHARE

PREVIEW = 0.4  # s ahead of the ego, at which its path is read
MIN_LOOKAHEAD = 6.0  # m; a nearer point would make a crawling ego swerve


@kernel
def pursue(ahead: float, left: float, heading: float, length: float) -> float:
    """The steering angle whose arc passes through a point, given in metres from the ego along the road's axes."""
    ahead = max(ahead, MIN_LOOKAHEAD)
    across = left * math.cos(heading) - ahead * math.sin(heading)
    return math.atan(WHEELBASE_SHARE * length * 2 * across / (ahead**2 + left**2))
