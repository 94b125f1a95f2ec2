"""ScenarioNet: the folder of scenario descriptions that MetaDrive's own `ScenarioEnv` loads."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from corner_metadrive.export.scripts import Script
from corner_metadrive.planning.adapting import borders, centre_lines
from corner_metadrive.plugin.dataset import write_dataset
from corner_metadrive.render.bodies import height_of
from corner_metadrive.scene import DT, Floats
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y

DATASET, VERSION = "corner", "v1"
# With its defaults, ScenarioEnv plays another scenario than the one in the files.
ENV_CONFIG = {
    "physics_world_step_size": DT / 2,  # it takes a frame a step, whatever the timestamps say
    "decision_repeat": 2,
    "use_bounding_box": True,  # or it rounds every size to that of a stock model
    "filter_overlapping_car": False,  # or it removes vehicles within 8 m of the ego
    "map_region_size": 1024,  # m across; it drops the road beyond
}


def write_scenarionet(scripts: Iterable[Script], folder: Path) -> None:
    count = write_dataset(map(_description, scripts), folder)
    config = json.dumps({"num_scenarios": count, **ENV_CONFIG}, indent=1)
    (folder / "env_config.json").write_text(config + "\n", encoding="utf-8")


def _description(script: Script) -> dict[str, Any]:
    return {
        "id": script.file_stem,
        "version": VERSION,
        "length": len(script.times),
        "tracks": {name: _track(script, row, name) for row, name in enumerate(script.names)},
        "dynamic_map_states": {},
        "map_features": _road(script),
        "metadata": {
            "id": script.file_stem,
            "scenario_id": script.file_stem,
            "dataset": DATASET,
            "sdc_id": script.names[0],
            "coordinate": "metadrive",
            "metadrive_processed": False,
            "ts": script.times,
            "request": script.request,
            "notice": script.notice,
        },
    }


def _track(script: Script, row: int, name: str) -> dict[str, Any]:
    states, (length, width) = script.states[row], script.scenario.sizes[row]
    return {
        "type": "VEHICLE",
        "state": {
            "position": _on_the_ground(states[:, [X, Y]]),
            "velocity": states[:, [VX, VY]],
            "heading": states[:, HEADING],
            "valid": np.ones(len(states), dtype=bool),
            "length": np.full(len(states), length),
            "width": np.full(len(states), width),
            "height": np.full(len(states), height_of(length)),
        },
        "metadata": {"type": "VEHICLE", "object_id": name, "track_length": len(states), "history": script.past[row]},
    }


def _road(script: Script) -> dict[str, dict[str, Any]]:
    road = script.scenario.history.road
    edges = borders(road, *script.road_span)
    features: dict[str, dict[str, Any]] = {}
    for lane, centre in enumerate(centre_lines(road, *script.road_span)):
        features[f"lane{lane}"] = {
            "type": "LANE_FREEWAY",
            "polyline": _on_the_ground(centre),
            "polygon": np.concatenate([edges[lane], edges[lane + 1, ::-1]]),
            "entry_lanes": [],
            "exit_lanes": [],
            "left_neighbor": [f"lane{lane + 1}"] if lane + 1 < road.lanes else [],
            "right_neighbor": [f"lane{lane - 1}"] if lane else [],
        }
    for edge, line in enumerate(edges):
        style = "BROKEN" if 0 < edge < road.lanes else "SOLID"
        features[f"marking{edge}"] = {"type": f"ROAD_LINE_{style}_SINGLE_WHITE", "polyline": _on_the_ground(line)}
    return features


def _on_the_ground(points: Floats) -> Floats:
    return np.column_stack([points, np.zeros(len(points))])
