"""What came of one episode: its row of the episode table, and the tracks that were driven."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from corner_metadrive.risk.demand import rating_of, threat_in
from corner_metadrive.risk.encounter import encounter_type
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.risk.pet import Pet, min_pet
from corner_metadrive.risk.situation import side_of, situation_of, size_of
from corner_metadrive.scene import DEFAULT_RISK, DT, Floats, Scenario
from corner_metadrive.sim.escape import Crash, Driven, Escape, find_escape
from corner_metadrive.sim.fault import classify_collision
from corner_metadrive.sim.metrics import MOTION, PROXIMITY, motion, proximity
from corner_metadrive.sim.observation import desired_speed
from corner_metadrive.sim.planner_view import PlannerView
from corner_metadrive.sim.poses import LAG
from corner_metadrive.sim.vehicle import SPEED

LEAST_DISTANCE = 2.0  # m: progress in a standing jam is not a ratio of two tiny numbers

# The columns of a row and their types. Any may be None; docs/metrics.md defines them.
SCHEMA: dict[str, type] = {
    "episode_id": str, "kind": str, "name": str, "family": str, "parameters": str,
    "history": int, "cluster": str, "vehicles": int, "p": float, "draw": int, "risk": str,
    "requested_encounter": str, "request_met": bool, "target": float, "generated_value": float,
    "generated_percentile": float, "generated_percentile_low": float, "generated_percentile_high": float,
    "requested_rarity": float, "requested_demand": float, "demand": float, "rarity": float, "rarity_is_bound": bool,
    "threat": str, "ego_speed": float, "lanes": int, "follower_time_gap": float, "threat_vehicle": int,
    "threat_side": str, "threat_size": str, "threat_covered": bool, "threat_onset": float, "threat_gap": float,
    "threat_speed": float, "threat_closing_speed": float, "threat_lowest_speed": float, "threat_sideways_speed": float,
    "threat_braking": float,
    "status": str, "duration": float, "pet": float, "value": float, "percentile": float, "percentile_low": float,
    "percentile_high": float, "encounter": str, "witness": int, "witness_side": str, "witness_size": str,
    "collision": str, "rear_collision": bool,
    "contact_time": float, "closing_speed": float, "impact_speed": float, "at_fault": bool, "fault_rule": str,
    "severity": float, "avoidable": bool, "escape": str, "careful_driver_avoids": bool,
    "careful_driver_got_past": bool, "off_road": bool, "hard_brake": bool, "hard_brake_time": float,
    "later_brake_time": float, "min_acceleration": float, "rear_tet": float, "rear_tet_time": float, "min_ttc": float,
    "min_gap": float, "progress": float, "progress_ratio": float, "overspeed": float, "max_jerk": float,
    "max_lateral_acceleration": float, "lateral_travel": float, "straddle_time": float, "clipped_actions": int,
    "reward": float,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Outcome:
    metrics: dict[str, Any]  # one row of the episode table
    ego: Floats  # (frames, 5): x, y, heading, speed, acceleration
    others: Floats | None = None  # (vehicles - 1, frames, 2), only if one of them left its script
    escape: Escape | None = None  # the proof that a collision was avoidable; runs do not store it
    view: PlannerView | None = None  # only in a run, and not in one of format 1


class _Index(int):
    """Gymnasium's vector envs put plain ints of `info` in an integer array, and fail on the next env's None."""


def info_row(outcome: Outcome) -> dict[str, Any]:
    """The row for an env's `info["metrics"]`."""
    row = outcome.metrics
    return row | {name: row[name] and _Index(row[name]) for name in ("witness", "threat_vehicle")}


def value_or_worst(value: float | None) -> float:
    """An episode that left the road has no value. Whatever ranks by value takes it for a crash, never for safe."""
    return 0.0 if value is None else value


def request_columns(scenario: Scenario) -> dict[str, Any]:
    """The part of a row that is known without driving."""
    low, high = scenario.interval if scenario.ranked else (None, None)
    threat = threat_in(scenario.history, scenario.positions)
    rating = rating_of(scenario, threat)
    return {
        "episode_id": scenario.episode_id,
        "kind": scenario.kind,
        "name": scenario.name,
        "family": scenario.family,
        "parameters": scenario.parameters,
        "history": scenario.history.number,
        "cluster": scenario.history.cluster,
        "vehicles": scenario.history.vehicles,
        "p": scenario.p,
        "draw": scenario.draw,
        "risk": scenario.risk,
        "requested_encounter": scenario.encounter,
        "request_met": scenario.request_met,
        "target": scenario.target,
        "generated_value": scenario.value,
        "generated_percentile": scenario.realized if scenario.ranked else None,
        "generated_percentile_low": low,
        "generated_percentile_high": high,
        "requested_rarity": scenario.requested_rarity,
        "requested_demand": scenario.level,
        **rating._asdict(),
        **situation_of(scenario.history, scenario.positions, threat, rating.threat)._asdict(),
    }


