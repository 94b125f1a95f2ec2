"""A scenario as CommonRoad XML 2020a. The others are dynamic obstacles, and the ego is the planning problem."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from commonroad.common.file_writer import CommonRoadFileWriter, OverwriteExistingFile
from commonroad.common.util import FileFormat, Interval
from commonroad.planning.goal import GoalRegion
from commonroad.planning.planning_problem import PlanningProblem, PlanningProblemSet
from commonroad.prediction.prediction import TrajectoryPrediction
from commonroad.scenario.lanelet import Lanelet, LaneletType, LineMarking
from commonroad.scenario.obstacle import DynamicObstacle, ObstacleType
from commonroad.scenario.scenario import Scenario, ScenarioID, Tag
from commonroad.scenario.state import CustomState, InitialState
from commonroad.scenario.trajectory import Trajectory

from corner_metadrive.equipment import kind_of
from corner_metadrive.export.scripts import Script
from corner_metadrive.planning.adapting import borders, centre_lines
from corner_metadrive.scene import DT, Road
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y

try:
    from commonroad.common.common_scenario import Location
    from commonroad.geometry.obstacle_shapes.rect_obstacle_shape import RectObstacleShape as Rectangle
except ImportError:  # commonroad-io 2024, which CommonRoad's own planners still need
    from commonroad.geometry.shape import Rectangle
    from commonroad.scenario.scenario import Location

DECIMALS = 5
# Everything in a file shares one range of ids. An obstacle's is its vehicle's number, so these lie above them all.
EGO_ID, FIRST_LANELET_ID = 1000, 1001


def write_commonroad(scripts: Iterable[Script], folder: Path) -> None:
    """Write `<episode>.xml` for each. Benchmark ids have a fixed form, so they only count the files."""
    for number, script in enumerate(scripts, start=1):
        name = ScenarioID(map_name="Corner", map_id=number, configuration_id=1, obstacle_behavior="T", prediction_id=1)
        scenario = Scenario(DT, name)
        scenario.add_objects(lanelets(script.scenario.history.road, *script.road_span))
        scenario.add_objects([_obstacle(script, row) for row in range(1, len(script.vehicles))])
        writer = CommonRoadFileWriter(
            scenario,
            PlanningProblemSet([_problem(script)]),
            author="corner-metadrive",
            # The format has no place for the ego's figures or the request, but readers keep this text.
            affiliation=json.dumps({"ego": script.vehicles[0], "request": script.request}),
            source=script.title,
            tags={Tag.INTERSTATE},
            location=Location(),
            decimal_precision=DECIMALS,
            file_format=FileFormat.XML,
        )
        writer.write_to_file(str(folder / f"{script.file_stem}.xml"), OverwriteExistingFile.ALWAYS)


def lanelets(road: Road, start: float, end: float) -> list[Lanelet]:
    """One for each lane from x = `start` to `end`, the rightmost first."""
    centres, edges = centre_lines(road, start, end).round(DECIMALS), borders(road, start, end).round(DECIMALS)
    found = []
    for lane in range(road.lanes):
        own_id, has_left, has_right = FIRST_LANELET_ID + lane, lane + 1 < road.lanes, lane > 0
        lanelet = Lanelet(
            left_vertices=edges[lane + 1],
            center_vertices=centres[lane],
            right_vertices=edges[lane],
            lanelet_id=own_id,
            adjacent_left=own_id + 1 if has_left else None,
            adjacent_left_same_direction=has_left or None,
            adjacent_right=own_id - 1 if has_right else None,
            adjacent_right_same_direction=has_right or None,
            line_marking_left_vertices=LineMarking.DASHED if has_left else LineMarking.SOLID,
            line_marking_right_vertices=LineMarking.DASHED if has_right else LineMarking.SOLID,
            lanelet_type={LaneletType.INTERSTATE, LaneletType.MAIN_CARRIAGE_WAY},
        )
        found.append(lanelet)
    return found


def _states(script: Script, row: int) -> list[dict[str, Any]]:
    """A vehicle's box centre, heading and speed in each frame, under CommonRoad's names."""
    states = script.states[row]
    table = np.column_stack([states[:, [X, Y, HEADING]], np.hypot(states[:, VX], states[:, VY])]).round(DECIMALS)
    return [
        {"time_step": frame, "position": np.array([x, y]), "orientation": heading, "velocity": speed}
        for frame, (x, y, heading, speed) in enumerate(table.tolist())
    ]


def _obstacle(script: Script, row: int) -> DynamicObstacle:
    (length, width), (first, *later) = script.scenario.sizes[row].tolist(), _states(script, row)
    box = Rectangle(length=length, width=width)
    track = TrajectoryPrediction(Trajectory(1, [CustomState(**state) for state in later]), box)
    return DynamicObstacle(row, ObstacleType(kind_of(length)), box, InitialState(**first), track)


def _problem(script: Script) -> PlanningProblem:
    """The goal is to last until the script ends, in any lane."""
    first, *_, last = _states(script, 0)
    start = InitialState(**first, acceleration=0.0, yaw_rate=0.0, slip_angle=0.0)
    goal = CustomState(time_step=Interval(last["time_step"], last["time_step"]))
    return PlanningProblem(EGO_ID, start, GoalRegion([goal]))
