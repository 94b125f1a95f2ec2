"""SUMO's two input files: a straight road, and who drives on it."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from .drivers import Driver

LEAD_IN = 700.0  # m in which traffic settles before it is logged
MARGIN = 100.0  # m logged on each side of the section, so that smoothing has no edge inside it
SECTION = 1000.0  # m that end up in the recording
EXIT = 200.0  # m
SPEED_LIMIT = 36.0  # m/s; a driver's desired speed is given to SUMO as a factor on this


def write_network(path: Path, lanes: int, lane_width: float) -> None:
    """Two edges, `road` and `exit`, along x. The logged stretch starts at x = -MARGIN, and the right edge is y = 0."""
    nodes = {"start": -MARGIN - LEAD_IN, "middle": SECTION + MARGIN, "end": SECTION + MARGIN + EXIT}
    net = Element("net", version="1.20")
    for name, start, end in (("road", "start", "middle"), ("exit", "middle", "end")):
        edge = _add(net, "edge", id=name, to=end, **{"from": start})
        for lane in range(lanes):
            y = (lane + 0.5) * lane_width
            geometry = {"length": nodes[end] - nodes[start], "shape": f"{nodes[start]},{y} {nodes[end]},{y}"}
            _add(edge, "lane", id=f"{name}_{lane}", index=lane, speed=SPEED_LIMIT, width=lane_width, **geometry)
    for name, x in nodes.items():
        kind = "unregulated" if name == "middle" else "dead_end"
        _add(net, "junction", id=name, type=kind, x=x, y=0, incLanes="", intLanes="")
    for lane in range(lanes):
        _add(net, "connection", to="exit", fromLane=lane, toLane=lane, dir="s", state="M", **{"from": "road"})
    ElementTree(net).write(path)


def write_routes(path: Path, drivers: list[Driver]) -> None:
    """A vehicle's id is its index in `drivers`."""
    routes = Element("routes")
    _add(routes, "route", id="through", edges="road exit")
    for index, driver in enumerate(drivers):
        body = {"length": driver.length, "width": driver.width, "maxSpeed": 60}
        wishes = {"speedFactor": driver.speed / SPEED_LIMIT, "speedDev": 0, "tau": driver.time_gap}
        _add(routes, "vType", id=index, carFollowModel="EIDM", **body, **wishes, **driver.habits)
        entry = {"depart": f"{driver.depart:.2f}", "departLane": driver.lane, "departSpeed": "max"}
        _add(routes, "vehicle", id=index, type=index, route="through", **entry)
    ElementTree(routes).write(path)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
