"""The planner test of section 5.9 by the paper's rules: python -m benchmarks.quality.paper_planner [--data D]

`corner sweep` steers a bicycle model and stops at contact. Here the ego is a box that never turns, and it drives on
through any contact. So a replayed follower that has passed through it becomes its leader, and causes a hard brake.
Where the paper's text is silent, the rules are those of its authors' release (github.com/hhjj233/P-control-SG).
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.library.evaluation import Row
from corner_metadrive.library.library import Library
from corner_metadrive.request import PAPER_REQUESTS
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, FRAMES, STEPS, STOPPED, TOLERANCE, Floats, History, Road, Scenario

from .tables import Measured, markdown

# These are the paper's, and must not move with the product's defaults.
STANDSTILL_GAP = 2.0  # m, IDM's s0
ACCELERATION = 1.0  # m/s², IDM's a
COMFORTABLE_BRAKING = 2.0  # m/s², IDM's b
EXPONENT = 4  # IDM's delta
MIN_ACCELERATION = -9.0  # m/s²
GAP_FLOOR = 0.1  # m; IDM divides by the gap, which is negative during contact
MIN_TIME_GAP, MAX_TIME_GAP = 0.6, 1.5  # s
FOLLOWER_TIME_GAP = 1.5  # s that MOBIL takes the new follower to want
POLITENESS = 0.2
THRESHOLD = 0.2  # m/s² that a lane change must gain
SAFE_BRAKING = 4.0  # m/s² that a lane change may impose on the new follower
DECISION_FRAMES = round(0.4 / DT)
CHANGE_FRAMES = round(4.0 / DT)
IN_LANE = 0.3  # m of a vehicle's width inside a lane, for it to count as in it
HARD_BRAKE = 4.0  # m/s²
TET_THRESHOLD = 3.0  # s of TTC

SPREAD_COLUMNS = (
    ("lower_quartile", "Lower quartile", ".2f"),
    ("upper_quartile", "Upper quartile", ".2f"),
    ("at_request", f"Within {TOLERANCE:g} of p %", ".2%"),
)


class Vehicle(NamedTuple):
    x: float  # m, of its centre
    speed: float  # m/s along the road
    length: float  # m


class Traffic:
    """The other vehicles of a scenario, replayed."""

    def __init__(self, scenario: Scenario) -> None:
        self.x, y = scenario.positions[1:, :, 0], scenario.positions[1:, :, 1]  # (vehicles - 1, frames)
        self.speeds = np.gradient(self.x, DT, axis=1, edge_order=2)
        self.lengths, half_widths = scenario.sizes[1:, 0], scenario.sizes[1:, 1:] / 2
        self.occupies = [
            np.minimum(y + half_widths, left) - np.maximum(y - half_widths, right) > IN_LANE
            for right, left in pairwise(scenario.history.road.lane_edges)
        ]

    def in_lane(self, lane: int, frame: int) -> list[Vehicle]:
        rows = np.flatnonzero(self.occupies[lane][:, frame])
        return [Vehicle(self.x[row, frame], self.speeds[row, frame], self.lengths[row]) for row in rows]

    def leader(self, ego: Vehicle, lane: int, frame: int) -> Vehicle | None:
        ahead = [other for other in self.in_lane(lane, frame) if other.x >= ego.x]
        return min(ahead, key=lambda other: gap(ego, other), default=None)

    def follower(self, ego: Vehicle, lane: int, frame: int) -> Vehicle | None:
        behind = [other for other in self.in_lane(lane, frame) if other.x < ego.x]
        return min(behind, key=lambda other: gap(other, ego), default=None)


def gap(behind: Vehicle | None, ahead: Vehicle | None) -> float:
    """Metres from bumper to bumper: negative if they overlap along the road, and infinite if one is missing."""
    if behind is None or ahead is None:
        return math.inf
    return ahead.x - behind.x - (ahead.length + behind.length) / 2


@dataclass(frozen=True)
class Idm:
    desired_speed: float  # m/s
    time_gap: float  # s

    def acceleration(self, own: Vehicle, leader: Vehicle | None) -> float:
        free = 1 - (own.speed / max(self.desired_speed, STOPPED)) ** EXPONENT
        closing = 0.0 if leader is None else own.speed - leader.speed
        headway = self.time_gap + closing / (2 * math.sqrt(ACCELERATION * COMFORTABLE_BRAKING))
        wanted_gap = STANDSTILL_GAP + max(own.speed * headway, 0.0)
        crowding = (wanted_gap / max(gap(own, leader), GAP_FLOOR)) ** 2
        return max(ACCELERATION * (free - crowding), MIN_ACCELERATION)


def mobil(idm: Idm, ego: Vehicle, lane: int, road: Road, traffic: Traffic, frame: int) -> int:
    """The lane to be in. The follower that the ego would leave behind has no say."""
    staying = idm.acceleration(ego, traffic.leader(ego, lane, frame))
    best_lane, best_gain = lane, THRESHOLD
    for beside in (lane - 1, lane + 1):
        if not 0 <= beside < road.lanes:
            continue
        leader, follower = traffic.leader(ego, beside, frame), traffic.follower(ego, beside, frame)
        if gap(ego, leader) < 0 or gap(follower, ego) < 0:
            continue
        gain = idm.acceleration(ego, leader) - staying
        if follower is not None:
            theirs = Idm(follower.speed, FOLLOWER_TIME_GAP)  # it is taken to be at its desired speed
            behind_ego = theirs.acceleration(follower, ego)
            if behind_ego < -SAFE_BRAKING:
                continue
            gain += POLITENESS * (behind_ego - theirs.acceleration(follower, leader))
        if gain > best_gain:
            best_lane, best_gain = beside, gain
    return best_lane


class Track(NamedTuple):
    """What the planner drove."""

    positions: Floats  # (175, 2)
    speeds: Floats  # (175,), m/s along the road
    accelerations: Floats  # (174,), m/s², as IDM asked for them


def drive(scenario: Scenario) -> Track:
    """IDM and MOBIL in the ego's place, from its last observed state to the end of the future."""
    history, road, traffic = scenario.history, scenario.history.road, Traffic(scenario)
    x, y = history.positions[0, -1]
    ego = Vehicle(x, max(history.velocities[0, -1, 0], 0.0), history.sizes[0, 0])
    lane = int(road.lane_of(y))
    idm = _calibrated(history, ego, traffic.leader(ego, lane, 0))

    track = Track(np.tile((x, y), (FRAMES, 1)), np.full(FRAMES, ego.speed), np.empty(STEPS))
    change_ends = 0
    for frame in range(STEPS):
        # IDM comes before MOBIL: a leader that is too near causes a hard brake even if the ego leaves the lane at once.
        # From the next frame on, only the new lane's leader counts.
        acceleration = idm.acceleration(ego, traffic.leader(ego, lane, frame))
        if frame % DECISION_FRAMES == 0 and frame >= change_ends:
            chosen = mobil(idm, ego, lane, road, traffic, frame)
            if chosen != lane:
                lane, change_ends = chosen, frame + CHANGE_FRAMES
                start = track.positions[frame, 1]
                track.positions[frame:, 1] = _lane_change(start, road.lane_centres[lane], FRAMES - frame)
        speed = max(ego.speed + acceleration * DT, 0.0)
        ego = Vehicle(ego.x + speed * DT, speed, ego.length)
        track.positions[frame + 1, 0], track.speeds[frame + 1], track.accelerations[frame] = ego.x, speed, acceleration
    return track


