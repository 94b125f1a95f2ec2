"""What really happens in fresh traffic: every future's demand, and the faults' crashes when it is replayed."""

from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import corner_metadrive as cm
from benchmarks.rarity.faults import FAULTS
from corner_metadrive.library.naturalness import threat_situation
from corner_metadrive.recordings.clips import seed_of
from corner_metadrive.request import pieces
from corner_metadrive.sim.batch import Episodes

REPLAYED = 0.4  # of all futures, at random
HIGH = 2.5  # m/s²: every future that asks for more is replayed too, and described
NO_REFERENCE = cm.Distribution(np.array([0.0, 4.0]), np.array([0.0, 1.0]))


def crashes(scenarios: list[cm.Scenario]) -> pl.DataFrame:
    """For each fault, whether it is at fault in a collision, and whether in a front one. Traffic is reactive."""
    columns = {f"{fault.__name__}{side}": [] for fault in FAULTS for side in ("", " front")}
    for some in pieces(scenarios, 256):
        for fault in FAULTS:
            episodes, planner = Episodes(some, traffic="reactive"), fault()
            while not episodes.done.all():
                episodes.step(planner.act_batch(episodes.observe()))
            rows = [episodes.outcome(index).metrics if hit else {} for index, hit in enumerate(episodes.hit)]
            columns[fault.__name__] += [row.get("at_fault", False) for row in rows]
            columns[f"{fault.__name__} front"] += [
                bool(row) and row["at_fault"] and row["collision"] == "front" for row in rows
            ]
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.Boolean))


def truth(fresh: Path, workers: int = -1) -> pl.DataFrame:
    """A row a future. It takes a quarter of an hour, so it is kept beside the folder."""
    kept = fresh.with_name(f"{fresh.name}-replayed.parquet")
    if not kept.exists():
        tables = Parallel(workers)(map(delayed(_replayed), sorted(fresh.glob("*_tracks.csv"))))
        pl.concat(tables, how="vertical_relaxed").write_parquet(kept)
    return pl.read_parquet(kept)


def _replayed(file: Path) -> pl.DataFrame:
    clips = cm.read_clips(file)
    clips = clips.take(clips.complete)  # as the bundled library's are
    futures = list(clips)
    table = clips.table.select("recording", "ego").with_row_index("row")
    table = table.with_columns(
        demand=np.array([cm.demand(clip.history, clip.positions) for clip in futures]),
        at_random=np.random.default_rng(seed_of(file.name)).random(len(clips)) < REPLAYED,
    )
    driven = table.filter(pl.col("at_random") | (pl.col("demand") > HIGH))
    chosen = [futures[row] for row in driven["row"]]
    situations = [
        threat_situation(clip.history, clip.positions) if demand > HIGH else None
        for clip, demand in zip(chosen, driven["demand"], strict=True)
    ]
    found = crashes([cm.Scenario(clip.history, clip.positions, NO_REFERENCE, clip.pet) for clip in chosen])
    found = found.with_columns(row=driven["row"], situation=pl.Series(situations, dtype=pl.List(pl.Float64)))
    return table.join(found, "row", "left").drop("row")
