"""Many clips over tracks that are stored once."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from corner_metadrive.recordings.tracks import GRID, ranges
from corner_metadrive.scene import (
    FRAMES,
    HISTORY_STATES,
    HISTORY_STRIDE,
    Clip,
    Flags,
    Floats,
    History,
    Ints,
    Road,
    Source,
)

PAST = (HISTORY_STATES - 1) * HISTORY_STRIDE  # frames before the anchor
HISTORY_ROWS = np.arange(-PAST, 1, HISTORY_STRIDE)
FUTURE_ROWS = np.arange(FRAMES)
SPARSE_ROWS = np.arange(-PAST, FRAMES, HISTORY_STRIDE)
ORDER = 2  # of the differences that a file holds
SCHEMA = pl.Schema(
    {"recording": pl.String, **dict.fromkeys(("road", "frame", "ego", "vehicles"), pl.Int64), "pet": pl.Float64}
)


@dataclass(frozen=True, eq=False, repr=False)
class Clips(Sequence[Clip]):
    """A sequence of clips. A member is one vehicle in one clip; each clip's members start with its ego."""

    states: Floats  # (rows, 4): x, y, vx, vy, each track's frames consecutive; x is not yet relative to an ego
    anchors: Ints  # (members,): the row at the anchor
    vehicle_ids: Ints  # (members,), unique within a recording
    sizes: Floats  # (members, 2)
    seen: Ints  # (members,): the frames of the future that were recorded; after them, the vehicle is carried on
    table: pl.DataFrame  # a row a clip: SCHEMA
    roads: list[Road]
    source: Source
    dropped: dict[str, int]  # reason -> count
    mended: dict[str, int]  # likewise
    skipped: tuple[str, ...] = ()  # the names of tables beside the recordings that could not be read
    offsets: Ints = field(init=False)  # (clips + 1,) into the members

    def __post_init__(self) -> None:
        object.__setattr__(self, "offsets", np.r_[0, self.table["vehicles"].to_numpy().cumsum()])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} clips of {self.source.name}>"

    @overload
    def __getitem__(self, index: int) -> Clip: ...
    @overload
    def __getitem__(self, index: slice) -> "Clips": ...
    def __getitem__(self, index: int | slice) -> "Clip | Clips":
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        index = range(len(self))[index]
        members = slice(*self.offsets[index : index + 2])
        positions = self._around(members, FUTURE_ROWS)[..., :2].copy()
        ids, pet = self.vehicle_ids[members].copy(), self.table.item(index, "pet")
        return Clip(self.history(index), positions, ids, pet, self.seen[members].copy())

    @property
    def complete(self) -> Flags:
        """A mask of the clips in which every vehicle is seen to the end."""
        leaving = np.r_[0, (self.seen < FRAMES).cumsum()]
        return np.asarray(np.diff(leaving[self.offsets]) == 0)

    def history(self, index: int, **labels: Any) -> History:
        """A clip without its future. `labels` are the history's id and cluster."""
        index = range(len(self))[index]
        members = slice(*self.offsets[index : index + 2])
        recording, road, frame, ego, *_ = self.table.row(index)
        past = self._around(members, HISTORY_ROWS)
        labels = {"recording": recording, "ego": ego, "frame": frame, **labels}
        return History(past[..., :2], past[..., 2:], self.sizes[members], self.roads[road], **labels)

    def sparse_tracks(self, index: int) -> tuple[Floats, Floats, Floats]:
        """A clip's positions, past and future, at the history's stride; the ego's velocity; and the sizes."""
        members = slice(self.offsets[index], self.offsets[index + 1])
        states = self._around(members, SPARSE_ROWS)
        return states[..., :2].copy(), states[0, HISTORY_STATES - 1, 2:].copy(), self.sizes[members].copy()

    def _around(self, members: slice, rows: Ints) -> Floats:
        anchors = self.anchors[members]
        states = self.states.take(anchors[:, None] + rows, axis=0)
        states[..., 0] -= self.states[anchors[0], 0]
        return states

    def take(self, indices: ArrayLike) -> "Clips":
        """The clips at these indices (or under this mask), without the rows that they do not use."""
        chosen = np.arange(len(self))[np.asarray(indices)] if np.size(indices) else np.empty(0, dtype=np.int64)
        members = ranges(self.offsets[chosen], np.diff(self.offsets)[chosen])
        anchors, inverse = np.unique(self.anchors[members], return_inverse=True)
        new_rows = np.minimum(np.diff(anchors, prepend=-PAST - FRAMES), PAST + FRAMES)  # not held by the anchor before
        return replace(
            self,
            states=self.states.take(ranges(anchors + FRAMES - new_rows, new_rows), axis=0),
            anchors=(new_rows.cumsum() - FRAMES)[inverse],
            vehicle_ids=self.vehicle_ids[members],
            sizes=self.sizes[members],
            seen=self.seen[members],
            table=self.table[chosen],
        )

    @classmethod
    def join(cls, parts: Iterable["Clips"], source: Source) -> "Clips":
        """One after another. The arrays grow in place, so a stream of parts is never held twice."""
        arrays = np.empty((0, 4)), np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)), np.empty(0, np.int64)
        tables, dropped, mended = [pl.DataFrame(schema=SCHEMA)], Counter[str](), Counter[str]()
        roads: list[Road] = []
        for part in parts:
            additions = part.states, part.anchors + len(arrays[0]), part.vehicle_ids, part.sizes, part.seen
            for array, addition in zip(arrays, additions, strict=True):
                start = len(array)
                array.resize((start + len(addition), *array.shape[1:]), refcheck=False)
                array[start:] = addition
            tables.append(part.table.with_columns(pl.col("road") + len(roads)))
            roads += part.roads
            dropped.update(part.dropped)
            mended.update(part.mended)
        return cls(*arrays, pl.concat(tables, rechunk=True), roads, source, dict(+dropped), dict(+mended))

    def save(self, folder: Path, prefix: str) -> list[str]:
        """Write into an existing folder, and return the files' names. Smooth tracks have small differences."""
        steps = np.diff(np.rint(self.states * GRID).astype(np.int64), ORDER, axis=0, prepend=np.zeros((ORDER, 4), int))
        length, width = self.sizes.T
        members = {"anchor": self.anchors, "vehicle": self.vehicle_ids, "length": length, "width": width}
        members["seen"] = self.seen
        tables = pl.DataFrame(steps, schema=["x", "y", "vx", "vy"], orient="row"), pl.DataFrame(members), self.table
        *names, about = _file_names(prefix)
        for name, table in zip(names, tables, strict=True):
            table.write_parquet(folder / name, compression_level=12, statistics=False)
        edges = [road.lane_edges.tolist() for road in self.roads]
        content = {"lane_edges": edges, "dropped": self.dropped, "mended": self.mended, "differences": ORDER}
        (folder / about).write_text(json.dumps(content) + "\n", encoding="utf-8")
        return [*names, about]

    @classmethod
    def load(cls, folder: Path, prefix: str, source: Source) -> "Clips":
        *names, about = _file_names(prefix)
        steps, members, table = (pl.read_parquet(folder / name, glob=False) for name in names)
        content = json.loads((folder / about).read_bytes())
        for _ in range(content.get("differences", 1)):  # library format 1 has first differences
            steps = steps.select(pl.all().cum_sum())
        return cls(
            states=steps.to_numpy(order="c") / GRID,
            anchors=members["anchor"].to_numpy(writable=True),
            vehicle_ids=members["vehicle"].to_numpy(writable=True),
            sizes=members.select("length", "width").to_numpy(order="c", writable=True),
            seen=members.get_column("seen", default=pl.repeat(FRAMES, len(members), eager=True)).to_numpy(),
            table=table.rechunk(),
            roads=[Road(edges) for edges in content["lane_edges"]],
            source=source,
            dropped=content["dropped"],
            mended=content.get("mended", {}),
        )


def _file_names(prefix: str) -> list[str]:
    return [f"{prefix}-{name}" for name in ("states.parquet", "members.parquet", "clips.parquet", "about.json")]
