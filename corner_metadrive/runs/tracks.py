"""What a run keeps of an episode beside its row, as one row of a table of tracks."""

import json
from typing import Any

from corner_metadrive.scenario_store import from_bytes, to_bytes
from corner_metadrive.sim.outcome import Outcome
from corner_metadrive.sim.planner_view import Entries, PlannerView

EGO_COLUMNS = 5
# Run format 1 has only the first three.
TRACKS_SCHEMA = {"ego": bytes, "others": bytes, "traceback": str, "commands": bytes, "waypoints": bytes, "log": str}


def stored_track(outcome: Outcome | None, traceback: str | None) -> dict[str, Any]:
    track: dict[str, Any] = dict.fromkeys(TRACKS_SCHEMA) | {"traceback": traceback}
    if outcome:
        track |= {"ego": to_bytes(outcome.ego), "others": None if outcome.others is None else to_bytes(outcome.others)}
    if outcome and (view := outcome.view):
        track |= {"commands": to_bytes(view.commands), "waypoints": to_bytes(view.waypoints)}
        track |= {"log": json.dumps(view.log, separators=(",", ":"))}
    return track


def outcome_of(row: dict[str, Any], track: dict[str, Any]) -> Outcome | None:
    """None if the episode could not be driven."""
    if track["ego"] is None:
        return None
    ego, view = from_bytes(track["ego"], EGO_COLUMNS), None
    others = None if track["others"] is None else from_bytes(track["others"], len(ego), 2)
    if track.get("commands"):
        log = {name: Entries(*entries) for name, entries in json.loads(track["log"]).items()}
        view = PlannerView(from_bytes(track["commands"], 3), from_bytes(track["waypoints"], 4), log)
    return Outcome(row, ego, others, view=view)
