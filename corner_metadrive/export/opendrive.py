"""A scenario's road as OpenDRIVE 1.7, in the scenario's own coordinates."""

from xml.etree.ElementTree import Element

import numpy as np
from scenariogeneration import xodr

from corner_metadrive.export.scripts import Script

MARKING_WIDTH = 0.15  # m


def road_of(script: Script, name: str) -> Element:
    """One straight road. Its reference line is the left edge, so lane -1 is the leftmost."""
    edges, (start, end) = script.scenario.history.road.lane_edges, script.road_span
    plan = xodr.PlanView(start, float(edges[-1]), 0)
    plan.add_geometry(xodr.Line(end - start))
    section = xodr.LaneSection(0, _lane(0, solid=True))
    widths = np.diff(edges)[::-1].round(6).tolist()
    for index, width in enumerate(widths, start=1):
        section.add_right_lane(_lane(width, solid=index == len(widths)))
    lanes = xodr.Lanes()
    lanes.add_lanesection(section)
    road = xodr.Road(1, plan, lanes)
    road.add_type(xodr.RoadType.motorway)
    network = xodr.OpenDrive(name, revMinor="7")
    network.add_road(road)
    network.adjust_roads_and_lanes()
    element: Element = network.get_element()
    return element


def _lane(width: float, solid: bool) -> xodr.Lane:
    """A lane, with the marking on its right."""
    lane = xodr.Lane(a=width)
    lane.add_roadmark(xodr.RoadMark(xodr.RoadMarkType.solid if solid else xodr.RoadMarkType.broken, MARKING_WIDTH))
    return lane
