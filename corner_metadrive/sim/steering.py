"""Pure pursuit, for the built-in planners and the waypoint tracker."""

import math

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import Floats
from corner_metadrive.sim.vehicle import ACTUATOR_DELAY, ACTUATOR_LAG, STEERING_RATE, WHEELBASE

PREVIEW = 0.4  # s ahead of the ego at which its path is read, if it answers at once
MIN_LOOKAHEAD = 6.0  # m; a nearer point would make a crawling ego swerve
FURTHER = 3.0  # s of preview for each second that the steering is late; with under 2, pursuit weaves
USUAL_SWING = 3.0  # m/s² sideways that the steering has to build up or undo in a brisk lane change


@kernel
def slowness(vehicle: Floats, speed: float) -> float:
    """The seconds by which a controller must look further ahead in this vehicle, to stay steady."""
    angle = math.atan2(USUAL_SWING * vehicle[WHEELBASE], max(speed, MIN_LOOKAHEAD) ** 2)
    turning = max(angle / vehicle[STEERING_RATE] - PREVIEW / 2, 0.0)
    return FURTHER * (vehicle[ACTUATOR_DELAY] + vehicle[ACTUATOR_LAG]) + turning


@kernel
def pursue(ahead: float, left: float, heading: float, wheelbase: float) -> float:
    """The steering angle whose arc passes through a point, given in metres from the ego along the road's axes."""
    ahead = max(ahead, MIN_LOOKAHEAD)
    across = left * math.cos(heading) - ahead * math.sin(heading)
    return math.atan(wheelbase * 2 * across / (ahead**2 + left**2))
