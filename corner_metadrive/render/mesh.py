"""Triangle meshes with the sunlight baked into their colours, which is all that a software renderer has time for."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from panda3d.core import Geom, GeomNode, GeomTriangles, GeomVertexData, GeomVertexFormat
from PIL import ImageColor

from corner_metadrive.scene import Floats, Ints

SUN = np.array([-0.42, 0.46, 0.78])  # towards it: high, behind the ego and to its left
CORNER_POINTS = 4
VERTEX = np.dtype([("position", "f4", 3), ("colour", "u1", 4)])  # Panda3D's v3c4


@dataclass(frozen=True)
class Mesh:
    vertices: Floats  # (n, 3) in metres: x forward, y left, z up
    colours: Floats  # (n, 4), 0 to 255
    triangles: Ints  # (m, 3)

    def moved(self, x: float = 0.0, y: float = 0.0, z: float = 0.0) -> "Mesh":
        return Mesh(np.add(self.vertices, [x, y, z]), self.colours, self.triangles)

    def node(self) -> GeomNode:
        rows = np.empty(len(self.vertices), VERTEX)
        rows["position"], rows["colour"] = self.vertices, self.colours
        data = GeomVertexData("mesh", GeomVertexFormat.get_v3c4(), Geom.UH_static)
        data.modify_array_handle(0).copy_data_from(rows.tobytes())
        faces = GeomTriangles(Geom.UH_static)
        faces.set_index_type(Geom.NT_uint32)
        faces.modify_vertices().modify_handle().copy_data_from(self.triangles.astype(np.uint32).tobytes())
        geom, node = Geom(data), GeomNode("mesh")
        geom.add_primitive(faces)
        node.add_geom(geom)
        return node


def rgba(colour: str) -> Floats:
    return np.array(ImageColor.getcolor(colour, "RGBA"), dtype=float)


def joined(meshes: Iterable[Mesh]) -> Mesh:
    parts = list(meshes)
    starts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.colours for part in parts]),
        np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
    )


def grid(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
    """Points (rows, columns, 3) from coordinates that broadcast."""
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(float)


def sheet(points: Floats, colours: Floats) -> Mesh:
    """The unlit surface through a grid of points. `colours` broadcast to (rows, columns, 4)."""
    rows, columns, _ = points.shape
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    triangles = corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])
    colours = np.broadcast_to(colours, (rows, columns, 4))
    return Mesh(points.reshape(-1, 3), colours.reshape(-1, 4), triangles.reshape(-1, 3))


def sunlit(points: Floats, colour: Floats, gloss: float = 0.0) -> Mesh:
    """A smoothly lit surface. Its columns run anticlockwise seen from above, and its rows upwards or inwards."""
    normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
    normals[..., 2] += 1e-9  # where a ring has shrunk to a line or a point, it faces up
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    facing = np.maximum(normals @ SUN, 0.0)[..., None]
    light = 0.56 + 0.14 * normals[..., 2:] + 0.42 * facing
    colours = np.broadcast_to(colour, (*points.shape[:2], 4)).copy()
    colours[..., :3] = np.minimum(colours[..., :3] * light + 255 * gloss * facing**6, 255)
    return sheet(points, colours)


def rings(*levels: tuple[float, float, float, float, float]) -> Floats:
    """A closed rounded rectangle for each (z, rear, front, half width, corner radius), front left corner first."""
    z, rear, front, side, radius = np.array(levels).T[..., None]
    quarter = np.append(np.repeat(np.arange(4), CORNER_POINTS), 0)
    angle = (quarter + np.append(np.tile(np.linspace(0, 1, CORNER_POINTS), 4), 0)) * np.pi / 2
    x = np.where(np.isin(quarter, (0, 3)), front - radius, rear + radius) + radius * np.cos(angle)
    y = np.where(quarter < 2, 1, -1) * (side - radius) + radius * np.sin(angle)
    return grid(x, y, z)


def box(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float], colour: str, lit: bool = True) -> Mesh:
    """A box with sharp edges and no floor. Unlit, it glows."""
    corners = grid(np.array(x)[[1, 0, 0, 1, 1]], np.sort(y)[[1, 1, 0, 0, 1]], np.array(z)[:, None])
    faces = [corners[:, side : side + 2] for side in range(4)] + [corners[1, [[0, 1], [3, 2]]]]
    return joined((sunlit if lit else sheet)(face, rgba(colour)) for face in faces)


def shadow(length: float, width: float, height: float, softness: float, darkness: float) -> Mesh:
    """The soft shadow of a body that stands at the origin."""
    throw = -SUN[:2] / SUN[2] * height / 2
    nose, side = np.array([length, width]) / 2 + np.abs(throw) / 2
    core = (0, softness - nose, nose - softness, side - softness, 0.5 * (side - softness))
    rim = (0, -nose - softness, nose + softness, side + softness, 0.5 * side + softness)
    alpha = np.array([darkness, darkness, 0.0])[:, None, None]
    return sheet(rings((0, 0, 0, 0, 0), core, rim), alpha * [0, 0, 20, 255]).moved(*(throw / 2))
