"""What is wrong with a whole file is refused. What is wrong with one track drops it, and is counted."""

from collections import Counter

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.scene import Floats

TYPICAL_WIDTHS = (1.2, 3.2)  # m: the median of any motorway traffic is in here
MAX_LENGTH, MAX_WIDTH = 40.0, 4.5  # m
MAX_TYPICAL_SPEED = 60.0  # m/s
MAX_INTERVAL = 0.55  # s between samples
GAP = 1.6  # usual intervals: a longer one has lost a sample
MIN_DURATION = 0.9  # s: a shorter track holds no history
MAX_ACCELERATION = 12.0  # m/s²
BACKWARDS = 5.0  # m
VELOCITY_MISMATCH = 1.5  # m/s, in the median, between stored velocities and positions
MAX_DURATION = 31 * 86_400.0  # s
MAX_EXTENT = 1e6  # m


def require_vehicle_sizes(length: float, width: float, origin: str) -> None:
    """Refuse typical sizes that no vehicle has."""
    typical = f"{origin}: the typical vehicle is {length:.3g} m long and {width:.3g} m wide."
    if width > length:
        raise InputError(f"{typical} Length and width seem to be swapped: swap them back.")
    if width > TYPICAL_WIDTHS[1]:
        raise InputError(f"{typical} These seem to be feet or another unit: convert positions and sizes to metres.")
    if width < TYPICAL_WIDTHS[0]:
        raise InputError(f"{typical} Give whole sizes, in the format's own unit: feet for NGSIM, otherwise metres.")


def require_forward_speed(speed: float, origin: str) -> None:
    """Refuse a typical speed that no traffic has."""
    if speed > MAX_TYPICAL_SPEED:
        raise InputError(
            f"{origin}: the typical speed is {speed:.0f} m/s. Positions seem to be in feet: give metres and seconds."
        )


def require_metres(samples: pl.DataFrame, origin: str) -> None:
    if empty := [name for name in samples.columns if samples[name].null_count() == len(samples)]:
        raise InputError(f"{origin} has no values for '{empty[0]}'. Fill that column.")
    require_vehicle_sizes(*samples.select(pl.col("length", "width").median()).row(0), origin)


def require_on_road(y: Floats, edges: Floats, origin: str) -> None:
    if np.mean((edges[0] <= y) & (y <= edges[-1])) < 0.5:
        raise InputError(
            f"{origin}: most vehicles are outside the lane edges. Check that both use the same y axis and unit."
        )


def drop_unsound(samples: pl.DataFrame, origin: str, jump: float) -> tuple[pl.DataFrame, pl.DataFrame, Counter[str]]:
    """The samples of the sound tracks by id and time, where the others were (id, time, x), and what was dropped."""
    dropped = Counter({"rows without an id": samples["id"].null_count()})
    samples = samples.drop_nulls("id")
    finite = pl.all_horizontal(pl.exclude("id").is_finite().fill_null(False))
    faults = {"tracks with a missing value or NaN": samples.filter(~finite)["id"].to_numpy()}
    samples = samples.filter(finite)
    if not samples.select(((pl.col("id").diff() > 0) | _same_track() & (pl.col("time").diff() > 0)).all()).item():
        rows, samples = len(samples), samples.sort("id", "time").unique(maintain_order=True)
        dropped["repeated rows"] = rows - len(samples)
    faults |= _motion_faults(samples, origin, jump)

    unsound = np.empty(0, dtype=np.int64)
    for reason, ids in faults.items():
        dropped[reason] = len(np.setdiff1d(ids, unsound))
        unsound = np.union1d(unsound, ids)
    fragments = samples.group_by("id").agg(span=pl.col("time").last() - pl.col("time").first())
    fragments = np.setdiff1d(fragments.filter(pl.col("span") < MIN_DURATION)["id"].to_numpy(), unsound)
    dropped["tracks too short to hold a history"] = len(fragments)
    sound = samples.filter(~pl.col("id").is_in(np.r_[unsound, fragments].tolist()))
    if sound.is_empty():
        raise InputError(f"{origin} has no usable track. Dropped: {in_words(+dropped)}.")
    return sound, samples.filter(pl.col("id").is_in(unsound.tolist())).select("id", "time", "x"), +dropped


def in_words(dropped: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "nothing"


def _same_track() -> pl.Expr:
    return pl.col("id").diff() == 0


def _motion_faults(samples: pl.DataFrame, origin: str, jump: float) -> dict[str, Floats]:
    """The ids of the tracks with each fault, from finite samples in order."""
    ids, time, x, y, length, width = (samples[name].to_numpy() for name in ("id", "time", "x", "y", "length", "width"))
    same = np.diff(ids) == 0
    step = np.where(same, np.diff(time), np.nan)
    moved = step > 0
    if not moved.any():
        raise InputError(f"{origin}: no id appears at two times. A vehicle must keep its id from row to row.")
    interval = float(np.median(step[moved]))
    if interval > MAX_INTERVAL:
        raise InputError(
            f"{origin}: samples are {interval:g} s apart. Give time in seconds (not frames or milliseconds), "
            "with at least two samples a second."
        )
    if np.ptp(time) > MAX_DURATION or np.ptp(x) > MAX_EXTENT:
        raise InputError(
            f"{origin} spans {np.ptp(time) / 86_400:.3g} days and {np.ptp(x) / 1000:.4g} km; the limits are "
            f"{MAX_DURATION / 86_400:.0f} days and {MAX_EXTENT / 1000:.0f} km. Remove stray rows, or split it."
        )
    vx, vy = (np.diff(values) / np.where(moved, step, np.nan) for values in (x, y))
    require_forward_speed(float(np.median(np.abs(vx[moved]))), origin)
    if "vx" in samples.columns:
        mismatch = np.median(np.abs(vx - samples["vx"].to_numpy()[1:])[moved])
        if mismatch > VELOCITY_MISMATCH:
            raise InputError(
                f"{origin}: velocities differ from the change in position by {mismatch:.1f} m/s. "
                "Check the frame rate, and that velocities are in m/s."
            )
    first, last = np.flatnonzero(np.r_[True, ~same]), np.flatnonzero(np.r_[~same, True])
    backwards = x[last] - x[first] < -BACKWARDS
    if backwards.mean() > 0.2:
        raise InputError(
            f"{origin}: {backwards.sum()} of {len(first)} vehicles drive against the road's direction. "
            "Give one direction a table, with x growing along it and y to its left."
        )
    # How far a sample is from where the last velocity would have put it, beyond what braking can explain.
    leap = np.hypot(np.diff(vx), np.diff(vy)) * np.minimum(step[1:], step[:-1]) - MAX_ACCELERATION * interval**2
    odd_size = (width <= 0) | (width > MAX_WIDTH) | (length < width) | (length > MAX_LENGTH)
    return {
        "tracks in two places at one time": ids[1:][step == 0],
        "tracks with a gap": ids[1:][step > GAP * interval],
        "tracks with a jump": ids[2:][leap > jump],
        "tracks that drive backwards": ids[first[backwards]],
        "tracks with an impossible size": ids[first[np.add.reduceat(odd_size, first, dtype=int) > (last - first) / 2]],
    }
