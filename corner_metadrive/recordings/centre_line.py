"""A line along a road, and distances along and across it. scipy is slow to import, so import this only when needed."""

from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from corner_metadrive.recordings.smoothing import whittaker
from corner_metadrive.scene import Floats

SPACING = 10.0  # m between nodes
STRAIGHT = 2.5  # times its neighbour's length


class CentreLine:
    """A spline through points (n, 2) in the direction of travel. Beyond its ends it goes straight on."""

    def __init__(self, points: Floats) -> None:
        rough = _distances(points)
        dense = CubicSpline(rough, points)(np.linspace(0, rough[-1], int(rough[-1]) + 4))
        along = _distances(dense)
        self.length = float(along[-1])
        self.nodes = np.linspace(0, self.length, max(round(self.length / SPACING), 3) + 1)
        self._spline = CubicSpline(self.nodes, CubicSpline(along, dense)(self.nodes))
        self._tree = KDTree(self._spline(self.nodes))

    @classmethod
    def of_polyline(cls, points: Floats) -> Self:
        """A map has few points on a straight. A spline would bulge there, so an unusually long side is cut up."""
        along = _distances(points)
        sides = np.diff(along)
        beside = np.minimum(np.r_[np.inf, sides[:-1]], np.r_[sides[1:], np.inf]).clip(SPACING)
        parts = np.where(sides > STRAIGHT * beside, np.ceil(sides / beside), 1).astype(np.int64)
        places = np.r_[0, np.repeat(sides / parts, parts).cumsum()]
        return cls(np.column_stack([np.interp(places, along, axis) for axis in points.T]))

    @classmethod
    def near(cls, points: Floats, scale: float) -> Self:
        """It follows the points over longer distances than `scale` metres, and keeps a steady bend as it is."""
        along = _distances(points)
        count = max(round(along[-1] / SPACING), 3) + 1
        weights, stiffness = np.gradient(along) / SPACING, np.full(count - 3, (scale / SPACING) ** 6)
        return cls(whittaker(along / along[-1] * (count - 1), points, weights, {3: stiffness}, count))

    def heading(self, along: Floats) -> Floats:
        """Unit vectors."""
        slope = self._spline(along.clip(0, self.length), 1)
        return np.asarray(slope / np.hypot(*slope.T)[:, None])

    def point(self, along: Floats, left: Floats) -> Floats:
        inside, (cos, sin) = along.clip(0, self.length), self.heading(along).T
        beyond = along - inside
        return np.asarray(
            self._spline(inside) + np.column_stack([beyond * cos - left * sin, beyond * sin + left * cos])
        )

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """The distance along the line to the nearest point of it, and from there to the left."""
        along = self.nodes[self._tree.query(points)[1]]
        for _ in range(3):  # Newton's method
            inside = along.clip(0, self.length)
            (dx, dy), (cos, sin) = (points - self._spline(inside)).T, self.heading(inside).T
            bend_x, bend_y = self._spline(inside, 2).T
            along = inside + (dx * cos + dy * sin) / np.maximum(1 - dx * bend_x - dy * bend_y, 0.5)
        return along, dy * cos - dx * sin


def _distances(points: Floats) -> Floats:
    return np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
