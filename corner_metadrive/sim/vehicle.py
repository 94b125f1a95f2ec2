"""The ego: a kinematic bicycle about its box centre, without side slip.

It moves along its heading and turns at `speed * tan(steering) / wheelbase`. Braking stops it; it never reverses.
"""

import math

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import DT

MIN_ACCELERATION = -9.0  # m/s²
MAX_ACCELERATION = 3.0  # m/s²
MAX_STEERING = 0.6  # rad, at the front wheels
GRIP = 9.81  # m/s², the most that the tyres give, along and across together
WHEELBASE_SHARE = 0.6  # of the length
HARD_BRAKE = 4.0  # m/s²


def wheelbase(length: float) -> float:
    return WHEELBASE_SHARE * length


@kernel
def limit(speed: float, acceleration: float, steering: float, length: float) -> tuple[float, float]:
    """The nearest action that the vehicle can carry out. Steering gets the grip that acceleration leaves."""
    acceleration = min(max(acceleration, MIN_ACCELERATION), MAX_ACCELERATION)
    fastest = speed + max(acceleration, 0.0) * DT
    across = math.sqrt(GRIP**2 - acceleration**2)
    lock = min(MAX_STEERING, math.atan2(across * WHEELBASE_SHARE * length, fastest**2))
    return acceleration, min(max(steering, -lock), lock)


@kernel
def move(
    x: float, y: float, heading: float, speed: float, acceleration: float, steering: float, length: float, dt: float
) -> tuple[float, float, float, float]:
    """x, y, heading and speed `dt` seconds later, under an action that is within the limits."""
    after = speed + acceleration * dt
    distance = (speed + after) / 2 * dt if after >= 0 else speed**2 / (-2 * acceleration)
    turn = distance * math.tan(steering) / (WHEELBASE_SHARE * length)
    chord = heading + turn / 2
    return x + distance * math.cos(chord), y + distance * math.sin(chord), heading + turn, max(after, 0.0)
