"""What is written over a view: the ego's state, the request and what was met, and the marks of the encounter."""

import numpy as np
from PIL import Image, ImageDraw

from corner_metadrive.render import palette
from corner_metadrive.render.footage import BRAKING, Footage
from corner_metadrive.render.lettering import plate, stamp, tag, text
from corner_metadrive.render.planner_marks import Project, draw_plan, draw_sightings, write_log
from corner_metadrive.scene import DESIGNED, DT

# Lengths are in units, which are pixels in a picture of about 1070 x 600.
MARGIN, CELL, CARD_HEIGHT = 12, 108, 66
NAMED_WITHIN = 70.0  # m ahead of the ego
MUTED, ALARM, DARK = "#aab6c4", "#ff8a7a", "#1a1a1a"

Cell = tuple[str, str, str, str]  # heading, value, remark, the value's colour


def unit_of(size: tuple[int, int]) -> float:
    """Text grows with the picture's area, but stays legible in a small one as long as the cards fit."""
    width, height = size
    return min(max((width * height) ** 0.5 / 800, 0.8), width / (6 * CELL + 5 * MARGIN), height / 320)


def write_overlay(picture: Image.Image, footage: Footage, index: int) -> None:
    unit, (width, height) = unit_of(picture.size), picture.size
    margin, card = MARGIN * unit, (3 * CELL + 12) * unit
    _card(picture, state_cells(footage, index), margin, unit)
    _card(picture, request_cells(footage), width - margin - card, unit)
    below = (MARGIN + CARD_HEIGHT + 4) * unit
    stamp(picture, demand := tag(footage.demand, 13 * unit, room=width / 2 - margin), width - margin, below, (1, 0))
    if footage.title:
        title = tag(footage.title, 14 * unit, room=width - 3 * margin - demand.width)
        if title.width < width - 2 * card - 3 * margin:
            stamp(picture, title, width / 2, margin, (0.5, 0))
        else:
            stamp(picture, title, (width - margin - demand.width) / 2, below, (0.5, 0))

    x = margin
    for name, colour, ink in _legend(footage):
        piece = tag(name, 12 * unit, colour, ink)
        stamp(picture, piece, x, height - margin, (0, 1))
        x += piece.width + margin / 2
    if footage.note:
        stamp(picture, tag(footage.note, 12 * unit, room=width - x - margin), width - margin, height - margin, (1, 1))
    free = write_log(picture, footage, index, margin, height - margin - 25 * unit, unit)
    if index == footage.last and footage.ending:
        banner = tag(footage.ending, 17 * unit, palette.CONTACT, room=width - 2 * margin)
        stamp(picture, banner, width / 2, free - 7 * unit, (0.5, 1))


def _legend(footage: Footage) -> list[tuple[str, str, str]]:
    other = "in contact" if footage.collided else "threat" if footage.follows_threat else "PET witness"
    legend = [("ego", palette.EGO, "white"), (other, palette.WITNESS, "white")][: len(footage.subjects)]
    legend += [("plan", palette.PLAN, DARK)] * bool(footage.view and len(footage.view.waypoints))
    return legend + [("as sensed", palette.SENSED, DARK)] * (footage.sightings is not None)


def write_marks(picture: Image.Image, footage: Footage, index: int, project: Project) -> None:
    """Name the shared point, with a stopwatch that runs from one vehicle's passing to the other's, and mark contact."""
    unit = unit_of(picture.size)
    draw_sightings(picture, footage, index, project, unit)
    draw_plan(picture, footage, index, project, unit)
    if (point := footage.shared_point) is not None:
        verge = footage.scenario.history.road.lane_edges[-1] + 1.0  # the name stands there, clear of the traffic
        start, end = project(np.array([[*point, 0.0], [point[0], verge, 0.0]]))
        if (start >= 0).all() and (start < picture.size).all() and point[0] < footage.poses[0, index, 0] + NAMED_WITHIN:
            waited = min(index * DT - footage.passings[0], footage.pet.value)
            words = f"shared point {waited:.2f} s" if waited >= 0 else "shared point"
            ImageDraw.Draw(picture).line([*start, *end], palette.SHARED_POINT, width=round(unit))
            name = tag(words, 12 * unit, palette.SHARED_POINT, DARK)
            stamp(picture, name, max(end[0], name.width), end[1], (0.97, 0.7))
    if (point := footage.contact(index)) is not None:
        angles = np.arange(20) * np.pi / 10
        star = np.column_stack([np.cos(angles), np.sin(angles)]) * np.resize([1.0, 0.48], 20)[:, None] * unit
        for radius, colour in ((24, "white"), (20, palette.CONTACT), (9, palette.SHARED_POINT)):
            ImageDraw.Draw(picture).polygon(list((project(np.append(point, 0.6)) + radius * star).ravel()), colour)


def state_cells(footage: Footage, index: int) -> list[Cell]:
    speed, acceleration = footage.motion[0, index]
    # That of the step into this frame, as the acceleration is.
    asked = f" · asked {footage.view.command_at(index - 1)[0]:+z.1f}" if footage.view and index else ""
    return [
        ("TIME", f"{index * DT:.2f} s", "", "white"),
        ("SPEED", f"{speed:.1f}", f"m/s · {speed * 3.6:.0f} km/h", "white"),
        ("ACCELERATION", f"{acceleration:+z.1f}", f"m/s²{asked}", ALARM if acceleration < BRAKING else "white"),
    ]


def request_cells(footage: Footage) -> list[Cell]:
    scenario, met = footage.scenario, footage.met
    measure = scenario.risk.upper()
    heading = f"{measure} SO FAR" if footage.metrics is None else f"MET {measure}"
    asked = (scenario.encounter or "").replace("_", " ")
    outcome = (heading, _seconds(met), footage.rank, palette.SHARED_POINT)
    if scenario.kind == DESIGNED:
        demand = ("DEMAND", f"{footage.threat.demand:.1f}", "m/s²", "white")
        return [("REQUEST", "none", "as designed", "white"), demand, outcome]
    if scenario.level is not None:
        by = "demand" if scenario.requested_rarity is None else "rarity"
        return [("REQUEST", by, asked, "white"), ("LEVEL", f"{scenario.level:.1f}", "m/s²", "white"), outcome]
    request = ("none", "as recorded") if scenario.p is None else (f"p={scenario.p:.4g}", asked)
    return [("REQUEST", *request, "white"), (f"TARGET {measure}", _seconds(scenario.target), "", "white"), outcome]


def _seconds(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f} s"


def _card(picture: Image.Image, cells: list[Cell], left: float, unit: float) -> None:
    top, room = MARGIN * unit, (CELL - 2) * unit
    stamp(picture, plate(round((3 * CELL + 12) * unit), round(CARD_HEIGHT * unit), 8 * unit), left, top)
    for column, (heading, value, remark, colour) in enumerate(cells):
        x = left + (12 + column * CELL) * unit
        stamp(picture, text(heading, 10 * unit, MUTED, True), x, top + 7 * unit)
        stamp(picture, text(value, 21 * unit, colour, True), x, top + 20 * unit)
        stamp(picture, text(remark, 11 * unit, MUTED, room=room), x, top + 46 * unit)
