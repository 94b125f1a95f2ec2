"""The motorway and the land around it. x is measured from the camera, so haze can be baked into the colours."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.render import palette
from corner_metadrive.render.footage import DASH, DASH_PERIOD, dash_starts
from corner_metadrive.render.mesh import Mesh, box, grid, joined, rgba, shadow, sheet, sunlit
from corner_metadrive.scene import Floats

HAZE, ZENITH = "#d5e3ec", "#5b9bdd"
VISIBILITY = 750.0  # m over which haze takes 63 % of a colour
SKYLINE = 2500.0  # m
LOOP = 50 * DASH_PERIOD  # m after which the roadside repeats
BEHIND = 20.0  # m of roadside kept behind the camera
POST_SPACING = 6.0  # m; closer ones would seem to run backwards in a GIF
HARD_SHOULDER, INNER_SHOULDER, MEDIAN = 2.6, 0.8, 3.0  # m
STATIONS = np.concatenate([[-BEHIND, 0.0], np.geomspace(8.0, SKYLINE, 22)])[:, None]  # where haze is sampled


def hazy(mesh: Mesh) -> Mesh:
    share = 1 - np.exp(-np.maximum(mesh.vertices[:, 0], 0) / VISIBILITY)
    colours = mesh.colours.copy()
    for channel, haze in zip(colours.T[:3], rgba(HAZE)[:3], strict=True):
        channel += share * (haze - channel)
    return Mesh(mesh.vertices, colours, mesh.triangles)


@dataclass(frozen=True)
class Loop:
    """Things that stand along the road, each coming round again every LOOP metres."""

    mesh: Mesh
    stations: Floats  # (vertices,): the x of the thing that each belongs to

    @classmethod
    def of(cls, things: list[tuple[float, Mesh]]) -> "Loop":
        stations = np.repeat([x for x, _ in things], [len(mesh.vertices) for _, mesh in things])
        return cls(joined(mesh for _, mesh in things), stations)

    def seen_from(self, x: float) -> Mesh:
        vertices = self.mesh.vertices.copy()
        vertices[:, 0] += (self.stations - x + BEHIND) % LOOP - BEHIND
        return hazy(Mesh(vertices, self.mesh.colours, self.mesh.triangles))


class Scenery:
    """Flat layers are painted in order with no depth test: `ground`, then `marks`. The rest stands on them."""

    def __init__(self, edges: Floats) -> None:
        right, left = edges[0] - HARD_SHOULDER, edges[-1] + INNER_SHOULDER
        opposite = 2 * left + MEDIAN - edges[::-1]
        far_side = opposite[-1] + HARD_SHOULDER
        rails = (right - 0.5, left + 0.5, left + MEDIAN - 0.5, far_side + 0.5)

        land = [
            _strip([-SKYLINE, right - 40, right - 5, right], ["#93a85e", "#84a257", palette.GRASS, "#8a9465"]),
            _carriageway(edges, right, left),
            _strip([left, left + MEDIAN / 2, left + MEDIAN], ["#8a9465", palette.GRASS, "#8a9465"]),
            _carriageway(opposite, left + MEDIAN, far_side),
            _strip([far_side, far_side + 5, far_side + 40, SKYLINE], ["#8a9465", palette.GRASS, "#84a257", "#93a85e"]),
        ]
        self.ground = joined([_sky(), hazy(joined(land))])
        self.clouds = _clouds()
        self.rails = hazy(joined(_rail(y) for y in rails))

        dash = sheet(grid([[0.0], [DASH]], [-0.075, 0.075], 0), rgba(palette.MARKING))
        dashes = [(x, dash.moved(y=y)) for x in dash_starts(0, LOOP) for y in (*edges[1:-1], *opposite[1:-1])]
        post = box((-0.05, 0.05), (-0.05, 0.05), (0, 0.6), "#8d939a")
        posts = joined(post.moved(x, y) for x in np.arange(0, DASH_PERIOD, POST_SPACING) for y in rails[:2])
        self.posts = hazy(joined(posts.moved(x) for x in np.arange(12) * DASH_PERIOD))

        random, trees, shadows = np.random.default_rng(0), [], []
        for x in random.uniform(0, LOOP, 130):
            away, radius = 7 + random.exponential(22), random.uniform(1.8, 3.6)
            y = right - away if random.random() < 0.55 else far_side + away
            trees.append((x, _tree(radius, random).moved(y=y)))
            shadows.append((x, shadow(1.5 * radius, 1.5 * radius, 2 * radius, 0.7, 0.22).moved(y=y)))
        self.trees = Loop.of(trees)
        self.marks = Loop.of(shadows + dashes)


def _strip(ys: list[float], colours: list[str]) -> Mesh:
    return sheet(grid(STATIONS, ys, 0), np.array([rgba(colour) for colour in colours]))


def _carriageway(edges: Floats, right: float, left: float) -> Mesh:
    """Asphalt that wheels have darkened, between two solid lines."""
    across = np.interp(np.arange(4 * len(edges) - 3) / 4, np.arange(len(edges)), edges)
    wear = np.resize(["#595d64", "#4f535a", "#575b62", "#4f535a"], len(across))
    lines = [_strip([y - 0.14, y + 0.14], [palette.MARKING]) for y in edges[[0, -1]]]
    return joined([_strip([right, *across, left], ["#6a6d71", *wear, "#6a6d71"]), *lines])


def _rail(y: float) -> Mesh:
    colours = np.array([rgba(colour) for colour in ("#7b828a", "#c3c9cf", "#868d95", "#e0e4e8")])
    return sheet(grid(STATIONS, y + np.array([0.06, -0.06, 0.06, -0.06]), [0.45, 0.55, 0.65, 0.76]), colours)


def _tree(radius: float, random: np.random.Generator) -> Mesh:
    around, up = np.linspace(0, 2 * np.pi, 10), np.linspace(-np.pi / 2, np.pi / 2, 7)[:, None]
    lumps = random.uniform(0.85, 1.12, (7, 10))
    lumps[:, -1], lumps[[0, -1]] = lumps[:, 0], 1.0
    spread = radius * lumps * np.cos(0.97 * up)
    height = 0.6 * radius + random.uniform(1.0, 1.45) * radius * (1 + np.sin(up))
    leaves = rgba("#47783c") + random.random() * (rgba("#7fa045") - rgba("#47783c"))
    crown = sunlit(grid(spread * np.cos(around), spread * np.sin(around), height), leaves)
    return joined([crown, sheet(grid(0, [0.07 * radius, -0.07 * radius], [[0.0], [radius]]), rgba("#54432f"))])


def _sky() -> Mesh:
    """A backdrop at the horizon: the sky and two ranges of hills."""
    y = np.linspace(-2 * SKYLINE, 2 * SKYLINE, 240)
    tones = np.array([rgba(HAZE), rgba(HAZE), rgba("#9cc4ea"), rgba(ZENITH), rgba(ZENITH)])[:, None]
    parts = [sheet(grid(SKYLINE, y[[0, -1]], np.array([-50, 10, 170, 480, 3000])[:, None]), tones)]
    random = np.random.default_rng(1)
    for colour, height, wavelength in (("#b0c7dc", 80, 330), ("#a3bfc2", 42, 210)):
        waves = sum(np.sin(y * k / wavelength + random.uniform(0, 6)) / k for k in (1, 1.7, 3.1, 6.3))
        ridge = height * (0.62 + 0.24 * waves)
        parts.append(
            sheet(grid(SKYLINE, y, np.stack([0 * y - 5, ridge])), np.array([rgba(HAZE), rgba(colour)])[:, None])
        )
    return joined(parts)


def _clouds() -> Mesh:
    parts, random, angle = [], np.random.default_rng(1), np.linspace(0, 2 * np.pi, 15)
    vapour = np.array([rgba("#ffffff80"), rgba("#ffffff00")])[:, None]
    for centre, level in random.uniform([-SKYLINE, 140], [SKYLINE, 400], (14, 2)):
        for shift, lift, size in random.uniform([-130, -10, 70], [130, 14, 190], (3, 3)):
            radii = np.array([[0.0], [size]])
            puff = grid(SKYLINE, centre + shift + radii * np.cos(angle), level + lift + 0.17 * radii * np.sin(angle))
            parts.append(sheet(puff, vapour))
    return joined(parts)
