"""Demand: the braking that the other vehicles' future asks of the ego. It is the same for every planner."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.errors import InputError
from corner_metadrive.risk.encounter import SIDEWAYS, brakes
from corner_metadrive.risk.yardstick import STEP, tracks_of, weakest_brake
from corner_metadrive.scene import DT, DURATIONS, Floats, History, Scenario, check_anchored, to_frames

THREATS = ("cut_in", "lead_brake", "slow_leader")
DEMAND_ENCOUNTERS = (*THREATS, "follower")  # those that a request by demand can name
CLOSE_BEHIND = 1.5  # s of time gap


class Threat(NamedTuple):
    """What sets a future's demand."""

    demand: float  # m/s²
    vehicle: int  # that a weaker brake would hit; with no demand, the leader at the end, or 0
    time: float  # s at which it would


class Rating(NamedTuple):
    """What every output says of a scenario. The names are those of the episode table."""

    demand: float
    rarity: float | None  # None without a library's exposure, or for a script of another length than its moments
    rarity_is_bound: bool | None  # the demand is beyond the data, and only known to be rarer than `rarity`
    threat: str


def demand(history: History, positions: ArrayLike) -> float:
    """The weakest brake, in m/s², with which a fixed driver who takes over from the ego keeps clear of what is ahead.

    `positions` is a future (vehicles, frames, 2), whose ego is not read. The result stops at 15: no brake would do.
    """
    if not isinstance(history, History):
        raise InputError(f"Expected a History, such as scenario.history, not {history!r:.60}.")
    wanted = f"({history.vehicles}, frames, 2), the ego first, that last {DURATIONS[0]:g} to {DURATIONS[1]:g} s"
    try:
        future = np.array(positions, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"positions must be numbers with shape {wanted}.") from None
    if future.shape[::2] != (history.vehicles, 2) or future.ndim != 3 or not _lasts_as_a_script(future):
        raise InputError(f"positions must have shape {wanted}, not {future.shape}.")
    future[0] = history.positions[0, -1]
    if not np.isfinite(future).all():
        raise InputError("positions holds NaN or infinity. Leave out the vehicles that were not seen throughout.")
    check_anchored(history, future)
    return threat_in(history, future).demand


def threat_in(history: History, positions: Floats) -> Threat:
    tracks, velocity = tracks_of(history.positions, positions), history.velocities[0, -1].copy()
    braking, vehicle, step = weakest_brake(tracks, velocity, history.sizes.copy(), history.road.lane_centres)
    return Threat(braking, vehicle, step * STEP)


def threat_kind(history: History, positions: Floats, threat: Threat) -> str:
    """One of THREATS, or "none" where nothing is asked."""
    if not threat.demand:
        return "none"
    track = positions[threat.vehicle, : to_frames(threat.time) + 1]
    first_lane, last_lane = history.road.lane_of(positions[threat.vehicle, [0, -1], 1])
    aside = track[0, 1] - history.positions[0, -1, 1]
    in_the_way = abs(aside) < history.sizes[[0, threat.vehicle], 1].mean() and first_lane == last_lane
    if not in_the_way and np.sign(aside) * (track[0, 1] - track[-1, 1]) > SIDEWAYS:
        return "cut_in"
    return "lead_brake" if brakes(track[:, 0]) else "slow_leader"


def is_followed(history: History) -> bool:
    """Whether a vehicle is close behind the ego in its lane, so that braking has a price."""
    (x, y), speed = history.positions[:, -1].T, history.velocities[:, -1, 0]
    gap, lane = x[0] - x - (history.sizes[0, 0] + history.sizes[:, 0]) / 2, history.road.lane_of(y)
    return bool(((lane == lane[0]) & (x < x[0]) & (gap < CLOSE_BEHIND * speed)).any())


def rating_of(scenario: Scenario, threat: Threat | None = None) -> Rating:
    """`threat` is the scenario's, if it is known already."""
    history, positions, exposure = scenario.history, scenario.positions, scenario.exposure
    threat = threat or threat_in(history, positions)
    kind = threat_kind(history, positions, threat)
    if exposure is None or not (exposure.is_telling and scenario.ranked):
        return Rating(threat.demand, None, None, kind)
    return Rating(threat.demand, exposure.rarity(threat.demand), not exposure.supports(threat.demand), kind)


def _lasts_as_a_script(future: Floats) -> bool:
    return bool(DURATIONS[0] <= round((future.shape[1] - 1) * DT, 9) <= DURATIONS[1])
