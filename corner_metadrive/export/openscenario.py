"""A scenario as OpenSCENARIO XML 1.2. The ego is only placed and set moving: the user's stack drives it."""

import json
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, indent

import numpy as np
from scenariogeneration import xosc

from corner_metadrive.equipment import kind_of
from corner_metadrive.export.opendrive import road_of
from corner_metadrive.export.scripts import Script, one_line
from corner_metadrive.planning.adapting import to_rear_axle
from corner_metadrive.render.bodies import height_of
from corner_metadrive.scene import Floats
from corner_metadrive.sim.poses import HEADING, VX, VY, X, Y
from corner_metadrive.sim.vehicle import MAX_STEERING

MINOR_VERSION = 2
DECIMALS = 5  # a heading's last digit moves a truck's centre by under 0.1 mm
MAX_SPEED = 100.0  # m/s; the format demands a limit, and our vehicles have none
WHEEL_DIAMETER = 0.7  # m
TRACK_SHARE = 0.85  # of the width
PARAMETER_TYPES = {str: "string", bool: "boolean", int: "int", float: "double"}
AT_ONCE = xosc.TransitionDynamics(xosc.DynamicsShapes.step, xosc.DynamicsDimension.time, 0)


def write_openscenario(script: Script, folder: Path) -> None:
    """Write `<episode>.xosc` and the `<episode>.xodr` that it refers to."""
    road_file = f"{script.file_stem}.xodr"
    _write(road_of(script, script.title), folder / road_file)
    _write(_scenario(script, road_file), folder / f"{script.file_stem}.xosc")


def _write(root: Element, path: Path) -> None:
    indent(root, "\t")
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _scenario(script: Script, road_file: str) -> Element:
    entities, init, act = xosc.Entities(), xosc.Init(), xosc.Act("Traffic", _at(0, "start"))
    for row, name in enumerate(script.names):
        states, figures = script.states[row], script.vehicles[row]
        path = _rear_axle(states, figures["wheelbase"])
        entities.add_scenario_object(name, _vehicle(name, figures, script.past[row]))
        init.add_init_action(name, xosc.TeleportAction(path[0]))
        init.add_init_action(name, xosc.AbsoluteSpeedAction(np.hypot(*states[0, [VX, VY]]).round(DECIMALS), AT_ONCE))
        if row > 0:
            act.add_maneuver_group(_follow(name, script.times, path))
    story = xosc.Story("Script")
    story.add_act(act)
    storyboard = xosc.StoryBoard(init, _at(script.scenario.duration, "stop"))
    storyboard.add_story(story)
    parts = (_parameters(script), entities, storyboard, xosc.RoadNetwork(road_file), xosc.Catalog())
    scenario = xosc.Scenario(script.title, "corner-metadrive", *parts, osc_minor_version=MINOR_VERSION)
    element: Element = scenario.get_element()
    return element


def _parameters(script: Script) -> xosc.ParameterDeclarations:
    parameters = xosc.ParameterDeclarations()
    for name, value in script.request.items():
        text = one_line(value) if isinstance(value, str) else json.dumps(value)
        if text.startswith("$"):  # it would refer to a parameter, and the format has no escape
            text = f" {text}"
        parameters.add_parameter(xosc.Parameter(name, PARAMETER_TYPES[type(value)], text))
    return parameters


def _vehicle(name: str, figures: dict[str, float], past: Floats) -> xosc.Vehicle:
    """The standard puts a vehicle's origin on the ground, under the middle of its rear axle."""
    length, width, base = figures["length"], figures["width"], round(figures["wheelbase"], DECIMALS)
    height, track = height_of(length), round(TRACK_SHARE * width, 2)
    box = xosc.BoundingBox(width, length, height, base / 2, 0, height / 2)
    front = xosc.Axle(MAX_STEERING, WHEEL_DIAMETER, track, base, WHEEL_DIAMETER / 2)
    rear = xosc.Axle(0, WHEEL_DIAMETER, track, 0, WHEEL_DIAMETER / 2)
    limits = (MAX_SPEED, figures["max_acceleration"], figures["max_braking"])
    vehicle = xosc.Vehicle(name, getattr(xosc.VehicleCategory, kind_of(length)), box, front, rear, *limits)
    vehicle.add_property("history", json.dumps(past.round(DECIMALS).tolist()))
    return vehicle


def _rear_axle(states: Floats, wheelbase: float) -> list[xosc.WorldPosition]:
    heading = states[:, HEADING]
    poses = np.column_stack([to_rear_axle(states[:, [X, Y]], heading, wheelbase), heading])
    return [xosc.WorldPosition(x, y, h=h) for x, y, h in poses.round(DECIMALS).tolist()]


def _follow(name: str, times: Floats, path: list[xosc.WorldPosition]) -> xosc.ManeuverGroup:
    """Be at each point at its time, whatever the ego does."""
    trajectory = xosc.Trajectory(f"{name}Trajectory", closed=False)
    trajectory.add_shape(xosc.Polyline(times.round(2).tolist(), path))
    action = xosc.FollowTrajectoryAction(trajectory, xosc.FollowingMode.position, xosc.ReferenceContext.absolute, 1, 0)
    event = xosc.Event(f"{name}Event", xosc.Priority.override)
    event.add_action(f"{name}Action", action)
    event.add_trigger(_at(0, "start"))
    maneuver = xosc.Maneuver(f"{name}Maneuver")
    maneuver.add_event(event)
    group = xosc.ManeuverGroup(f"{name}Group")
    group.add_actor(name)
    group.add_maneuver(maneuver)
    return group


def _at(time: float, point: str) -> xosc.ValueTrigger:
    condition = xosc.SimulationTimeCondition(round(time, 2), xosc.Rule.greaterOrEqual)
    return xosc.ValueTrigger(point, 0, xosc.ConditionEdge.none, condition, point)
