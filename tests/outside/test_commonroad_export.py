"""The CommonRoad export, read back with commonroad-io."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import commonroad
import numpy as np
import pytest
import xmlschema
from commonroad.common.file_reader import CommonRoadFileReader

from corner_metadrive.export.folder import export_run
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import Road
from corner_metadrive.studies.sweep import run_scenarios
from tests.export.conftest import EGO, NAME, SOURCE, drive_designed
from tests.hand_built import corner
from tests.scenes import Car, scenario

pytestmark = pytest.mark.extended
OPTIONS = {"sim": "batched", "workers": 1, "progress": False}
UNEVEN = [0.5, 4.9, 8.0, 11.6]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    truck = Car(x=110, speed=24, to_lane=1, start=2, length=20.0, width=2.55)
    busy = scenario(Car(lane=1, speed=45, length=5.1), truck, Car(x=-100, lane=2, acceleration=-3), p=0.9, id=17)
    scenarios = [
        replace(busy, history=replace(busy.history, road=Road(UNEVEN))),
        scenario(Car(speed=0), Car(x=14, speed=0), lanes=1, seconds=1, id=3),
        scenario(Car(acceleration=-6), Car(x=100, speed=0), lanes=2, seconds=30, id=4),
    ]
    out = tmp_path_factory.mktemp("commonroad") / "run"
    return run_scenarios("idm-mobil", scenarios, notices=[SOURCE.notice, "<!-- \x0b"], out=out, **OPTIONS)


@pytest.fixture(scope="module")
def export(run):
    assert corner("export", run.path, "--format", "commonroad") == 0
    return run.path.with_name("run-commonroad")


def read(folder, episode):
    world, problems = CommonRoadFileReader(str(folder / f"{episode}.xml")).open()
    [problem] = problems.planning_problem_dict.values()
    return world, problem


def states_of(obstacle):
    return [obstacle.initial_state, *obstacle.prediction.trajectory.state_list]


def assert_holds(world, problem, played):
    frames = played.positions.shape[1]
    assert world.dt == 0.04
    assert len(world.obstacles) == len(played.sizes) - 1
    for row in range(1, len(played.sizes)):
        obstacle = world.obstacle_by_id(row)
        assert [obstacle.obstacle_shape.length, obstacle.obstacle_shape.width] == played.sizes[row].tolist()
        assert [state.time_step for state in states_of(obstacle)] == list(range(frames))
        np.testing.assert_allclose([state.position for state in states_of(obstacle)], played.positions[row], atol=2e-5)
    start, [goal] = problem.initial_state, problem.goal.state_list
    assert start.position == pytest.approx(played.positions[0, 0], abs=2e-5)
    assert start.velocity == pytest.approx(np.hypot(*played.history.velocities[0, -1]), abs=2e-5)
    assert (goal.time_step.start, goal.time_step.end) == (frames - 1, frames - 1)
    assert all(world.lanelet_network.find_lanelet_by_position(list(played.positions[:, [0, -1]].reshape(-1, 2))))


def test_there_is_one_valid_file_for_each_episode(export):
    schema = xmlschema.XMLSchema(str(next(Path(commonroad.__file__).parent.rglob("XML_commonRoad_XSD.xsd"))))
    files = sorted(export.glob("*.xml"))
    assert [file.stem for file in files] == ["h17-p0.9-d0", "h3-recorded", "h4-recorded"]
    for file in files:
        schema.validate(file)
    assert len({ElementTree.parse(file).getroot().get("benchmarkID") for file in files}) == 3


def test_scripts_of_any_length_come_back(run, export):
    for episode in run.episodes["episode_id"]:
        assert_holds(*read(export, episode), run.scenario(episode))


def test_generated_traffic_comes_back(tmp_path):
    assert (
        corner("sweep", "--histories", 1, "--draws", 1, "--sim", "batched", "--workers", 1, "-o", tmp_path / "r") == 0
    )
    run = Run.open(tmp_path / "r")
    [episode] = run.worst(1)
    assert_holds(
        *read(export_run(run, "commonroad", tmp_path / "out", episodes=[episode]), episode), run.scenario(episode)
    )


def test_vehicles_have_their_kind_speed_and_heading(export):
    world, _ = read(export, "h17-p0.9-d0")
    truck, car = world.obstacle_by_id(1), world.obstacle_by_id(2)
    assert (truck.obstacle_type.value, car.obstacle_type.value) == ("truck", "car")
    assert car.state_at_time(100).velocity == pytest.approx(30 - 3 * 4, abs=1e-3)
    # Halfway through its change to the left it moves sideways at 1.47 m/s, and its body trails that a little.
    assert truck.state_at_time(100).orientation == pytest.approx(1.47 / 24, rel=0.15)


def test_lanelets_have_their_borders_and_know_their_neighbours(export):
    lanes = read(export, "h17-p0.9-d0")[0].lanelet_network.lanelets
    right, middle, left = (lane.lanelet_id for lane in lanes)
    assert [(lane.adj_right, lane.adj_left) for lane in lanes] == [(None, middle), (right, left), (middle, None)]
    assert lanes[1].adj_left_same_direction is lanes[1].adj_right_same_direction is True
    assert [set(lane.right_vertices[:, 1]) for lane in lanes] == [{y} for y in UNEVEN[:-1]]
    assert [set(lane.left_vertices[:, 1]) for lane in lanes] == [{y} for y in UNEVEN[1:]]
    assert [lane.line_marking_left_vertices.value for lane in lanes] == ["dashed", "dashed", "solid"]
    assert [lane.line_marking_right_vertices.value for lane in lanes] == ["solid", "dashed", "dashed"]
    [only] = read(export, "h3-recorded")[0].lanelet_network.lanelets
    assert (only.adj_left, only.adj_right) == (None, None)


def test_the_road_is_long_enough_for_an_ego_that_passes_where_the_scripted_one_stopped(export):
    assert read(export, "h4-recorded")[0].lanelet_network.lanelets[0].center_vertices[-1, 0] > 30 * 30


def test_the_header_has_the_notice_the_request_and_the_ego(run, export):
    header = ElementTree.parse(export / "h17-p0.9-d0.xml").getroot().attrib
    assert header["source"] == "Episode h17-p0.9-d0. " + " ".join(run.notices).replace("\x0b", " ").strip()
    about = json.loads(header["affiliation"])
    assert (about["request"]["p"], about["request"]["history"]) == (0.9, 17)
    assert (about["ego"]["length"], about["ego"]["wheelbase"]) == pytest.approx((5.1, 3.06))


def test_a_designed_scenario_comes_back_with_its_name_and_the_users_vehicle(tmp_path):
    run = drive_designed(tmp_path / "run")
    [file] = export_run(run, "commonroad", tmp_path / "out").glob("*.xml")
    assert_holds(*read(file.parent, file.stem), run.scenario(file.stem))
    about = json.loads(ElementTree.parse(file).getroot().get("affiliation"))
    assert (about["request"]["kind"], about["request"]["name"]) == ("designed", NAME)
    assert about["ego"].items() >= EGO.items()
