"""Turn SUMO's tracks into what a drone would see: smooth, off the lane's centre line, and cut to the section."""

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

from corner_metadrive.scene import DT, Floats

from .simulate import Track
from .sumo_files import SECTION

SMOOTH_X = 0.3  # s
SMOOTH_Y = 0.9  # s; SUMO's own lane changes reach 4 m/s² sideways
ROLLING = 8.0  # m/s; below this, sideways motion slows in proportion to speed
OFFSET = 0.22  # m, s.d. of a car's habitual place in its lane
WANDER = 0.33  # m, s.d. of its slow movement about that place
WANDER_TIME = 2.5  # s
TRUCK_STEADINESS = 0.6  # factor on both
MARKING_CLEARANCE = 0.1  # m that wander leaves between a vehicle and the markings


def observed(tracks: list[Track], frames: int, lane_width: float, rng: np.random.Generator) -> pl.DataFrame:
    """One row per vehicle and frame, for box centres in the road's frame."""
    tables = []
    for vehicle, track in enumerate(tracks):
        if len(track.positions) < 2:
            continue
        x = _smooth(track.positions[:, 0], SMOOTH_X)
        y = _lateral(track, x, lane_width, rng)
        vx, vy = np.gradient(x, DT), np.gradient(y, DT)
        motion = {"x": x, "y": y, "vx": vx, "vy": vy, "ax": np.gradient(vx, DT), "ay": np.gradient(vy, DT)}
        body = {"length": track.driver.length, "width": track.driver.width, "truck": track.driver.truck}
        tables.append(pl.DataFrame({"vehicle": vehicle, "frame": track.first + np.arange(len(x)), **motion, **body}))
    return pl.concat(tables).filter(pl.col("frame").is_between(0, frames - 1), pl.col("x").is_between(0, SECTION))


def has_overlap(table: pl.DataFrame) -> bool:
    """Whether any two boxes touch in any frame."""
    ordered = table.with_columns(rear=pl.col("x") - pl.col("length") / 2).sort("frame", "rear")
    frame, rear, length, y, width = (ordered[name].to_numpy() for name in ("frame", "rear", "length", "y", "width"))
    for ahead in range(1, len(frame)):
        alongside = (frame[ahead:] == frame[:-ahead]) & (rear[ahead:] <= rear[:-ahead] + length[:-ahead])
        if not alongside.any():
            break
        if (alongside & (np.abs(y[ahead:] - y[:-ahead]) <= (width[ahead:] + width[:-ahead]) / 2)).any():
            return True
    return False


def _smooth(values: Floats, seconds: float) -> Floats:
    return gaussian_filter1d(values, seconds / DT, mode="nearest")


def _lateral(track: Track, x: Floats, lane_width: float, rng: np.random.Generator) -> Floats:
    """Smooth and wander on a clock that stops when the vehicle does, so that nothing slides sideways."""
    clock = np.cumsum(np.tanh(np.gradient(x, DT) / ROLLING)) * DT
    ticks = np.arange(clock[0], clock[-1] + DT, DT)
    path = _smooth(np.interp(ticks, clock, track.positions[:, 1]), SMOOTH_Y)
    room = (lane_width - track.driver.width) / 2 - MARKING_CLEARANCE
    wander = _wander(len(ticks), rng) * (TRUCK_STEADINESS if track.driver.truck else 1)
    return np.interp(clock, ticks, path + room * np.tanh(wander / room))


def _wander(ticks: int, rng: np.random.Generator) -> Floats:
    sigma = WANDER_TIME / DT
    padding = round(4 * sigma)
    noise = gaussian_filter1d(rng.standard_normal(ticks + 2 * padding), sigma)[padding:-padding]
    unit_variance = np.sqrt(2 * np.sqrt(np.pi) * sigma)
    return rng.normal(0, OFFSET) + WANDER * unit_variance * noise
