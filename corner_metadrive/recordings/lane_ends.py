"""Lanes that begin or end within a recording. A scenario's road has no end, so only through lanes are part of it."""

import numpy as np
import polars as pl

from corner_metadrive.scene import Flags, Floats, Ints

BIN = 20.0  # m along the road
EVERY = 5  # frames
STRAGGLERS = 0.1  # of a lane's peak traffic may use what is left of it, such as a hard shoulder
PLAINLY_THERE = 0.5  # of its peak traffic, everywhere: such a lane needs no closer look
AT_AN_END, IN_THE_MIDDLE = 60.0, 300.0  # m, at least, without traffic
WITNESSES = 3  # vehicles that must have run out of lane
PASSING = 5  # vehicles, at least, that drove by a ramp's missing part
LONGEST_RAMP = 1000.0  # m
CHANCE = 1e-4  # that so many would pass a real lane without using it


def through_lanes(ids: Ints, frames: Ints, positions: Floats, edges: Floats) -> Floats:
    """The edges without the outer lanes that traffic shows to be missing somewhere."""
    x, y = positions[::EVERY].T
    places = pl.DataFrame({"id": ids[::EVERY], "frame": frames[::EVERY], "x": x, "y": y})
    places = places.filter(pl.col("y").is_between(edges[0], edges[-1]))
    while len(edges) > 2 and _is_missing(places, edges[0], edges[1], rightmost=True):
        edges = edges[1:]
    while len(edges) > 2 and _is_missing(places, edges[-2], edges[-1], rightmost=False):
        edges = edges[:-1]
    return edges


def _is_missing(places: pl.DataFrame, right: float, left: float, rightmost: bool) -> bool:
    x, y = places["x"].to_numpy(), places["y"].to_numpy()
    rows = np.bincount(((x - x.min()) // BIN).astype(np.int64), (right <= y) & (y <= left))[:-1]
    if not len(rows) or rows.min() > PLAINLY_THERE * rows.max():
        return False
    places = places.with_columns(bin=(pl.col("x") // BIN).rank("dense") - 1, inside=pl.col("y").is_between(right, left))
    users = places.filter("inside")
    if users.n_unique("id") < WITNESSES:
        return False
    bins = places.group_by("bin").agg(all=pl.col("id").n_unique(), users=pl.col("id").filter("inside").n_unique())
    bins, duration = bins.sort("bin"), np.ptp(places["frame"].to_numpy())
    # A vehicle that stands in a lane empties it further on, and does not end it.
    used = ((bins["users"] > STRAGGLERS * bins["users"].to_numpy().max()) | _blocked(users, bins, duration)).to_numpy()
    share = bins["users"].to_numpy()[used].sum() / bins["all"].to_numpy()[used].sum()
    is_ramp = rightmost and len(_runs(used)) == 1 and used.sum() * BIN < LONGEST_RAMP
    for start, stop in _runs(~used):
        if (stop - start) * BIN < (IN_THE_MIDDLE if start and stop < len(used) else AT_AN_END):
            continue
        there = places.filter(pl.col("bin").is_between(start, stop - 1))
        passing, stragglers = there.n_unique("id"), there.filter("inside")["id"].unique()
        others = users.filter(~pl.col("id").is_in(stragglers.to_list()))
        before = others.filter(pl.col("bin") < start) if start else others.select("id", -pl.col("x", "frame"))
        end = places["frame"].to_numpy().max() if start else -places["frame"].to_numpy().min()
        expected, seen = share * passing, bins["users"][start:stop].to_numpy().mean()
        unlikely = _log_chance(seen, expected) < np.log(CHANCE)
        if (unlikely or (is_ramp and passing >= PASSING)) and _ran_out(before, end):
            return True
    return False


def _blocked(users: pl.DataFrame, bins: pl.DataFrame, duration: int) -> pl.Series:
    stays = users.group_by("bin", "id").len().filter(pl.col("len") * EVERY > duration / 2)
    return bins["bin"].is_in(stays["bin"].to_list())


def _ran_out(users: pl.DataFrame, end: int) -> bool:
    """Whether those that got farthest in a lane left it, and were not merely there when the recording ended."""
    farthest = users.group_by("id").agg(pl.max("x", "frame")).top_k(WITNESSES, by=["x", "id"])
    return len(farthest) == WITNESSES and bool((farthest["frame"] < end - EVERY).all())


def _log_chance(seen: float, expected: float) -> float:
    """Chernoff's bound on a Poisson count as low as this."""
    return 0.0 if seen >= expected else seen - expected + (seen and seen * float(np.log(expected / seen)))


def _runs(flags: Flags) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(np.r_[0, flags, 0])).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
