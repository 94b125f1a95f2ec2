"""Where vehicles went, without when: what a road's shape is found from."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from corner_metadrive.compiled import kernel
from corner_metadrive.scene import Flags, Floats, Ints

STEP = 10.0  # m, at least, between two points of a path: far more than any noise
CELL = 50.0  # m along x
LEAST_DRIFT = 6e-4  # sideways over forward: 0.13 m in a clip at 30 m/s
LEAST_SHIFT, SHIFT_OF_FEW = 0.2, 0.5  # m over the whole road: real traffic has as much in common on a straight one
FEW = 25  # vehicles
KINK, KINK_CELLS = 0.6, 4  # m within so many cells, anywhere on a long road
LANE_CHANGE = 1.0  # m that count of one which a few vehicles make together
CENTRED = 0.6  # m from a lane's centre
LEAST_VEHICLES = 3  # that must agree on a drift
CHANCE_AGREEMENT = 5  # vehicles, whose common drift counts by half


@dataclass(frozen=True, eq=False)
class Paths:
    """The points of the vehicles that moved, each one's in the order that it passed them."""

    ids: Ints
    points: Floats

    @classmethod
    def of(cls, samples: pl.DataFrame) -> "Paths":
        samples = samples.filter("sound")
        ids, points = samples["id"].to_numpy(writable=True), samples.select("x", "y").to_numpy(order="c", writable=True)
        paths = cls(ids, points).where(_far_apart(ids, points))
        moved, counts = np.unique(paths.ids, return_counts=True)
        return paths.where(np.isin(paths.ids, moved[counts > 2]))

    def where(self, kept: Flags) -> "Paths":
        return Paths(self.ids[kept], self.points[kept])

    @property
    def vehicles(self) -> int:
        return len(np.unique(self.ids))

    @property
    def starts(self) -> Ints:
        """The rows from which a vehicle steps to the next."""
        return np.flatnonzero(self.ids[1:] == self.ids[:-1])

    def steps(self, values: Floats) -> Floats:
        """How values, one for each point, change in each step."""
        return np.asarray(values[self.starts + 1] - values[self.starts])

    def run_along_x(self, edges: Floats | None = None) -> bool:
        """Whether x is the road's direction. Wander and lane changes go both ways, and a bend moves all alike."""
        (dx, dy), ids = self.steps(self.points).T, self.ids[self.starts]
        if len(np.unique(ids[dx < 0])) >= LEAST_VEHICLES or np.count_nonzero(abs(dy) > abs(dx) / 2) > len(dx) / 10:
            return False
        steps = pl.DataFrame({"id": ids, "cell": self.points[self.starts, 0] // CELL, "dx": dx, "dy": dy})
        cells, whole = _common_drifts(steps), _common_drifts(steps.with_columns(cell=0))
        if cells.is_empty():
            return True
        vehicles, drifts = cells["len"].to_numpy(), cells["drift"].to_numpy()
        if edges is not None and self._keep_to(edges):  # then a move of a few, or by a lane, is their own
            around = np.convolve(drifts, np.full(2 * KINK_CELLS + 1, CELL))[KINK_CELLS:-KINK_CELLS]
            drifts = np.where((np.abs(around) < LANE_CHANGE) & (vehicles >= CHANCE_AGREEMENT), drifts, 0.0)
        least = np.clip(SHIFT_OF_FEW * FEW / vehicles.mean(), LEAST_SHIFT, SHIFT_OF_FEW)
        turned = abs(whole["drift"].item()) > max(LEAST_DRIFT, least / (CELL * len(cells)))
        bent = (
            np.ptp(np.r_[0, drifts.cumsum()]) * CELL > least and np.average(abs(drifts), weights=vehicles) > LEAST_DRIFT
        )
        kinked = np.abs(np.convolve(drifts, np.full(KINK_CELLS, CELL))).max() > KINK
        return not (bent or kinked or (turned and whole["len"].item() >= 2 * CHANCE_AGREEMENT))

    def _keep_to(self, edges: Floats) -> bool:
        y = self.points[:, 1]
        centred = np.abs(y[:, None] - (edges[1:] + edges[:-1]) / 2).min(axis=1) < CENTRED
        return bool(centred.mean() > 0.6 and np.mean((edges[0] < y) & (y < edges[-1])) > 0.99)


def _common_drifts(steps: pl.DataFrame) -> pl.DataFrame:
    """By cell, the vehicles and the slope that their median surely has: by the sign test, at three deviations."""
    slopes = steps.group_by("cell", "id").agg(slope=pl.sum("dy") / pl.sum("dx"))
    rank, slope = (pl.len() / 2 - 1.5 * pl.len().sqrt()).clip(0).cast(pl.Int64), pl.col("slope")
    drift = slope.sort().get(rank).clip(lower_bound=0) - (-slope).sort().get(rank).clip(lower_bound=0)
    cells = slopes.group_by("cell").agg(pl.len(), drift=drift * pl.len() / (pl.len() + CHANCE_AGREEMENT))
    return cells.filter(pl.col("len") >= LEAST_VEHICLES).sort("cell")


@kernel
def _far_apart(ids: Ints, points: Floats) -> Flags:
    kept, last = np.zeros(len(ids), np.bool_), 0
    for row in range(len(ids)):
        distance = math.sqrt((points[row, 0] - points[last, 0]) ** 2 + (points[row, 1] - points[last, 1]) ** 2)
        if row == 0 or ids[row] != ids[last] or distance >= STEP:
            kept[row], last = True, row
    return kept
