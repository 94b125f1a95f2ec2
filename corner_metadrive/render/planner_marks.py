"""The planner's own view, drawn over a frame: its waypoints, what its sensors saw, and what it logged."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

from corner_metadrive.render import palette
from corner_metadrive.render.footage import Footage, rectangle, to_world
from corner_metadrive.render.lettering import stamp, tag
from corner_metadrive.scene import Floats
from corner_metadrive.sim.planner_view import Logged

Project = Callable[[Floats], Floats]

TEXT = 12  # units high, as the overlay counts them
LETTER, LINE = 7.2, 23  # units that a logged letter and a line of them take
NUMBER = 11  # letters
FAR_OUTSIDE = 20_000  # pixels: Pillow takes long over a line that is longer


def draw_plan(picture: Image.Image, footage: Footage, index: int, project: Project, unit: float) -> None:
    if footage.view is None:
        return
    pen, points = ImageDraw.Draw(picture), _on_the_road(footage.view.plan_at(index)[:, 1:], project)
    pen.line(list(points.ravel()), palette.PLAN, width=round(2 * unit))
    for point in points:
        pen.circle(tuple(point), 3 * unit, palette.PLAN)


def draw_sightings(picture: Image.Image, footage: Footage, index: int, project: Project, unit: float) -> None:
    """An outline where each vehicle was seen. If the one that matters has none, that is said."""
    if footage.sightings is None:
        return
    pen = ImageDraw.Draw(picture)
    for vehicle, pose in enumerate(footage.sightings[1:, index], 1):
        nose, side = footage.scenario.sizes[vehicle] / 2
        if len(corners := _on_the_road(to_world(rectangle(-nose, nose, -side, side), pose), project)) == 4:
            pen.line([*corners.ravel(), *corners[0]], palette.SENSED, width=round(2 * unit))
        elif vehicle == footage.witness and np.isnan(pose[0]):
            for x, y in _on_the_road(footage.poses[vehicle, index, None, :2], project):
                stamp(picture, tag("not seen", TEXT * unit), x, y + 14 * unit, (0.5, 0))


def write_log(picture: Image.Image, footage: Footage, index: int, left: float, bottom: float, unit: float) -> float:
    """Lines of the steering and the logged values, from `bottom` upwards. Returns where their top is."""
    if footage.view is None:
        return bottom
    _, asked, steering = footage.view.command_at(index)
    entries = [(f"steering {steering:+z.3f} rad, asked {asked:+z.3f}", 32)]
    for name, value in footage.view.log_at(index).items():
        texts = [len(each) for each in footage.view.log[name].values if isinstance(each, str)]
        entries.append((f"{name}: {_shown(value)}", len(name) + 2 + max(texts, default=NUMBER)))
    x = left
    for words, letters in entries:  # each has the same room in every frame, so that none jumps
        room = min((letters * LETTER + TEXT) * unit, picture.width - 2 * left)
        if x + room > picture.width - left:
            x, bottom = left, bottom - LINE * unit
        stamp(picture, tag(words, TEXT * unit, room=room), x, bottom, (0, 1))
        x += room + 2 * unit
    return bottom - LINE * unit


def _shown(value: Logged) -> str:
    return "-" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)


def _on_the_road(points: Floats, project: Project) -> Floats:
    """The pixels of those that lie before the camera."""
    pixels = project(np.column_stack([points, np.zeros(len(points))]))
    return pixels[(np.abs(pixels) < FAR_OUTSIDE).all(axis=1)]
