"""The families, each a function of its parameters. docs/designed.md defines them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from corner_metadrive.designed.actors import ONSET, Actor
from corner_metadrive.scene import DURATIONS, MAX_LANES
from corner_metadrive.sim.vehicle import FULL_BRAKING

KMH = 1 / 3.6  # m/s
LANE_WIDTH = 3.5  # m
SIZES = {"car": (4.6, 1.85), "truck": (16.5, 2.55), "motorbike": (2.2, 0.8)}
CAR = SIZES["car"]
SIDES = {"left": 1, "right": -1}
STEEPEST = 0.5  # a vehicle's sideways speed over its forward speed
GAP_USED = 0.8  # of its gap, by the scripted ego as it slows down
AFTERWARDS = 4.0  # s after everybody has settled
NEVER = DURATIONS[1]  # s of waiting that outlast any scenario
MOVING_OFF = 10.0  # s that a scenario goes on for, where its leader does
QUEUE = 3  # vehicles in each lane
QUEUE_GAP, QUEUE_TIME_GAP, STAGGER = 2.0, 1.0, 3.0  # m and s between those; m between the ends of two lanes

RANGES = {  # the least and the most of each number, and its unit
    "speed_kmh": (5.0, 200.0, "km/h"), "other_kmh": (0.0, 200.0, "km/h"), "slower_kmh": (0.0, 200.0, "km/h"),
    "gap": (0.5, 500.0, "m"), "time_gap": (0.2, 20.0, "s"), "sideways": (0.1, 3.0, "m/s"),
    "braking": (0.1, 12.0, "m/s²"), "offset": (-1.6, 1.6, "m"), "waits": (0.0, NEVER, "s"),
}  # fmt: skip
CHOICES: dict[str, list[Any]] = {"side": list(SIDES), "other": list(SIZES), "lanes": list(range(1, MAX_LANES + 1))}


class Stage(NamedTuple):
    lanes: int
    ego: Actor  # a driver who slows down steadily. Progress is measured against it.
    others: list[Actor]
    seconds: float  # that it needs


class Impossible(Exception):
    """Parameters that are each in range, and do not go together. The text says why, whatever their values."""


def cut_in(
    speed_kmh: float, slower_kmh: float, gap: float, sideways: float = 1.0, side: str = "left", other: str = "car"
) -> Stage:
    if slower_kmh > speed_kmh:
        raise Impossible("slower_kmh is more than speed_kmh")
    ego = _ego(speed_kmh, lane=side == "right")
    entering = _ahead_of(ego, gap, SIZES[other], (speed_kmh - slower_kmh) * KMH)
    entering = _changing(replace(entering, y=ego.y + SIDES[side] * LANE_WIDTH), -SIDES[side], sideways)
    return _stage(2, _slowing(ego, entering, gap), [entering])


def cut_out(
    speed_kmh: float, gap: float, sideways: float = 1.0, time_gap: float = 2.0, other_kmh: float = 0.0,
    side: str = "left", other: str = "car",
) -> Stage:  # fmt: skip
    ego = _ego(speed_kmh, lane=side == "right")
    leader = _changing(_ahead_of(ego, time_gap * ego.speed, CAR, ego.speed), SIDES[side], sideways)
    uncovered = _ahead_of(leader, gap, SIZES[other], _slower(other_kmh, speed_kmh))
    return _stage(2, _slowing(ego, uncovered, time_gap * ego.speed + CAR[0] + gap), [leader, uncovered])


def braking_leader(
    speed_kmh: float, braking: float, time_gap: float = 2.0, waits: float = NEVER, other: str = "car", lanes: int = 1
) -> Stage:
    ego = replace(_ego(speed_kmh), braking=min(braking, FULL_BRAKING), waits=waits if waits < NEVER else math.inf)
    leader = replace(_ahead_of(ego, time_gap * ego.speed, SIZES[other], ego.speed), braking=braking, waits=ego.waits)
    stage = _stage(lanes, ego, [leader])
    return stage._replace(seconds=stage.seconds + waits + MOVING_OFF) if waits < NEVER else stage


def standing_vehicle(
    speed_kmh: float, time_gap: float = 8.0, offset: float = 0.0, other: str = "car", lanes: int = 1
) -> Stage:
    ego = _ego(speed_kmh)
    standing = replace(_ahead_of(ego, time_gap * ego.speed, SIZES[other], 0.0), y=ego.y + offset)
    return _stage(lanes, _slowing(ego, standing, time_gap * ego.speed), [standing])


def queue_end(
    speed_kmh: float, time_gap: float = 8.0, other_kmh: float = 0.0, other: str = "car", lanes: int = 2
) -> Stage:
    ego, speed, queue = _ego(speed_kmh), _slower(other_kmh, speed_kmh), list[Actor]()
    for lane in range(lanes):
        last = _ahead_of(ego, time_gap * ego.speed + lane * STAGGER, CAR if lane else SIZES[other], speed)
        queue.append(replace(last, y=ego.y + lane * LANE_WIDTH))
        for _ in range(QUEUE - 1):
            queue.append(_ahead_of(queue[-1], QUEUE_GAP + QUEUE_TIME_GAP * speed, CAR, speed))
    return _stage(lanes, _slowing(ego, queue[0], time_gap * ego.speed), queue)


_ALL: list[Callable[..., Stage]] = [cut_in, cut_out, braking_leader, standing_vehicle, queue_end]
FAMILIES = {family.__name__: family for family in _ALL}


def _ego(speed_kmh: float, lane: int = 0) -> Actor:
    return Actor(CAR, 0.0, (lane + 0.5) * LANE_WIDTH, speed_kmh * KMH)


def _slower(other_kmh: float, speed_kmh: float) -> float:
    if other_kmh >= speed_kmh:
        raise Impossible("other_kmh is not below speed_kmh")
    return other_kmh * KMH


def _ahead_of(behind: Actor, gap: float, size: tuple[float, float], speed: float) -> Actor:
    return Actor(size, behind.x + (behind.size[0] + size[0]) / 2 + gap, behind.y, speed)


def _changing(actor: Actor, lanes_left: int, sideways: float) -> Actor:
    if sideways > STEEPEST * actor.speed:
        raise Impossible("sideways is over half the speed of the vehicle that changes lanes")
    return replace(actor, to_left=lanes_left * LANE_WIDTH, sideways=sideways)


def _slowing(ego: Actor, to: Actor, gap: float) -> Actor:
    needed = (ego.speed - to.speed) ** 2 / (2 * GAP_USED * gap)
    return replace(ego, braking=min(needed, FULL_BRAKING), final_speed=to.speed)


def _stage(lanes: int, ego: Actor, others: list[Actor]) -> Stage:
    settled = max(max(actor.braking_time, actor.changing_time) for actor in (ego, *others))
    return Stage(lanes, ego, others, ONSET + settled + AFTERWARDS)