def _calibrated(history: History, ego: Vehicle, leader: Vehicle | None) -> Idm:
    """IDM with the recorded driver's top speed and time gap."""
    observed = gap(ego, leader) / max(ego.speed, STOPPED)
    time_gap = min(max(observed, MIN_TIME_GAP), MAX_TIME_GAP) if observed > 0 else MAX_TIME_GAP
    return Idm(np.hypot(*history.velocities[0].T).max(), time_gap)


def _lane_change(start: float, end: float, frames: int) -> Floats:
    """y at each frame: half a cosine, then `end`."""
    elapsed = np.minimum(np.arange(frames) / CHANGE_FRAMES, 1.0)
    return start + (end - start) * (1 - np.cos(np.pi * elapsed)) / 2


class Measures(NamedTuple):
    """Of one drive."""

    rear_collision: bool
    hard_brake: bool
    pet: float  # s
    rear_tet: float  # s
    percentile: float  # of `pet` in the history's reference; at an atom, the middle of its interval
    at_request: bool | None  # whether any of that interval is within 0.05 of the request; None if there is no request


def measure(scenario: Scenario) -> Measures:
    track = drive(scenario)
    pet = min_pet([track.positions, *scenario.positions[1:]], scenario.sizes).value
    reference, p = scenario.reference, scenario.p
    return Measures(
        rear_collision=_rear_collision(scenario, track),
        hard_brake=bool(track.accelerations.min() < -HARD_BRAKE),
        pet=pet,
        rear_tet=_rear_tet(scenario, track),
        percentile=sum(reference.percentile(pet)) / 2,
        at_request=None if p is None else abs(reference.nearest_percentile(pet, p) - p) <= TOLERANCE,
    )


