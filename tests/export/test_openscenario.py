import json
import subprocess
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import xmlschema

from corner_metadrive.export.folder import export_run
from corner_metadrive.export.opendrive import road_of
from corner_metadrive.export.scripts import Script
from corner_metadrive.scene import Road
from tests.export.conftest import EGO, drive_designed
from tests.scenes import Car, scenario

CHECKERS = Path(__file__).parents[2] / "data" / "asam"
BUNDLES = {
    ".xosc": ("openscenarioxml/bin/qc_openscenario", "xoscBundle"),
    ".xodr": ("opendrive/bin/qc_opendrive", "xodrBundle"),
}


@pytest.fixture(scope="module")
def export(run, tmp_path_factory):
    return export_run(run, "openscenario", tmp_path_factory.mktemp("openscenario"))


def numbers(elements, *names):
    return np.array([[float(element.get(name)) for name in names] for element in elements])


def test_files_are_valid_against_the_schemas(export):
    schemas = distribution("scenariogeneration").locate_file("schemas")
    scenario_schema = xmlschema.XMLSchema(str(schemas / "OpenSCENARIO_1_2.xsd"))
    road_schema = xmlschema.XMLSchema11(str(schemas / "opendrive_17_core.xsd"))
    files = list(export.glob("*.xosc"))
    assert len(files) == 3
    for file in files:
        scenario_schema.validate(file)
        road_schema.validate(export / ElementTree.parse(file).find(".//LogicFile").get("filepath"))


def test_boxes_follow_the_script_and_the_ego_is_left_to_the_user(run, export):
    for row, played, _ in run.played():
        root = ElementTree.parse(export / f"{row['episode_id']}.xosc")
        for index, entity in enumerate(root.iterfind(".//ScenarioObject")):
            name = entity.get("name")
            assert (numbers(entity.iter("Dimensions"), "length", "width") == played.sizes[index]).all()
            start = root.find(f".//Init//Private[@entityRef='{name}']")
            speed = float(start.find(".//AbsoluteTargetSpeed").get("value"))
            assert speed == pytest.approx(np.hypot(*played.history.velocities[index, -1]))
            groups = root.findall(f".//Actors/EntityRef[@entityRef='{name}']/../..")
            assert len(groups) == (0 if name == "Ego" else 1)

            points = [point for parent in (start, *groups) for point in parent.iter("WorldPosition")]
            x, y, heading = numbers(points, "x", "y", "h").T
            ahead = float(entity.find(".//Center").get("x"))
            centres = np.column_stack([x + ahead * np.cos(heading), y + ahead * np.sin(heading)])
            times = [0, *(float(vertex.get("time")) for group in groups for vertex in group.iter("Vertex"))]
            assert len(times) == (1 if name == "Ego" else 176)
            assert np.abs(centres - played.positions[index, np.rint(np.array(times) * 25).astype(int)]).max() < 1e-3

            past = np.array(json.loads(entity.find(".//Property[@name='history']").get("value")))
            assert past[:, :2] == pytest.approx(played.history.positions[index], abs=1e-4)
        assert index == len(played.sizes) - 1


def test_the_request_and_the_notice_are_in_the_file(run, export):
    root = ElementTree.parse(export / "h17-p0.9-d2.xosc")
    parameters = {element.get("name"): element.get("value") for element in root.iter("ParameterDeclaration")}
    assert (parameters["p"], parameters["history"], parameters["draw"]) == ("0.9", "17", "2")
    assert float(parameters["target"]) == run.scenario("h17-p0.9-d2").target
    description = root.find("FileHeader").get("description")
    assert description == "Episode h17-p0.9-d2. " + " ".join(run.notices).replace("\x0b", " ")
    assert ElementTree.parse(export / "h3-recorded.xosc").find(".//ParameterDeclaration[@name='p']") is None


