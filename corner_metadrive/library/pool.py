"""A pool of held-out histories, and balanced samples from it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, zip_longest
from typing import overload

import numpy as np
import polars as pl

from corner_metadrive.library.traffic import Traffic
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.scene import Floats, History, Ints

GROUP_STARTS = (6, 9)  # vehicle counts: 3-5, 6-8, 9 and more
LEAST_EGOS = 12  # a group with fewer is joined to the one below
SCREENED = 64  # histories offered to a filter at once


class Pool(Sequence[History]):
    """Histories with consecutive ids. `clips` holds their recorded futures, in the same order."""

    def __init__(self, clips: Clips, name: str, first_id: int) -> None:
        self.clips, self.name, self.first_id = clips, name, first_id
        self._history = lru_cache(maxsize=1024)(self._build)

    def __len__(self) -> int:
        return len(self.clips)

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.name} histories of {self.clips.source.name}>"

    @overload
    def __getitem__(self, index: int) -> History: ...
    @overload
    def __getitem__(self, index: slice) -> list[History]: ...
    def __getitem__(self, index: int | slice) -> History | list[History]:
        rows = range(len(self))[index]
        return self._history(rows) if isinstance(rows, int) else [self._history(row) for row in rows]

    def _build(self, row: int) -> History:
        return self.clips.history(row, id=self.first_id + row, cluster=f"{self.name}-{self.clusters[row]}")

    def future(self, row: int) -> Floats:
        return self.clips[row].positions

    @cached_property
    def clusters(self) -> Ints:
        return Traffic.of(self.clips).clusters()

    def balanced(self, seed: int, screen: Callable[[list[History]], list[History]]) -> Iterator[History]:
        """All that pass the screen, in an order whose every beginning is balanced over groups, recordings and egos."""
        table = self.clips.table.select("recording", "ego", "vehicles").with_row_index("row")
        table = table[np.random.default_rng(seed).permutation(len(table))].with_columns(group=0)
        for start in GROUP_STARTS:
            if table.filter(pl.col("vehicles") >= start).n_unique(["recording", "ego"]) >= LEAST_EGOS:
                table = table.with_columns(pl.col("group") + (pl.col("vehicles") >= start))
        turn = pl.int_range(pl.len())
        table = table.with_columns(repeat=turn.over("group", "recording", "ego"))
        table = table.with_columns(round=turn.over("group", "repeat", "recording"))
        groups = table.sort("group", "repeat", "round", maintain_order=True).partition_by("group")

        def passing(rows: Iterator[int]) -> Iterator[History]:
            while offered := [self[row] for row in islice(rows, SCREENED)]:
                yield from screen(offered)

        turns = zip_longest(*(passing(iter(group["row"])) for group in groups))
        return (history for history in chain.from_iterable(turns) if history is not None)
