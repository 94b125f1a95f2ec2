"""Late reactions, rare hard brakes and tight cut-ins. Left alone, SUMO's drivers never surprise the one behind."""

import libsumo
import numpy as np

from .drivers import Driver

FLOWING = 18.0  # m/s; slower cars surprise nobody
BRAKE_RATE = 1 / 800  # per car and second
BRAKE_DECELERATION = (1.5, 6.0)  # m/s²
BRAKE_DURATION = (1.0, 3.0)  # s
CUT_IN_RATE = 1 / 40  # looks for a tight gap, per car and second; few find one
CUT_IN_TTC = (3.5, 6.0)  # s, to the nearer conflict in the new lane, when the move starts
CUT_IN_GAP = 4.0  # m, at least, beyond SUMO's minGap
CLOSING_IN = 15.0  # s of TTC from which a late braker holds its speed
LEAST_TIME_GAP = 0.35  # s, below which it brakes whatever the TTC
BRAKING = -1.0  # m/s²; a driver who brakes harder than this has noticed
SIGHT = 150.0  # m
LEFT, RIGHT = 1, -1
BRAKE_BEYOND_COMFORT = 0b11011  # SUMO's default speed mode, less the bit that holds braking to `decel`
IGNORE_LEADER = 0b11010  # and less the one that keeps a safe speed
CHANGE_UNLESS_COLLIDING = 0b010101010101  # its default lane change mode, less the respect for others' safe gaps


def surprise(drivers: list[Driver], lanes: int, elapsed: float, rng: np.random.Generator) -> None:
    """Start the brakes and cut-ins that are due after `elapsed` seconds."""
    names = libsumo.vehicle.getIDList()
    for name in names:
        if (brakes_at := drivers[int(name)].brakes_at) is not None:
            _react_late(name, brakes_at, elapsed)
    chances = rng.random(len(names)) / elapsed
    for index in np.flatnonzero(chances < BRAKE_RATE + CUT_IN_RATE):
        name = names[index]
        if drivers[int(name)].truck or libsumo.vehicle.getSpeed(name) < FLOWING:
            continue
        if chances[index] < BRAKE_RATE:
            libsumo.vehicle.setSpeedMode(name, BRAKE_BEYOND_COMFORT)
            libsumo.vehicle.setAcceleration(name, -rng.uniform(*BRAKE_DECELERATION), rng.uniform(*BRAKE_DURATION))
            continue
        side = LEFT if rng.random() < 0.5 else RIGHT
        lane = libsumo.vehicle.getLaneIndex(name) + side
        if 0 <= lane < lanes and CUT_IN_TTC[0] < _ttc_beside(name, side) < CUT_IN_TTC[1]:
            libsumo.vehicle.setLaneChangeMode(name, CHANGE_UNLESS_COLLIDING)
            libsumo.vehicle.changeLane(name, lane, elapsed)


def _react_late(name: str, brakes_at: float, duration: float) -> None:
    vehicle = libsumo.vehicle
    vehicle.setSpeedMode(name, BRAKE_BEYOND_COMFORT)
    if vehicle.getAcceleration(name) > BRAKING and (leader := vehicle.getLeader(name, SIGHT)):
        speed, gap = vehicle.getSpeed(name), leader[1] + vehicle.getMinGap(name)
        closing = speed - vehicle.getSpeed(leader[0])
        if speed > FLOWING and max(brakes_at * closing, LEAST_TIME_GAP * speed) < gap < CLOSING_IN * closing:
            vehicle.setSpeedMode(name, IGNORE_LEADER)
            vehicle.setAcceleration(name, 0, duration)


def _ttc_beside(name: str, side: int) -> float:
    """The least TTC that the vehicle would have in the next lane; 0 if there is no room."""
    vehicle, least = libsumo.vehicle, np.inf
    leaders = vehicle.getLeftLeaders(name) if side == LEFT else vehicle.getRightLeaders(name)
    followers = vehicle.getLeftFollowers(name) if side == LEFT else vehicle.getRightFollowers(name)
    for neighbours, sign in ((leaders, 1), (followers, -1)):
        for other, gap in neighbours:
            closing = sign * (vehicle.getSpeed(name) - vehicle.getSpeed(other))
            if gap < CUT_IN_GAP:
                return 0.0
            if closing > 0:
                least = min(least, gap / closing)
    return least
