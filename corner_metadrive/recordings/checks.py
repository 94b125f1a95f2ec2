"""What is wrong with a whole file is refused. What is wrong with one track drops it, and is counted."""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corner_metadrive.errors import InputError
from corner_metadrive.scene import Floats, Ints

TYPICAL_WIDTHS = (1.2, 3.2)  # m: the median of any motorway traffic is in here
MAX_LENGTH, MAX_WIDTH = 40.0, 4.5  # m
MAX_TYPICAL_SPEED = 60.0  # m/s
MAX_INTERVAL = 0.55  # s between samples
GAP = 1.6  # usual intervals: a longer one has lost a sample
MIN_DURATION = 0.9  # s: a shorter track holds no history
MAX_ACCELERATION = 12.0  # m/s²
JUMP = 2.0  # m
BACKWARDS = 5.0  # m
VELOCITY_MISMATCH = 1.5  # m/s, in the median, between stored velocities and positions
MAX_DURATION = 31 * 86_400.0  # s
MAX_EXTENT = 1e6  # m
FRAGMENTS = "tracks too short to hold a history"


def require_vehicle_sizes(length: float, width: float, origin: str) -> None:
    """Refuse typical sizes that no vehicle has."""
    typical = f"{origin}: the typical vehicle is {length:.3g} m long and {width:.3g} m wide."
    if width > length:
        raise InputError(f"{typical} Length and width seem to be swapped: swap them back.")
    if width > TYPICAL_WIDTHS[1]:
        raise InputError(f"{typical} These seem to be feet or another unit: convert positions and sizes to metres.")
    if width < TYPICAL_WIDTHS[0]:
        raise InputError(f"{typical} Give whole sizes, in the format's own unit: feet for NGSIM, otherwise metres.")


def require_road_speed(speed: float, origin: str) -> None:
    """Refuse a typical speed that no traffic has."""
    if speed > MAX_TYPICAL_SPEED:
        raise InputError(
            f"{origin}: the typical speed is {speed:.0f} m/s. Positions seem to be in feet: give metres and seconds."
        )


def require_values(samples: pl.DataFrame, origin: str) -> None:
    if empty := [name for name in samples.columns if samples[name].null_count() == len(samples)]:
        raise InputError(f"{origin} has no values for '{empty[0]}'. Fill that column.")


def require_on_road(y: Floats, edges: Floats, origin: str) -> None:
    if np.mean((edges[0] <= y) & (y <= edges[-1])) < 0.5:
        raise InputError(
            f"{origin}: most vehicles are outside the lane edges. Check that both use the same y axis and unit."
        )


def impossible_size(length: Floats, width: Floats) -> NDArray[np.bool_]:
    return (width <= 0) | (width > MAX_WIDTH) | (length < width) | (length > MAX_LENGTH)


def leaps(vx: Floats, vy: Floats, step: Floats) -> Floats:
    """How far each sample is from where the step before would have put it, beyond what braking can explain."""
    interval = np.minimum(step[1:], step[:-1])
    return (np.sqrt(np.diff(vx) ** 2 + np.diff(vy) ** 2) - MAX_ACCELERATION * interval) * interval


def drop_unsound(
    samples: pl.DataFrame, origin: str, dropped: Counter[str], jump: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The samples of the sound tracks by id and time, and where the others were. Only a first fault is counted."""
    dropped["rows without an id"] += samples["id"].null_count()
    incomplete = samples.filter(pl.any_horizontal(pl.all().is_null()))["id"].drop_nulls()
    faults = {"tracks with a missing value or NaN": incomplete.to_numpy()}
    samples = samples.drop_nulls().rechunk()
    next_id, next_time = (np.diff(samples[name].to_numpy()) for name in ("id", "time"))
    if not ((next_id > 0) | (next_id == 0) & (next_time > 0)).all():
        rows, samples = len(samples), samples.sort("id", "time").unique(maintain_order=True)
        dropped["repeated rows"] += rows - len(samples)
    if len(samples):
        faults |= _motion_faults(samples, origin, jump)

    unsound = np.empty(0, dtype=np.int64)
    for reason, ids in faults.items():
        dropped[reason] += len(np.setdiff1d(ids, unsound))
        unsound = np.union1d(unsound, ids)
    faulty = samples["id"].is_in(unsound.tolist())
    # A fragment is in no scene by the paper's rule, so no clip lacks it.
    fragment = samples["id"].is_in(faults.get(FRAGMENTS, unsound[:0]).tolist())
    return samples.filter(~faulty), samples.select("id", "time", "x").filter(faulty & ~fragment)


def _track_ends(ids: Ints) -> tuple[Ints, Ints]:
    """The first and last row of each run of one id."""
    changes = np.flatnonzero(np.diff(ids))
    return np.r_[0, changes + 1], np.r_[changes, len(ids) - 1]


def _motion_faults(samples: pl.DataFrame, origin: str, jump: float) -> dict[str, Ints]:
    """The ids of the tracks with each fault, from finite samples in order."""
    ids, time, x, y, length, width = (samples[name].to_numpy() for name in ("id", "time", "x", "y", "length", "width"))
    same = np.diff(ids) == 0
    step = np.where(same, np.diff(time), np.nan)
    moved = step > 0
    if not moved.any():
        return {FRAGMENTS: ids}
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
    require_road_speed(float(np.median(np.abs(vx[moved]))), origin)
    if "vx" in samples.columns:
        mismatch = np.median(np.abs(vx - samples["vx"].to_numpy()[1:])[moved])
        if mismatch > VELOCITY_MISMATCH:
            raise InputError(
                f"{origin}: velocities differ from the change in position by {mismatch:.1f} m/s. "
                "Check the frame rate, and that velocities are in m/s."
            )
    first, last = _track_ends(ids)
    backwards = x[last] - x[first] < -BACKWARDS
    if backwards.mean() > 0.2:
        raise InputError(
            f"{origin}: {backwards.sum()} of {len(first)} vehicles drive against the road's direction. "
            "Give one direction a table, with x growing along it and y to its left."
        )
    odd_size = impossible_size(length, width)
    return {
        "tracks in two places at one time": ids[1:][step == 0],
        "tracks with a gap": ids[1:][step > GAP * interval],
        "tracks with a jump": ids[2:][leaps(vx, vy, step) > jump],
        "tracks that drive backwards": ids[first[backwards]],
        "tracks with an impossible size": ids[first[np.add.reduceat(odd_size, first, dtype=int) > (last - first) / 2]],
        FRAGMENTS: ids[first[time[last] - time[first] < MIN_DURATION]],
    }
