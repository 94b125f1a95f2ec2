"""A library's weighted sample of all its traffic. Requests by demand start from these, and estimates drive them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from corner_metadrive.library.packing import unpack
from corner_metadrive.library.pool import Pool
from corner_metadrive.risk.demand import THREATS, is_followed, threat_in, threat_kind
from corner_metadrive.scenario_store import read_table
from corner_metadrive.scene import Floats, History, Ints, Road

SCHEMA: dict[str, Any] = {
    "split": pl.String, "recording": pl.String, "frame": pl.Int64, "ego": pl.Int64, "cluster": pl.Int64,
    "weight": pl.Float64,  # how many of the traffic's moments it stands for
    "demand": pl.Float64, "threat": pl.String, "followed": pl.Boolean,
    "lane_edges": pl.List(pl.Float64), "sizes": pl.List(pl.Float64), "tracks": pl.Binary,
}  # fmt: skip
SPREAD = 0.1  # of the logarithm of demand: moments this near a level are about as likely to lead there as any
SMALL_DEMAND = 0.5  # m/s² added before taking logarithms
CLIPS_PER_EGO = 4  # in a row, of one ego; its others wait until those of other egos have run out
# Where an encounter's own moments run out, these threats may turn into it by braking.
MAY_BECOME = {"cut_in": ("none",), "lead_brake": ("none", "slow_leader")}
SCREENED = 4000  # moments that an order holds at most: the rest are too far from the level


class Moments:
    """Histories with consecutive ids, and their recorded futures. It holds no polars table, so a fork can use it."""

    def __init__(self, table: pl.DataFrame, first_id: int, clip: Callable[[int], tuple[History, Floats]]) -> None:
        self.first_id, self._clip = first_id, lru_cache(maxsize=1024)(clip)
        self.splits, self.weights, self.demands, self._threats, self._followed = (
            table[name].to_numpy() for name in ("split", "weight", "demand", "threat", "followed")
        )
        self._egos = table.select(pl.struct("recording", "ego").rank("dense")).to_series().to_numpy()
        falling = np.argsort(-self.demands, kind="stable")
        self._as_hard = np.empty(len(table))  # how many of the traffic's moments ask for as much as each
        self._as_hard[falling] = self.weights[falling].cumsum()

    @classmethod
    def read(cls, file: Path, first_id: int) -> Self:
        table = read_table(file)
        rows = table.select("recording", "ego", "frame", "cluster", "lane_edges", "sizes", "tracks").rows()
        return cls(table, first_id, partial(_unpacked, rows, first_id))

    @classmethod
    def of_pool(cls, pool: Pool) -> Self:
        """What a library of format 1 has in their place: few of them are rare, and it cannot tell how rare."""
        rows = []
        for history, future in ((pool[row], pool.future(row)) for row in range(len(pool))):
            threat = threat_in(history, future)
            rows.append((threat.demand, threat_kind(history, future, threat), is_followed(history)))
        table = pl.DataFrame(rows, ["demand", "threat", "followed"], orient="row")
        table = table.with_columns(*pool.clips.table["recording", "ego"], split=pl.lit(pool.name), weight=1.0)
        return cls(table, pool.first_id, lambda row: (pool[row], pool.future(row)))

    def __len__(self) -> int:
        return len(self.demands)

    def __iter__(self) -> Iterator[History]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> History:
        return self._clip(int(row))[0]

    def future(self, row: int) -> Floats:
        return self._clip(int(row))[1]

    def rows_of(self, split: str) -> Ints:
        return np.flatnonzero(self.splits == split)

    def distances(self, level: float) -> Floats:
        """How far each moment's demand lies from a level, in standard deviations of the chance of leading there."""
        return np.asarray(np.log((self.demands + SMALL_DEMAND) / (level + SMALL_DEMAND)) / SPREAD)

    def near(self, level: float, split: str, encounter: str | None, rng: np.random.Generator) -> Ints:
        """Rows in a random order, in which each comes early by its chance of leading to this demand.

        Moments below a level far outnumber those above it. So each counts by its rarity, or a request would start from
        milder situations than those in which its demand really arises.
        """
        keys = np.log(self.weights / self._as_hard) - self.distances(level) ** 2 / 2 + rng.gumbel(size=len(self))
        fitting = self._threats == encounter if encounter in THREATS else self._followed | (encounter is None)
        usable = fitting | np.isin(self._threats, MAY_BECOME.get(encounter or "", ()))
        rows = np.flatnonzero(usable & (self.splits == split))
        rows = rows[np.lexsort((-keys[rows], ~fitting[rows]))][:SCREENED]
        seen, turns = Counter[int](), []
        for ego in self._egos[rows].tolist():
            turns.append(seen[ego] // CLIPS_PER_EGO)
            seen[ego] += 1
        return rows[np.argsort(turns, kind="stable")]


def _unpacked(rows: list[tuple[Any, ...]], first_id: int, row: int) -> tuple[History, Floats]:
    recording, ego, frame, cluster, lane_edges, sizes, tracks = rows[row]
    past, future = unpack(tracks)
    future.flags.writeable = False
    labels = {"recording": recording, "ego": ego, "frame": frame, "cluster": f"moments-{cluster}"}
    observed = past[..., :2], past[..., 2:], np.reshape(sizes, (-1, 2)), Road(lane_edges)
    return History(*observed, first_id + row, **labels), future
