"""Cars and trucks of a given length and width. Recordings give no heights, so those are typical ones."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.equipment import TRUCK_LENGTH
from corner_metadrive.render import palette
from corner_metadrive.render.mesh import CORNER_POINTS, Mesh, box, grid, joined, rgba, rings, shadow, sheet, sunlit

CAR_HEIGHT, TRUCK_HEIGHT = 1.48, 3.8  # m
TRIM, TYRE, HUB, PLATE, TAIL_LIGHT = "#24272c", "#141518", "#a9aeb5", "#e9ebe6", "#701418"
SKY_IN_GLASS = "#5f7d9c"
SIDES = (-1, 1)


@dataclass(frozen=True)
class Body:
    shell: Mesh
    brake_lights: Mesh
    shadow: Mesh


def height_of(length: float) -> float:
    return TRUCK_HEIGHT if length > TRUCK_LENGTH else CAR_HEIGHT


def body(length: float, width: float, colour: str) -> Body:
    build, lamp_height = (_truck, 0.85) if length > TRUCK_LENGTH else (_car, 0.8)
    nose, side = length / 2, width / 2
    lamps = [(sign * 0.42 * side, sign * 0.88 * side) for sign in SIDES]
    dark = [box((-nose - 0.01, 0.25 - nose), y, (lamp_height - 0.06, lamp_height + 0.06), TAIL_LIGHT) for y in lamps]
    bright = [
        box((-nose - 0.04, 0.25 - nose), y, (lamp_height - 0.09, lamp_height + 0.1), palette.BRAKE_LIGHT, lit=False)
        for y in lamps
    ]
    halos = [_halo(-nose - 0.06, sum(y) / 2, lamp_height) for y in lamps]
    shade = shadow(length, width, height_of(length), softness=min(0.22, side / 2), darkness=0.55)
    return Body(joined(build(nose, side, colour) + dark), joined(bright + halos), shade)


def _car(nose: float, side: float, colour: str) -> list[Mesh]:
    paint, corner = rgba(colour), 0.42 * side
    lower = rings(
        (0.24, 0.1 - nose, nose - 0.1, 0.94 * side, corner),
        (0.42, -nose, nose, side, corner),
        (0.72, -nose, nose - 0.02, side, corner),
        (0.9, 0.04 - nose, nose - 0.25, 0.97 * side, corner),
        (0.98, 0.16 - nose, 0.6 * nose, 0.9 * side, corner),
        (1.0, 0.0, 0.0, 0.0, 0.0),
    )
    eaves = (1.4, -0.58 * nose, 0.14 * nose, 0.74 * side, 0.5 * corner)
    cabin = rings((0.97, -0.85 * nose, 0.5 * nose, 0.9 * side, 0.5 * corner), eaves)
    crown = (CAR_HEIGHT - 0.02, -0.5 * nose, 0.05 * nose, 0.6 * side, 0.5 * corner)
    roof = rings(eaves, crown, (CAR_HEIGHT, -0.2 * nose, -0.2 * nose, 0.0, 0.0))
    return [
        sunlit(lower, paint, gloss=0.12),
        sunlit(roof, paint, gloss=0.12),
        *_windows(cabin, colour),
        box((-nose - 0.01, 0.3 - nose), (-0.72 * side, 0.72 * side), (0.22, 0.4), TRIM),
        box((-nose - 0.02, -nose), (-0.28 * side, 0.28 * side), (0.52, 0.64), PLATE),
        *(box((0.34 * nose, 0.39 * nose), (s * 0.88 * side, s * 1.08 * side), (0.98, 1.09), colour) for s in SIDES),
        *_wheels([-0.6 * nose, 0.62 * nose], side, radius=0.33),
    ]


def _truck(nose: float, side: float, colour: str) -> list[Mesh]:
    paint, back, load_front = rgba(colour), nose - 2.2, nose - 2.5
    waist, brow = (2.0, back, nose, 0.97 * side, 0.25), (2.85, back, nose - 0.15, 0.95 * side, 0.25)
    spoiler = rings(brow, (3.55, back, nose - 1.0, 0.85 * side, 0.25), (3.65, back, back, 0.0, 0.0))
    seams = [(-0.015, 0.015)] + [(sign * 0.45 * side, sign * 0.45 * side + 0.03) for sign in SIDES]
    axles = [2.0 - nose, nose - 1.3] + ([3.3 - nose, 4.6 - nose, nose - 4.8] if nose > 6 else [])
    return [
        box((-nose, load_front), (-side, side), (1.1, TRUCK_HEIGHT), colour),
        *(box((-nose - 0.02, -nose), y, (1.2, TRUCK_HEIGHT - 0.1), "#6d737b") for y in seams),
        box((0.1 - nose, back), (-0.7 * side, 0.7 * side), (0.55, 1.1), TRIM),
        box((-nose, 0.1 - nose), (-0.95 * side, 0.95 * side), (0.68, 1.1), TRIM),
        sunlit(rings((0.45, *waist[1:]), waist), paint),
        *_windows(rings(waist, brow), colour),
        sunlit(spoiler, paint, gloss=0.1),
        *_wheels(axles, side, radius=0.52),
    ]


def _windows(cabin: np.ndarray, colour: str) -> list[Mesh]:
    """Glass between two rings, with a painted pillar at each corner."""
    glass = np.array([rgba(palette.GLASS), rgba(SKY_IN_GLASS)])[:, None]
    parts = []
    for start in range(0, 4 * CORNER_POINTS, CORNER_POINTS):
        end = start + CORNER_POINTS
        parts += [sunlit(cabin[:, start:end], rgba(colour)), sunlit(cabin[:, end - 1 : end + 1], glass)]
    return parts


def _wheels(axles: list[float], side: float, radius: float) -> list[Mesh]:
    angle = np.linspace(0, 2 * np.pi, 13)
    radii = radius * np.array([0, 1, 1, 0.66, 0.6, 0])[:, None]
    across = side + np.array([-0.26, -0.26, 0.01, 0.02, 0.02, 0.02])[:, None]
    colours = np.array([rgba(colour) for colour in (TYRE, TYRE, TYRE, TYRE, HUB, TRIM)])[:, None]
    return [
        sheet(grid(x - sign * radii * np.cos(angle), sign * across, radius + radii * np.sin(angle)), colours)
        for x in axles
        for sign in SIDES
    ]


def _halo(x: float, y: float, z: float) -> Mesh:
    angle, radii = np.linspace(0, 2 * np.pi, 13), np.array([[0.0], [0.55]])
    colours = np.array([rgba(palette.BRAKE_LIGHT + "d0"), rgba(palette.BRAKE_LIGHT + "00")])[:, None]
    return sheet(grid(x, y + radii * np.cos(angle), z + 0.7 * radii * np.sin(angle)), colours)
