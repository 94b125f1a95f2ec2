"""Who enters the road and when. Every vehicle has a size and a driver of its own."""

from dataclasses import dataclass

import numpy as np

from .conditions import JAM, QUEUE_END, Condition

TRUCK_SHARE = (0.65, 0.04, 0.0)  # by lane, from the right
CAR_SPEED = {2: (31.0, 37.0), 3: (31.0, 35.0, 39.5)}  # m/s, mean desired speed by lane
VAN_SHARE = 0.15  # of cars
ARTICULATED_SHARE = 0.7  # of trucks
PUSHY_SHARE = 0.2  # of cars in flowing traffic; they brake late, and accept small gaps
PUSHY_TTC = (3.0, 5.0)  # s at which they start to brake for a slower vehicle


@dataclass(frozen=True)
class Driver:
    depart: float  # s
    lane: int
    truck: bool
    length: float  # m
    width: float  # m
    speed: float  # m/s, desired
    time_gap: float  # s, desired
    brakes_at: float | None  # s of TTC; None leaves it to SUMO, whose drivers keep above about 9 s
    habits: dict[str, float]  # further attributes of SUMO's vType

    @property
    def is_ordinary_car(self) -> bool:
        return not self.truck and self.brakes_at is None


def draw_drivers(condition: Condition, until: float, rng: np.random.Generator) -> list[Driver]:
    """Poisson arrivals in each lane, in order of departure."""
    drivers = [
        _draw_driver(depart, lane, condition, rng)
        for lane, flow in enumerate(condition.flows)
        for depart in rng.uniform(0, until, round(flow * until / 3600))
    ]
    return sorted(drivers, key=lambda driver: driver.depart)


def _draw_driver(depart: float, lane: int, condition: Condition, rng: np.random.Generator) -> Driver:
    truck = bool(rng.random() < TRUCK_SHARE[lane])
    brakes_at = None
    habits = {
        "decel": 2.0,
        "emergencyDecel": 7.5,
        "minGap": 2.0,
        "maxSpeedLat": rng.lognormal(np.log(0.95), 0.19),
        "lcStrategic": -1,
        "lcAssertive": 1.3,
        "lcSpeedGainRemainTime": 0,
        "lcKeepRightAcceptanceTime": rng.uniform(15, 40),
    }
    if truck:
        length = rng.normal(16.5, 1.3) if rng.random() < ARTICULATED_SHARE else rng.uniform(7, 13)
        width, speed, time_gap = rng.normal(2.5, 0.05), rng.normal(24.5, 1.1), rng.lognormal(np.log(1.4), 0.35)
        habits |= {"accel": 0.8, "lcSpeedGain": 0.4, "lcKeepRight": 3}
    else:
        van = rng.random() < VAN_SHARE
        length, width = rng.normal((5.55, 2.08), (0.5, 0.08)) if van else rng.normal((4.45, 1.85), (0.35, 0.08))
        speed, time_gap = rng.normal(CAR_SPEED[condition.lanes][lane], 3.2), rng.lognormal(np.log(0.75), 0.5)
        habits |= {"accel": 1.4, "lcSpeedGain": 0.5, "lcKeepRight": 1}
        if condition.kind != JAM and rng.random() < PUSHY_SHARE:
            habits |= {"accel": 2.0, "decel": 4.0, "lcAssertive": rng.uniform(1.5, 3)}
            time_gap, brakes_at = 0.6 * time_gap, rng.uniform(*PUSHY_TTC)
    if condition.has_stops:
        habits |= {"lcMaxSpeedLatStanding": 0, "lcMaxSpeedLatFactor": 0.2}
    if condition.kind in (JAM, QUEUE_END):
        habits |= {"lcAssertive": 1}
        habits |= {"lcKeepRight": 0, "lcOvertakeRight": 1}  # queues keep their lanes, and pass on either side
    return Driver(depart, lane, truck, round(length, 2), round(width, 2), speed, time_gap, brakes_at, habits)
