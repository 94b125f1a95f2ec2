"""What is wrong with a whole file is refused. What is wrong with a whole track drops it, and is counted."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.scene import Floats, Ints

TYPICAL_WIDTHS = (1.2, 3.2)  # m: the median of any motorway traffic is in here
MAX_LENGTH, MAX_WIDTH = 40.0, 4.5  # m
MAX_TYPICAL_SPEED = 60.0  # m/s
MAX_INTERVAL = 0.55  # s between samples
MAX_GAP = 1.0  # s between two samples of one track
MAX_ACCELERATION = 12.0  # m/s²
MIN_DURATION = 0.9 - 1e-6  # s: a shorter track holds no history
JUMP = 2.0  # m
BACKWARDS = 5.0  # m
VELOCITY_MISMATCH = 1.5  # m/s, in the median, between stored velocities and positions
MAX_DURATION = 31 * 86_400.0  # s
MAX_EXTENT = 1e6  # m
MIN_EXTENT = 2.0  # m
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
            f"{origin}: the typical speed is {speed:.3g} m/s. Positions seem to be in feet, or times in days: "
            "give metres and seconds."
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


def track_ends(ids: Ints) -> tuple[Ints, Ints]:
    """The first and last row of each run of one id."""
    changes = np.flatnonzero(np.diff(ids))
    return np.r_[0, changes + 1][: len(ids)], np.r_[changes, len(ids) - 1][: len(ids)]


def usual_interval(rows: pl.DataFrame, origin: str) -> float:
    """The seconds between samples, from complete rows by id and time. Wrong units of time and place are refused."""
    ids, time, x, y = (rows[name].to_numpy() for name in ("id", "time", "x", "y"))
    step = np.diff(time)
    moved = (np.diff(ids) == 0) & (step > 0)
    if not moved.any():
        return MAX_INTERVAL
    interval, extent = float(np.median(step[moved])), max(np.ptp(x), np.ptp(y))
    if interval > MAX_INTERVAL:
        raise InputError(
            f"{origin}: samples are {interval:g} s apart. Give time in seconds (not frames or milliseconds) with its "
            "decimals, and at least two samples a second."
        )
    if extent < MIN_EXTENT and ids[0] != ids[-1]:
        raise InputError(
            f"{origin}: all positions lie within {extent:.2g} of each other. If they are degrees of longitude and "
            "latitude, project them to metres, such as UTM's."
        )
    moved[1:] &= step[:-1] > 0  # where an id is in use twice, the row before may be the other vehicle's
    moved[:-1] &= step[1:] > 0
    if moved.any():
        vx, vy = (np.diff(values)[moved] / step[moved] for values in (x, y))
        _require_true_speeds(vx, vy, rows["vx"].to_numpy()[1:][moved] if "vx" in rows.columns else vx, origin)
    return interval


def _require_true_speeds(vx: Floats, vy: Floats, stored_vx: Floats, origin: str) -> None:
    some = slice(None, None, len(vx) // 100_000 + 1)
    require_road_speed(float(np.median(np.hypot(vx[some], vy[some]))), origin)
    if (mismatch := np.median(np.abs(vx[some] - stored_vx[some]))) > VELOCITY_MISMATCH:
        raise InputError(
            f"{origin}: velocities differ from the change in position by {mismatch:.1f} m/s. "
            "Check the frame rate, and that velocities are in m/s."
        )


def require_span(samples: pl.DataFrame, origin: str) -> None:
    seconds, metres = (np.ptp(samples[name].to_numpy()) for name in ("time", "x"))
    if seconds > MAX_DURATION or metres > MAX_EXTENT:
        raise InputError(
            f"{origin} spans {seconds / 86_400:.3g} days and {metres / 1000:.4g} km; the limits are "
            f"{MAX_DURATION / 86_400:.0f} days and {MAX_EXTENT / 1000:.0f} km. Remove stray rows, or split it."
        )


def unsound_ids(samples: pl.DataFrame, origin: str, ledger: Ledger) -> Ints:
    """Of tracks in a road's frame, those that no vehicle would leave. Only a first fault is counted."""
    ids, x, length, width = (samples[name].to_numpy() for name in ("id", "x", "length", "width"))
    first, last = track_ends(ids)
    backwards = x[last] - x[first] < -BACKWARDS
    if backwards.mean() > 0.2:
        raise InputError(
            f"{origin}: {backwards.sum()} of {len(first)} vehicles drive against the road's direction. Give one "
            "direction a table, in a frame that is fixed to the ground. "
            "A queue that hardly moves needs a centre_line."
        )
    odd_size = np.add.reduceat(impossible_size(length, width), first, dtype=int) > (last - first) / 2
    ledger.dropped["tracks that drive backwards"] += int(backwards.sum())
    ledger.dropped["tracks with an impossible size"] += int((odd_size & ~backwards).sum())
    return np.asarray(ids[first[backwards | odd_size]])
