"""The 3D view from behind the ego, on Panda3D's software renderer.

It has a graphics engine of its own, so it neither needs MetaDrive's nor disturbs it.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from panda3d import core
from PIL import Image

from corner_metadrive.compiled import kernel
from corner_metadrive.render import palette
from corner_metadrive.render.bodies import body
from corner_metadrive.render.footage import DASH_PERIOD, Footage
from corner_metadrive.render.framing import Shot, opacity, shot_of
from corner_metadrive.render.mesh import Mesh, grid, rgba, sheet
from corner_metadrive.render.scenery import SKYLINE, Scenery
from corner_metadrive.scene import Floats

NEAR = 2.0  # m
GROUND, MARKS, SHADOWS = range(3)  # the order in which flat things are painted


class ChaseView:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        pipe = core.GraphicsPipeSelection.get_global_ptr().make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")
        self._engine = core.GraphicsEngine(pipe)
        properties = core.FrameBufferProperties()
        properties.rgb_color, properties.depth_bits = True, 16
        # The software renderer draws hard edges, so it draws half as large again and the picture is shrunk.
        window = core.WindowProperties.size(*((3 * side + 1) // 2 for side in size))
        self._buffer = self._engine.make_output(pipe, "chase", 0, properties, window, pipe.BF_refuse_window)
        self._buffer.set_clear_color_active(False)  # sky and ground cover every pixel
        self._texture = core.Texture()
        self._buffer.add_render_texture(self._texture, core.GraphicsOutput.RTM_copy_ram)
        self._root = core.NodePath("scene")
        self._root.set_two_sided(True)
        self._root.set_attrib(core.ColorAttrib.make_vertex())
        self._lens = core.PerspectiveLens()
        self._lens.set_near_far(NEAR, 2 * SKYLINE)
        self._camera = self._root.attach_new_node(core.Camera("camera", self._lens))
        self._buffer.make_display_region().camera = self._camera
        self._shot: Shot

    def project(self, points: Floats) -> Floats:
        """Pixels of road points (..., 3) in the picture drawn last."""
        return self._shot.project(points)

    def draw(self, footage: Footage, index: int) -> Image.Image:
        self._shot = shot = shot_of(footage, index, self.size)
        self._camera.set_pos(0, *shot.eye[1:])
        self._camera.look_at(core.Point3(*(np.array([0, *shot.eye[1:]]) + 100 * shot.axes[2])))
        self._lens.set_film_size(*self.size)
        self._lens.set_focal_length(shot.focal_length)

        stage = self._root.attach_new_node("stage")
        _place_scenery(stage, tuple(footage.scenario.history.road.lane_edges), shot.eye[0])
        _place_vehicles(stage, footage, index, shot.eye)
        if (point := footage.shared_point) is not None:
            _flat(_target().moved(point[0] - shot.eye[0], point[1]), SHADOWS).reparent_to(stage)
        self._engine.render_frame()
        stage.remove_node()
        core.TransformState.garbage_collect()  # ShowBase would; without it, Panda3D keeps every pose for ever
        core.RenderState.garbage_collect()

        drawn = np.frombuffer(self._texture.get_ram_image(), np.uint32).reshape(-1, self._texture.get_x_size())
        return Image.frombytes("RGB", self.size, _shrunk(drawn, *self.size), "raw", "BGRX", 0, -1)

    def close(self) -> None:
        _SPARE[self.size] = self


# The software renderer never frees a buffer's pixels (17 MB at 1280x720), so a closed view waits for the next camera.
_SPARE: dict[tuple[int, int], ChaseView] = {}


def chase_view(size: tuple[int, int]) -> ChaseView:
    return _SPARE.pop(size, None) or ChaseView(size)


@kernel
def _shrunk(pixels: NDArray[np.uint32], width: int, height: int) -> NDArray[np.uint32]:
    """Each 3 x 3 pixels as 2 x 2, with red and blue in one sum. Pillow's `resize` would cost as much as drawing."""
    result = np.empty((height, width), np.uint32)
    for row in range(height):
        near, far = pixels[row // 2 * 3 + row % 2 * 2], pixels[row // 2 * 3 + 1]
        for column in range(width):
            own, shared = column // 2 * 3 + column % 2 * 2, column // 2 * 3 + 1
            a, b, c, d = near[own], near[shared], far[own], far[shared]
            outer = 3 * (a & 0xFF00FF) + 2 * ((b & 0xFF00FF) + (c & 0xFF00FF)) + (d & 0xFF00FF)
            green = 3 * (a & 0xFF00) + 2 * ((b & 0xFF00) + (c & 0xFF00)) + (d & 0xFF00)
            result[row, column] = (outer >> 3) & 0xFF00FF | (green >> 3) & 0xFF00
    return result


def _flat(mesh: Mesh, order: int, blended: bool = True) -> core.NodePath:
    node = core.NodePath(mesh.node())
    node.set_bin("background", order)
    node.set_two_sided(True)
    node.set_depth_test(False)
    node.set_depth_write(False)
    node.set_transparency(blended)
    return node


def _target() -> Mesh:
    """The shared point, painted on the road."""
    angle, radii = np.linspace(0, 2 * np.pi, 25), np.array([0, 0.3, 0.3, 0.85, 0.85, 1.15])[:, None]
    colours = np.array([rgba(palette.SHARED_POINT + alpha) for alpha in ("ff", "ff", "40", "40", "ff", "ff")])
    return sheet(grid(radii * np.cos(angle), radii * np.sin(angle), 0), colours[:, None])


@lru_cache(maxsize=4)
def _scenery(edges: tuple[float, ...]) -> tuple[Scenery, core.NodePath, core.GeomNode]:
    scenery = Scenery(np.array(edges))
    still = core.NodePath(scenery.rails.node())
    _flat(scenery.ground, GROUND, blended=False).reparent_to(still)  # blending it would double a frame's cost
    _flat(scenery.clouds, MARKS).reparent_to(still)
    return scenery, still, scenery.posts.node()


def _place_scenery(stage: core.NodePath, edges: tuple[float, ...], x: float) -> None:
    scenery, still, posts = _scenery(edges)
    still.instance_to(stage)
    _flat(scenery.marks.seen_from(x), MARKS).reparent_to(stage)
    stage.attach_new_node(scenery.trees.seen_from(x).node()).set_two_sided(False)
    stage.attach_new_node(posts).set_x(-(x % DASH_PERIOD))


@lru_cache(maxsize=512)
def _vehicle(length: float, width: float, colour: str) -> tuple[core.NodePath, core.NodePath]:
    """The vehicle with its shadow, and its brake lights."""
    parts = body(length, width, colour)
    shell, lights = core.NodePath(parts.shell.node()), core.NodePath(parts.brake_lights.node())
    shell.set_two_sided(False)
    _flat(parts.shadow, SHADOWS).reparent_to(shell)
    lights.set_transparency(True)
    return shell, lights


def _place_vehicles(stage: core.NodePath, footage: Footage, index: int, eye: Floats) -> None:
    braking, opacities = footage.braking[:, index], opacity(footage, index, eye)
    for vehicle, (x, y, heading) in enumerate(footage.poses[:, index]):
        shell, lights = _vehicle(*footage.scenario.sizes[vehicle], footage.colour(vehicle))
        place = stage.attach_new_node("vehicle")
        place.set_pos_hpr((x - eye[0], y, 0), (np.degrees(heading), 0, 0))
        shell.instance_to(place)
        if braking[vehicle]:
            lights.instance_to(place)
        if opacities[vehicle] < 1:
            place.set_transparency(True)
            place.set_alpha_scale(opacities[vehicle])
