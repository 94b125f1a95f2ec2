"""The ego: a kinematic bicycle about its box centre, without side slip, behind its actuators.

It moves along its heading and turns at `speed * tan(steering) / wheelbase`. Braking stops it; it never reverses.
"""

import math

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.equipment import Vehicle
from corner_metadrive.scene import DT, Floats

MAX_STEERING = 0.6  # rad, at the front wheels
GRIP = 9.81  # m/s², the most that a car's tyres give, along and across together
FULL_BRAKING = Vehicle.max_braking  # m/s², of such a car and of all the traffic. Stronger brakes come with more grip.
HARD_BRAKE = 4.0  # m/s²
CLIP_SLACK = 1e-6  # an action at a limit may be past it by float32 rounding

# A vehicle's figures as kernels and `obs["vehicle"]` have them: in the order of `Vehicle`'s fields.
FIGURES = 8
LENGTH, WIDTH, WHEELBASE, MAX_BRAKING, MAX_ACCELERATION, STEERING_RATE, ACTUATOR_DELAY, ACTUATOR_LAG = range(FIGURES)

# The columns of the ego's track, after x, y and heading. From ACCELERATION on, they are of the step into that frame.
SPEED, ACCELERATION, LATERAL_ACCELERATION, REWARD = range(3, 7)
ASKED_PEDAL, ASKED_STEERING, PEDAL, STEERING = range(7, 11)  # within the limits; and as the actuators carried it out
COMMANDED_PEDAL, COMMANDED_STEERING = range(11, 13)  # as the planner gave it
TRACK_COLUMNS = 13


def figures_of(vehicle: Vehicle) -> Floats:
    return np.array(list(vars(vehicle).values()), np.float64)


@kernel
def limit(speed: float, acceleration: float, steering: float, vehicle: Floats) -> tuple[float, float]:
    """The nearest action that the vehicle can hold. Steering gets the grip that acceleration leaves."""
    acceleration = min(max(acceleration, -vehicle[MAX_BRAKING]), vehicle[MAX_ACCELERATION])
    fastest = speed + max(acceleration, 0.0) * DT
    grip = GRIP * max(vehicle[MAX_BRAKING] / FULL_BRAKING, 1.0)
    across = math.sqrt(grip**2 - acceleration**2)
    lock = min(MAX_STEERING, math.atan2(across * vehicle[WHEELBASE], fastest**2))
    return acceleration, min(max(steering, -lock), lock)


@helper
def _followed(track: Floats, frame: int, asked: int, present: float, vehicle: Floats, dt: float) -> float:
    """Where an actuator gets to from `present`. A delay between two frames mixes their commands."""
    late = round(vehicle[ACTUATOR_DELAY] / DT, 9)
    newer = max(frame + 1 - int(late), 0)  # frame 0 holds no command, which is what went before it
    goal = track[newer, asked] + late % 1 * (track[max(newer - 1, 0), asked] - track[newer, asked])
    return goal + (present - goal) * math.exp(-dt / vehicle[ACTUATOR_LAG]) if vehicle[ACTUATOR_LAG] > 0 else goal


@kernel
def actuate(
    track: Floats, frame: int, command: tuple[float, float], present: tuple[float, float], vehicle: Floats, dt: float
) -> bool:
    """Write a command into the next frame of `track`, with what the actuators do for `dt` seconds from `present`.

    Returns whether it was beyond a limit.
    """
    step, speed = track[frame + 1], track[frame, SPEED]
    step[COMMANDED_PEDAL], step[COMMANDED_STEERING] = command
    step[ASKED_PEDAL], step[ASKED_STEERING] = limit(speed, command[0], command[1], vehicle)
    pedal = _followed(track, frame, ASKED_PEDAL, present[0], vehicle, dt)
    steering, turn = _followed(track, frame, ASKED_STEERING, present[1], vehicle, dt), vehicle[STEERING_RATE] * dt
    step[PEDAL], step[STEERING] = limit(speed, pedal, min(max(steering, present[1] - turn), present[1] + turn), vehicle)
    beyond = max(abs(step[ASKED_PEDAL] - command[0]), abs(step[ASKED_STEERING] - command[1]))
    return max(beyond, abs(steering - present[1]) - turn) > CLIP_SLACK


@kernel
def move(
    x: float, y: float, heading: float, speed: float, acceleration: float, steering: float, wheelbase: float, dt: float
) -> tuple[float, float, float, float]:
    """x, y, heading and speed `dt` seconds later, under an action that is within the limits."""
    after = speed + acceleration * dt
    distance = (speed + after) / 2 * dt if after >= 0 else speed**2 / (-2 * acceleration)
    turn = distance * math.tan(steering) / wheelbase
    chord = heading + turn / 2
    return x + distance * math.cos(chord), y + distance * math.sin(chord), heading + turn, max(after, 0.0)