def _rear_collision(scenario: Scenario, track: Track) -> bool:
    """Whether the first vehicle whose axis-aligned box touches the ego's has its centre behind the ego's just then."""
    offsets = scenario.positions[1:] - track.positions
    reach = (scenario.sizes[1:] + scenario.sizes[0]) / 2
    frames, others = np.nonzero((np.abs(offsets) <= reach[:, None]).all(axis=-1).T)
    return bool(len(frames) and offsets[others[0], frames[0], 0] < 0)


def _rear_tet(scenario: Scenario, track: Track) -> float:
    """Seconds with a TTC under 3 s to any vehicle behind, in the lane of the ego's centre. Overlap has no TTC."""
    traffic, exposed = Traffic(scenario), 0
    for frame, (x, y) in enumerate(track.positions):
        ego = Vehicle(x, track.speeds[frame], scenario.sizes[0, 0])
        others = traffic.in_lane(scenario.history.road.lane_of(y), frame)
        exposed += any(0 < gap(other, ego) < TET_THRESHOLD * (other.speed - ego.speed) for other in others)
    return exposed * DT


def summarise(scenarios: Iterable[Scenario]) -> dict[str, Row]:
    """Table 6, a row for each request. A request whose target is a crash counts like any other."""
    groups = defaultdict(list)
    for scenario in scenarios:
        groups[scenario.label()].append(scenario)
    return {request: _row(group) for request, group in groups.items()}


def _row(scenarios: list[Scenario]) -> Row:
    drives = [measure(scenario) for scenario in scenarios]
    pets, percentiles = np.array([each.pet for each in drives]), np.array([each.percentile for each in drives])
    lower, median, upper = np.quantile(percentiles, [0.25, 0.5, 0.75])
    at_request = [each.at_request for each in drives]
    return {
        "rear_collision": np.mean([each.rear_collision for each in drives]),
        "hard_brake": np.mean([each.hard_brake for each in drives]),
        "pet_under_1s": np.mean(pets < 1),
        "median_pet": np.median(pets),
        "rear_tet": np.mean([each.rear_tet for each in drives]),
        "median_percentile": median,
        "lower_quartile": lower,
        "upper_quartile": upper,
        "at_request": None if None in at_request else np.mean(at_request),
    }


def library_rows(library: Library, histories: Sequence[History], draws: int | Sequence[int]) -> dict[str, Row]:
    """The rows of the recorded futures and of the paper's five requests."""
    return summarise([*map(library.recorded, histories), *library.generate_many(histories, PAPER_REQUESTS, draws)])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Print Table 6 by the paper's rules, beside the paper's values.")
    add = parser.add_argument
    add("--data", metavar="D", help="a library, or recordings, which are fitted once; the bundled traffic by default")
    add("--histories", type=int, default=96)
    add("--draws", type=int, default=3)
    given = parser.parse_args(arguments)
    try:
        library = Library.open(given.data)
        rows = library_rows(library, library.sample(given.histories), given.draws)
    except InputError as error:
        parser.error(str(error))
    print(*library.notices, sep="\n")
    print("Each cell is our figure, then the paper's on highD [in brackets]. Both are by the paper's rules.")
    print(f"The test pool: {given.histories} histories, {given.draws} draws.")
    print("Unlike in `corner sweep`, a drive with no encounter counts as within 0.05 if its interval reaches p.\n")
    print(markdown(6, [Measured(*row) for row in rows.items()], SPREAD_COLUMNS, only_measured=True))


if __name__ == "__main__":
    main()
