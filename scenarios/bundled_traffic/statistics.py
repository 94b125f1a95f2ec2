"""python -m scenarios.bundled_traffic.statistics FOLDER: what the package's own reader finds in the traffic."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from corner_metadrive.recordings.clips import cut
from corner_metadrive.recordings.formats import find_recordings, read_recordings
from corner_metadrive.recordings.tracks import Tracks
from corner_metadrive.scene import DT, STOPPED

from .conditions import BREAKDOWN, JAM, QUEUE_END, condition_of


def measure(folder: Path) -> pl.DataFrame:
    """A row for each kind of traffic, and one for all that flows."""
    dataset = find_recordings(folder)
    frames, clips = [], []
    for recording in read_recordings(dataset):
        kind = pl.lit(condition_of(int(recording.name)).kind).alias("traffic")
        frames += [_following(tracks).with_columns(kind) for tracks in recording.carriageways]
        found = cut(recording, dataset.source)
        clips.append(found.table.filter(found.complete).with_columns(kind))
    vehicles, close, speed = pl.col("vehicles"), pl.col("pet") <= 1, pl.col("speed")
    of_clips = {
        "recordings": pl.n_unique("recording"),
        "clips": pl.len(),
        "with 3-5 vehicles": (vehicles <= 5).sum(),
        "with 6-8": vehicles.is_between(6, 8).sum(),
        "with 9 or more": (vehicles >= 9).sum(),
        "median PET, s": pl.median("pet"),
        "P(PET <= 1 s), 3-5 vehicles": close.filter(vehicles <= 5).mean(),
        "P(PET <= 1 s), 9 or more": close.filter(vehicles >= 9).mean(),
    }
    of_frames = {
        "vehicles": pl.sum("enters"),
        "mean speed, m/s": speed.mean(),
        "share of time stopped": (speed < STOPPED).mean(),
        "median time gap, s": (pl.col("gap") / speed).filter(speed >= STOPPED).median(),
        "lane changes per vehicle-km": pl.sum("changes_lane") / (speed.sum() * DT / 1000),
        "first percentile of TTC, s": (pl.col("gap") / pl.col("closing")).filter(pl.col("closing") > 0).quantile(0.01),
        "99th percentile of acceleration's size, m/s²": pl.col("acceleration").abs().quantile(0.99),
        "hardest brake, m/s²": -pl.min("acceleration"),
    }
    return _by_traffic(clips, of_clips).join(_by_traffic(frames, of_frames), on="traffic", maintain_order="left")


def _by_traffic(tables: list[pl.DataFrame], figures: dict[str, pl.Expr]) -> pl.DataFrame:
    table = pl.concat(tables).lazy()
    flowing = table.filter(~pl.col("traffic").is_in([JAM, QUEUE_END, BREAKDOWN])).with_columns(
        traffic=pl.lit("all flowing")
    )
    return pl.concat([table, flowing]).group_by("traffic", maintain_order=True).agg(**figures).collect()


def _following(tracks: Tracks) -> pl.DataFrame:
    """Each vehicle in each frame, against the next one whose centre is in its lane."""
    track = np.repeat(np.arange(len(tracks.ids)), np.diff(tracks.offsets))
    x, y, speed, _ = tracks.states.T
    columns = {"frame": tracks.frames, "lane": tracks.road.lane_of(y), "x": x, "length": tracks.sizes[track, 0]}
    enters = np.diff(track, prepend=-1) > 0
    table = pl.DataFrame({**columns, "speed": speed, "enters": enters}).with_columns(
        acceleration=pl.when(~pl.col("enters")).then(pl.col("speed").diff() / DT),
        changes_lane=~pl.col("enters") & (pl.col("lane").diff() != 0),
    )
    has_leader = (pl.col("frame").diff(-1) == 0) & (pl.col("lane").diff(-1) == 0)
    gap = -pl.col("x").diff(-1) - (pl.col("length") + pl.col("length").shift(-1)) / 2
    return table.sort("frame", "lane", "x").select(
        "speed",
        "enters",
        "acceleration",
        "changes_lane",
        gap=pl.when(has_leader).then(gap),
        closing=pl.col("speed").diff(-1),
    )


if __name__ == "__main__":
    table = measure(Path(sys.argv[1]))
    print("|", " | ".join(["", *table["traffic"]]), "|\n" + "|---" * (len(table) + 1) + "|")
    for column in table.drop("traffic"):
        style = "," if column.dtype.is_integer() else ".2f"
        print("|", " | ".join([column.name, *("" if value is None else f"{value:{style}}" for value in column)]), "|")