def assess(scenario: Scenario, driven: Driven, crash: Crash | None, off_road: bool, clipped: int) -> Outcome:
    """Score an episode. A crash that was certain when it ended is longer than its track."""
    history, track, sizes, frames = scenario.history, driven.track, driven.sizes, len(driven.track)
    states, scripted_frames = driven.states[:frames], driven.end + 1
    positions = np.ascontiguousarray(states[:, : history.vehicles, :2].swapaxes(0, 1))
    proximities = proximity(states, sizes, history.vehicles, history.road.lane_edges, driven.end)
    measured = (*proximities, *motion(track, desired_speed(scenario), driven.end))
    progress = float(track[:scripted_frames][-1, 0] - track[0, 0])
    scripted_progress = float(scenario.positions[0, -1, 0] - scenario.positions[0, 0, 0])
    row = dict.fromkeys(SCHEMA) | request_columns(scenario)
    row.update((name, value) for name, value in zip(PROXIMITY + MOTION, measured, strict=True) if value < math.inf)
    finished = crash or off_road or frames >= scripted_frames
    row.update(
        status="ok" if finished else "ended_early", duration=round((frames - 1) * DT, 2),
        encounter="none", collision="none", rear_collision=False, at_fault=False, avoidable=False, off_road=off_road,
        hard_brake=row["hard_brake_time"] is not None, clipped_actions=clipped, progress=progress,
        progress_ratio=max(progress, LEAST_DISTANCE) / max(scripted_progress, LEAST_DISTANCE),
    )  # fmt: skip
    # PET covers the script, as a reference does, and not what was driven after it.
    if crash and len(crash.track) <= scripted_frames:
        row.update(_risk_columns(scenario, positions, Pet(0.0, crash.other, None, *[row["duration"]] * 2), 0.0))
    elif frames - off_road >= scripted_frames:  # an episode that was cut short must not look safe
        scripted = positions[:, :scripted_frames]
        pet = min_pet(scripted, sizes)
        value = pet.value if scenario.risk == DEFAULT_RISK else risk_named(scenario.risk).measure(history, scripted)
        row.update(_risk_columns(scenario, scripted, pet, value))
    escape = crash and find_escape(driven, crash)
    if crash:
        collision = classify_collision(crash, sizes, history.road)
        row.update(
            collision=collision.side, rear_collision=collision.side == "rear" and len(crash.track) <= scripted_frames,
            contact_time=round((len(crash.track) - 1) * DT, 2), witness=crash.other,
            closing_speed=collision.closing_speed, impact_speed=collision.impact_speed, at_fault=collision.at_fault,
            fault_rule=collision.rule, avoidable=escape is not None, escape=escape and escape.description,
            min_ttc=0.0 if collision.side == "front" else row["min_ttc"],
        )  # fmt: skip
    row |= derived_columns(scenario, row, track)
    off_script = frames > scripted_frames or states[-1, 1 : history.vehicles, LAG].any()
    return Outcome(row, track[:, :5].copy(), positions[1:] if off_script else None, escape)


def derived_columns(scenario: Scenario, row: Mapping[str, Any], track: Floats) -> dict[str, Any]:
    """Those that follow from the rest of a driven episode's row, so that a run which lacks them can be given them."""
    impact = row["closing_speed"] if row["impact_speed"] is None else row["impact_speed"]  # run format 1 has no other
    witness = row["witness"]
    return {
        "severity": float(track[-1, SPEED]) if impact is None and row["off_road"] else impact,
        "witness_side": side_of(scenario.positions, witness) if witness else None,
        "witness_size": size_of(*scenario.sizes[witness].tolist()) if witness else None,
    }


def describe_collision(row: Mapping[str, Any]) -> str:
    """Such as "front collision at 11.0 m/s"."""
    certain = row["contact_time"] > row["duration"]
    return f"{row['collision']} collision {'certain, ' * certain}at {row['severity']:.1f} m/s"


def careful_verdict(row: Mapping[str, Any]) -> str:
    if row["careful_driver_got_past"]:
        return "the careful driver only gets past before it cuts in"
    return "the careful driver " + ("avoids it" if row["careful_driver_avoids"] else "collides too")


def _risk_columns(scenario: Scenario, positions: Floats, pet: Pet, value: float) -> dict[str, Any]:
    encounter = encounter_type(positions, scenario.sizes, scenario.history.road, pet)
    columns = {"pet": pet.value, "value": value, "encounter": encounter, "witness": pet.witness}
    if scenario.ranked:
        low, high = scenario.distribution.percentile(value)
        columns |= {"percentile": (low + high) / 2, "percentile_low": low, "percentile_high": high}
    return columns
