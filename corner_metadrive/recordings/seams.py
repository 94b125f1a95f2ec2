"""Where a logger lost a vehicle and found it again. In between, a scene would lack it."""

import numpy as np
import polars as pl

from corner_metadrive.recordings.checks import track_ends
from corner_metadrive.recordings.clipset import PAST
from corner_metadrive.scene import DT

# Two tracks are one vehicle if the second starts, within so many seconds, near where the first's motion leads:
SAME_ID = (10.0, 10.0, 3.0)  # s; and m and m/s² by which it may be off
OTHER_ID = (5.0, 3.0, 1.0)
SAME_LANE = 1.8  # m, for another id
# In a jam motion says little, and the same id a little farther on is enough.
JAM_TIME, JAM_DISTANCE = 120.0, 300.0  # s, m


def ends_of(rows: pl.DataFrame) -> pl.DataFrame:
    """A row a track: its first sample, its last, and its velocity over its last second."""
    first, last = track_ends(rows["track"].to_numpy())
    samples = rows.select("id", "track", "time", "x", "y")
    start, end = samples[first], samples[last]
    rate = (last - first) / np.maximum((end["time"] - start["time"]).to_numpy(), 1e-3)
    earlier = samples[np.maximum(last - np.ceil(rate).astype(np.int64), first)]
    return start.with_columns(
        *(end[name].alias(f"{name}_end") for name in ("time", "x", "y")),
        *(((end[name] - earlier[name]) / (end["time"] - earlier["time"])).alias(f"v{name}") for name in "xy"),
    )


def seams_of(tracks: pl.DataFrame) -> pl.DataFrame:
    """Each track that goes on as another, with that one's columns under the suffix `_after`."""
    elapsed = pl.col("time_after") - pl.col("time_end")
    dx, dy = (pl.col(f"{name}_after") - pl.col(f"{name}_end") for name in "xy")
    miss = _length(dx - pl.col("vx") * elapsed, dy - pl.col("vy") * elapsed)
    way_x, way_y = (pl.col(f"{name}_end") - pl.col(name) for name in "xy")
    speed = _length(pl.col("vx"), pl.col("vy"))
    across = (dy * pl.col("vx") - dx * pl.col("vy")).abs() / speed.clip(1.0)

    def led_there(seconds: float, metres: float, acceleration: float) -> pl.Expr:
        return elapsed.is_between(0, seconds) & (miss < metres + acceleration * elapsed**2 / 2)

    onward = (dx * way_x + dy * way_y) / _length(way_x, way_y).clip(1.0) > -SAME_ID[1]
    in_a_jam = elapsed.is_between(0, JAM_TIME) & (_length(dx, dy) < JAM_DISTANCE) & onward
    after = tracks.lazy().select(pl.col("id", "track", "time", "x", "y").name.suffix("_after"))
    same_id = tracks.lazy().join(after, left_on="id", right_on="id_after", coalesce=False)
    spell = pl.col("time_end") // OTHER_ID[0]
    soon = tracks.lazy().with_columns(spell=pl.concat_list(spell, spell + 1)).explode("spell")
    soon = soon.join(after.with_columns(spell=pl.col("time_after") // OTHER_ID[0]), "spell").drop("spell")
    pairs = same_id.filter(led_there(*SAME_ID) | in_a_jam), soon.filter(led_there(*OTHER_ID), across < SAME_LANE)
    return pl.concat(pairs).sort("track", "time_after", "track_after").unique("track", keep="first").collect()


def _length(x: pl.Expr, y: pl.Expr) -> pl.Expr:
    return (x**2 + y**2).sqrt()


def unseen(seams: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows like these, for where each lost vehicle was at the anchors until it has a history again."""
    anchors = pl.int_ranges(pl.col("time_end").floor() + 1, (pl.col("time_after") + PAST * DT - 1e-6).ceil())
    share = (pl.col("anchor") - pl.col("time_end")) / (pl.col("time_after") - pl.col("time_end")).clip(1e-9)

    def place(axis: str) -> pl.Expr:
        between = pl.col(f"{axis}_end") + (pl.col(f"{axis}_after") - pl.col(f"{axis}_end")) * share.clip(0, 1)
        return between + pl.col(f"v{axis}") * (pl.col("anchor") - pl.col("time_after")).clip(0)

    marks = seams.with_columns(anchor=anchors).explode("anchor").drop_nulls("anchor")
    marks = marks.select("track", time=pl.col("anchor").cast(pl.Float64), x=place("x"), y=place("y"))
    others = rows.drop("time", "x", "y").filter(pl.col("track").is_in(marks["track"].to_list()))
    return marks.join(others.unique("track", keep="last"), "track").select(rows.columns).sort("id", "time")
