"""Episodes in the compact form that the report's player reads."""

from typing import Any

import numpy as np

from corner_metadrive.render.footage import Footage, reach
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import Floats
from corner_metadrive.sim.contact import clearance
from corner_metadrive.sim.outcome import careful_verdict

TRACKS = 1500  # vehicles in all the episodes of a page, at about 2 kB each
UNITS = (0.01, 0.01, 0.001)  # m, m and rad, in which steps are counted


def playable(run: Run, episode_ids: list[str]) -> dict[str, dict[str, Any]]:
    """As many of the first of these driven episodes as a page has room for."""
    vehicles = np.cumsum([run.row(name)["vehicles"] for name in episode_ids])
    chosen = episode_ids[: np.searchsorted(vehicles, TRACKS, side="right")]
    stored_order = run.episodes["episode_id"].filter(run.episodes["episode_id"].is_in(chosen))  # reads each part once
    return {name: _episode(Footage.of(run.scenario(name), run.outcome(name))) for name in stored_order}


def _episode(footage: Footage) -> dict[str, Any]:
    steps = np.diff(np.round(footage.poses / UNITS).astype(int), axis=1, prepend=0)
    lights = np.where(footage.braking, b"1", b"0")
    return {
        "story": _story(footage),
        "edges": footage.scenario.history.road.lane_edges.tolist(),
        "reach": reach(footage),
        "encounter_frame": footage.encounter_frame,
        "shared_point": _rounded(footage.shared_point),
        "contact": _rounded(footage.contact(footage.last)),
        "traces": {
            "speed": _rounded(footage.motion[0, :, 0]),
            "acceleration": _rounded(footage.motion[0, :, 1]),
            "gap": _rounded(_gap(footage)),
        },
        "vehicles": [
            {"size": _rounded(size), "colour": footage.colour(vehicle), "braking": lights[vehicle].tobytes().decode()}
            | dict(zip(("x", "y", "heading"), steps[vehicle].T.tolist(), strict=True))
            for vehicle, size in enumerate(footage.scenario.sizes)
        ],
    }


def _gap(footage: Footage) -> Floats:
    """The distance between the ego's body and the witness's or, with no witness, that of the closest vehicle."""
    poses, halves = footage.poses, footage.scenario.sizes / 2
    other = footage.witness or 1 + np.linalg.norm(poses[1:, :, :2] - poses[0, :, :2], axis=2).min(axis=1).argmin()
    ours, theirs = ([(*pose, *halves[vehicle].tolist()) for pose in poses[vehicle].tolist()] for vehicle in (0, other))
    return np.array(list(map(clearance, ours, theirs)))


def _story(footage: Footage) -> str:
    row = footage.metrics or {}
    parts = [footage.summary]
    if row["fault_rule"]:
        parts.append(f"Rule: {row['fault_rule'].replace('_', ' ')}")
    if row["escape"]:
        parts.append(f"It was avoidable: {row['escape']}")
    if footage.collided:
        parts.append(careful_verdict(row).capitalize())
    return ". ".join(parts) + "."


def _rounded(values: Floats | None) -> list[float] | None:
    return None if values is None else np.round(values, 2).tolist()
