"""The road from above, with equal x and y scales."""

import numpy as np
from PIL import Image, ImageDraw

from corner_metadrive.equipment import TRUCK_LENGTH
from corner_metadrive.render import palette
from corner_metadrive.render.footage import DASH, Footage, dash_starts, reach, rectangle, to_world
from corner_metadrive.render.lettering import plate, stamp, text
from corner_metadrive.render.overlay import MARGIN, unit_of
from corner_metadrive.scene import Floats, to_frames

SUPERSAMPLING = 2  # Pillow draws hard edges
SHOULDER = 1.5  # m of asphalt beyond each road edge
ROAD_SHARE = 0.5  # of the picture's height, at most; the overlay has the rest
ROAD_CENTRE = 0.6  # of the picture's height, from the top
SCALE_BAR = 10  # m
TRAIL = to_frames(2.0)

# In vehicle lengths and widths.
CAR_BODY = np.array([[-0.5, -0.36], [-0.46, -0.5], [0.38, -0.5], [0.47, -0.4], [0.5, -0.2]])
CAR_BODY = np.concatenate([CAR_BODY, CAR_BODY[::-1] * [1, -1]])
CAR_GLASS = np.array(
    [[-0.38, -0.34], [-0.25, -0.41], [0.2, -0.41], [0.25, 0], [0.2, 0.41], [-0.25, 0.41], [-0.38, 0.34]]
)
CAR_ROOF = rectangle(-0.26, 0.07, -0.33, 0.33)


class TopView:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.scale = 1.0  # pixels a metre
        self._centre = np.zeros(2)

    def project(self, points: Floats) -> Floats:
        """Pixels of road points (..., 2 or 3) in the picture drawn last."""
        middle = np.multiply(self.size, [0.5, ROAD_CENTRE])
        return middle + (points[..., :2] - self._centre) * [self.scale, -self.scale]

    def draw(self, footage: Footage, index: int) -> Image.Image:
        edges = footage.scenario.history.road.lane_edges
        behind, ahead = footage.reach or reach(footage)
        width, height = self.size
        self.scale = min(width / (behind + ahead), ROAD_SHARE * height / (edges[-1] - edges[0] + 2 * SHOULDER))
        self._centre = np.array([footage.poses[0, index, 0] + (ahead - behind) / 2, (edges[0] + edges[-1]) / 2])

        picture = Image.new("RGB", (width * SUPERSAMPLING, height * SUPERSAMPLING), palette.GRASS)
        pen = ImageDraw.Draw(picture)
        self._road(pen, edges)
        for vehicle in footage.subjects:
            trail = footage.poses[vehicle, max(0, index - TRAIL) : index + 1]
            pen.line(self._pixels(trail), footage.colour(vehicle), width=round(0.2 * self.scale * SUPERSAMPLING))
        braking = footage.braking[:, index]
        for vehicle in reversed(range(len(braking))):
            pose, size = footage.poses[vehicle, index], footage.scenario.sizes[vehicle]
            for shape, colour in _parts(size, footage.colour(vehicle), braking[vehicle]):
                pen.polygon(self._pixels(to_world(shape, pose)), colour)
        if (point := footage.shared_point) is not None:
            pen.circle(self._pixels(point), 0.6 * self.scale * SUPERSAMPLING, palette.SHARED_POINT, palette.GLASS, 2)
        picture = picture.reduce(SUPERSAMPLING)
        self._scale_bar(picture)
        return picture

    def close(self) -> None:
        """There is nothing to release."""

    def _pixels(self, points: Floats) -> list[float]:
        return list((self.project(points) * SUPERSAMPLING).ravel())

    def _scale_bar(self, picture: Image.Image) -> None:
        unit = unit_of(self.size)
        x, y = (MARGIN + 4) * unit, (ROAD_CENTRE - ROAD_SHARE / 2) * self.size[1] - 14 * unit
        bar = plate(round(SCALE_BAR * self.scale), round(3 * unit) + 1, 0, "white")
        stamp(picture, bar, x, y, (0, 0.5))
        stamp(picture, text(f"{SCALE_BAR} m", 12 * unit, bold=True), x + bar.width + 6 * unit, y, (0, 0.5))

    def _road(self, pen: ImageDraw.ImageDraw, edges: Floats) -> None:
        low, high = self._centre[0] + np.array([-0.5, 0.5]) * self.size[0] / self.scale
        pen.polygon(self._pixels(rectangle(low, high, edges[0] - SHOULDER, edges[-1] + SHOULDER)), palette.ASPHALT)
        marks = [rectangle(low, high, y - 0.12, y + 0.12) for y in edges[[0, -1]]]
        marks += [rectangle(x, x + DASH, y - 0.07, y + 0.07) for x in dash_starts(low, high) for y in edges[1:-1]]
        verges = (edges[0] - SHOULDER - 0.5, edges[-1] + SHOULDER + 0.5)  # their posts show motion on any road
        marks += [rectangle(x, x + 0.3, y - 0.15, y + 0.15) for x in dash_starts(low, high) for y in verges]
        for mark in marks:
            pen.polygon(self._pixels(mark), palette.MARKING)


def _parts(size: Floats, colour: str, braking: bool) -> list[tuple[Floats, str]]:
    """A vehicle's polygons in its own frame, bottom first."""
    nose, side = size / 2
    if size[0] > TRUCK_LENGTH:
        parts = [
            (rectangle(-nose, nose, -side, side), colour),
            (rectangle(nose - 2.5, nose - 2.2, -side, side), palette.GLASS),
            (rectangle(nose - 0.7, nose - 0.25, -0.85 * side, 0.85 * side), palette.GLASS),
        ]
    else:
        parts = [(CAR_BODY * size, colour), (CAR_GLASS * size, palette.GLASS), (CAR_ROOF * size, colour)]
    lights = [rectangle(-nose, 0.35 - nose, sign * 0.25 * side, sign * 0.95 * side) for sign in (-1, 1) if braking]
    return parts + [(light, palette.BRAKE_LIGHT) for light in lights]
