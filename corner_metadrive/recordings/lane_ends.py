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


def through_lanes(ids: Ints, frames: Ints, positions: Floats, edges: Floats, fixed_view: bool) -> Floats:
    """The edges without the outer lanes that traffic shows to be missing somewhere.

    A quiet ramp is known only in a `fixed_view`: from a moving car, every lane is empty somewhere.
    """
    x, y = positions[::EVERY].T
    places = pl.DataFrame({"id": ids[::EVERY], "frame": frames[::EVERY], "x": x, "y": y})
    places = places.filter(pl.col("y").is_between(edges[0], edges[-1]))
    while len(edges) > 2 and _is_missing(places, edges[0], edges[1], may_be_ramp=fixed_view):
        edges = edges[1:]
    while len(edges) > 2 and _is_missing(places, edges[-2], edges[-1], may_be_ramp=False):
        edges = edges[:-1]
    return edges


def _is_missing(places: pl.DataFrame, right: float, left: float, may_be_ramp: bool) -> bool:
    x, y = places["x"].to_numpy(), places["y"].to_numpy()
    bins, inside = ((x - x.min(initial=np.inf)) // BIN).astype(np.int64), (right <= y) & (y <= left)
    rows = np.bincount(bins, inside)[:-1]
    if not rows.any() or rows.min() > PLAINLY_THERE * rows.max():
        return False
    places = places.with_columns(bin=np.unique(bins, return_inverse=True)[1], inside=inside)
    passing, using = _vehicles_by_bin(places)
    # A vehicle that stands in a lane empties it further on, and does not end it.
    used = (using > STRAGGLERS * using.max()) | _blocked(places, len(using))
    is_ramp = may_be_ramp and len(_runs(used)) == 1 and used.sum() * BIN < LONGEST_RAMP
    for start, stop in _runs(~used):
        at_an_end = start == 0 or stop == len(used)
        if (stop - start) * BIN < (AT_AN_END if at_an_end else IN_THE_MIDDLE):
            continue
        passers = places.filter(pl.col("bin").is_between(start, stop - 1)).n_unique("id")
        expected = passers * using[used].sum() / passing[used].sum()
        unlikely = _log_chance(using[start:stop].mean(), expected) < np.log(CHANCE)
        if (unlikely or (is_ramp and passers >= PASSING)) and _ran_out(places, start, stop):
            return True
    return False


def _vehicles_by_bin(places: pl.DataFrame) -> tuple[Ints, Ints]:
    """All that pass, and those in the lane."""
    counts = places.group_by("bin").agg(all=pl.n_unique("id"), using=pl.col("id").filter("inside").n_unique())
    counts = counts.sort("bin")
    return counts["all"].to_numpy(), counts["using"].to_numpy()


def _blocked(places: pl.DataFrame, bins: int) -> Flags:
    half = np.ptp(places["frame"].to_numpy()) / 2
    stays = places.filter("inside").group_by("bin", "id").len().filter(pl.col("len") * EVERY > half)
    return np.isin(np.arange(bins), stays["bin"])


def _ran_out(places: pl.DataFrame, start: int, stop: int) -> bool:
    """Whether those that got nearest to an empty stretch left the lane, before the recording ended."""
    if start == 0:  # a lane that begins is one that ends, with the recording played backwards
        places = places.with_columns(-pl.col("x", "frame"))
    in_stretch = pl.col("bin").is_between(start, stop - 1)
    users = places.filter("inside").filter(~in_stretch.any().over("id"), (pl.col("bin") < start) | (start == 0))
    farthest = users.group_by("id").agg(pl.max("x", "frame")).top_k(WITNESSES, by=["x", "id"])
    return len(farthest) == WITNESSES and bool((farthest["frame"] < places["frame"].to_numpy().max() - EVERY).all())


def _log_chance(seen: float, expected: float) -> float:
    """Chernoff's bound on a Poisson count as low as this."""
    return 0.0 if seen >= expected else seen - expected + (seen and seen * float(np.log(expected / seen)))


def _runs(flags: Flags) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(np.r_[0, flags, 0])).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