def test_a_designed_scenario_has_its_name_as_text_and_the_users_vehicle(tmp_path):
    run = drive_designed(tmp_path / "run")
    [file] = export_run(run, "openscenario", tmp_path / "out").glob("*.xosc")
    root = ElementTree.parse(file)
    parameters = {element.get("name"): element.get("value") for element in root.iter("ParameterDeclaration")}
    assert (parameters["kind"], parameters["family"]) == ("designed", "cut_in")
    assert parameters["name"] == " $p <&>  " + "車" * 60
    assert json.loads(parameters["parameters"])["gap"] == 15

    ego, other, *_ = root.iter("Vehicle")
    given = [
        *numbers(ego.iter("Dimensions"), "length", "width")[0],
        *numbers(ego.iter("FrontAxle"), "positionX")[0],
        *numbers(ego.iter("Performance"), "maxDeceleration", "maxAcceleration")[0],
    ]
    assert given == list(EGO.values())
    assert numbers(other.iter("Performance"), "maxDeceleration") == 9
    rear_axle = float(root.find(".//Private[@entityRef='Ego']//WorldPosition").get("x"))
    assert rear_axle == pytest.approx(next(run.played()).scenario.positions[0, 0, 0] - 4.3 / 2)


def test_the_road_has_the_scenarios_uneven_lanes_and_holds_every_vehicle():
    even = scenario(Car(), Car(x=-80, lane=1))
    uneven = replace(even, history=replace(even.history, road=Road([0.5, 4.9, 8.0, 11.6])))
    root = road_of(Script("id", uneven, ""), "name")
    [(x, y, heading, length)] = numbers(root.iter("geometry"), "x", "y", "hdg", "length")
    assert heading == 0
    assert x < -85 < 215 < x + length
    assert [lane.get("id") for lane in root.iterfind(".//right/lane")] == ["-1", "-2", "-3"]
    assert y - numbers(root.iter("width"), "a").cumsum() == pytest.approx([8.0, 4.9, 0.5])
    assert [mark.get("type") for mark in root.iter("roadMark")] == ["solid", "broken", "broken", "solid"]


def asam_check(file, folder):
    """The issues that ASAM's checker finds, and the status of each of its checks."""
    program, bundle = BUNDLES[file.suffix]
    assert (CHECKERS / program).exists(), "Install ASAM's checkers as docs/export.md says."
    config = ElementTree.Element("Config")
    ElementTree.SubElement(config, "Param", name="InputFile", value=str(file))
    options = ElementTree.SubElement(config, "CheckerBundle", application=bundle)
    ElementTree.SubElement(options, "Param", name="resultFile", value=str(folder / "result.xqar"))
    ElementTree.ElementTree(config).write(folder / "config.xml")
    subprocess.run([CHECKERS / program, "-c", folder / "config.xml"], check=True, cwd=folder, timeout=300)
    result = ElementTree.parse(folder / "result.xqar")
    issues = [issue.get("description") for issue in result.iter("Issue")]
    return issues, {checker.get("checkerId"): checker.get("status") for checker in result.iter("Checker")}


@pytest.mark.extended
@pytest.mark.parametrize("name", ["h17-p0.9-d2.xosc", "h17-p0.9-d2.xodr", "h3-recorded.xosc", "h4-p0.5-d0.xodr"])
def test_asams_checkers_find_no_issue(export, tmp_path, name):
    issues, statuses = asam_check(export / name, tmp_path)
    assert issues == []
    assert "error" not in statuses.values()
    assert [status for check, status in statuses.items() if "valid_schema" in check] == ["completed"]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("suffix", "right", "wrong"),
    [(".xosc", 'EntityRef entityRef="Vehicle1"', 'EntityRef entityRef="Nobody"'), (".xodr", '"driving"', '"flying"')],
)
def test_asams_checkers_do_find_a_planted_fault(export, tmp_path, suffix, right, wrong):
    text = (export / f"h17-p0.9-d2{suffix}").read_text(encoding="utf-8")
    (tmp_path / f"faulty{suffix}").write_text(text.replace(right, wrong), encoding="utf-8")
    assert asam_check(tmp_path / f"faulty{suffix}", tmp_path)[0]
