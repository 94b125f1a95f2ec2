"""How many of a traffic's moments have each demand, stretch by stretch, so that its shares come with their spread."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from corner_metadrive.scene import Floats, Ints

BIN = 0.25  # m/s²


def count_moments(moments: pl.DataFrame) -> pl.DataFrame:
    """From a row for each moment, with its recording, stretch and demand, to the table that a library stores."""
    keys = "recording", "stretch", (pl.col("demand") // BIN * BIN).alias("demand")
    return moments.group_by(keys).agg(moments=pl.len()).sort("recording", "stretch", "demand")


class Tally(NamedTuple):
    counts: Floats  # (stretches, bands)
    strata: Ints  # (stretches,): its recording. Recordings of one stretch each are taken together.

    @classmethod
    def of(cls, table: pl.DataFrame, starts: Floats) -> Self:
        """`starts` are the demands at which each band after the first begins: multiples of BIN."""
        recording = pl.when(pl.n_unique("stretch").over("recording") > 1).then(pl.col("recording").rank("dense"))
        numbers = table.select(
            stretch=pl.struct("recording", "stretch").rank("dense") - 1, stratum=recording.otherwise(0)
        )
        stretch, stratum = numbers.to_numpy().astype(np.int64).T
        counts, strata = np.zeros((stretch.max() + 1, len(starts) + 1)), np.zeros(stretch.max() + 1, np.int64)
        np.add.at(
            counts, (stretch, np.searchsorted(starts, table["demand"], side="right")), table["moments"].to_numpy()
        )
        strata[stretch] = stratum
        return cls(counts, strata)
