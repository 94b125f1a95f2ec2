"""Straightens a curved carriageway that has no map, from where its vehicles drive."""

import numpy as np
import polars as pl
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline, make_smoothing_spline

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.lanes import USUAL_LANE
from corner_metadrive.scene import Floats

BIN = 10.0  # m along the road
ROUGH_SCALE, FINE_SCALE = 60.0, 20.0  # m: the line follows the traffic over longer distances than these
MIN_LENGTH = 200.0  # m
FIT_SAMPLES = 200_000
RAMP_SHARE = 0.02  # of the vehicles passing a place are beside the lanes
RAMP_MARGIN = 50.0  # m


def fit_line(u: Floats, v: Floats, origin: str) -> BSpline:
    """v(u) of a line that runs parallel to the lanes. u is roughly the direction of travel, v is to its left."""
    every = len(u) // FIT_SAMPLES + 1
    u, v = u[::every], v[::every]
    bins, members, counts = np.unique(np.floor(u / BIN), return_inverse=True, return_counts=True)
    if len(bins) < MIN_LENGTH / BIN:
        raise InputError(f"{origin} covers less than {MIN_LENGTH:.0f} m of road. Give a longer stretch of motorway.")

    def mean(values: Floats) -> Floats:
        return np.bincount(members, values) / counts

    def line_through(heights: Floats, scale: float) -> BSpline:
        return make_smoothing_spline(mean(u), heights, counts / np.median(counts), lam=scale**4 / BIN)

    line = line_through(mean(v), ROUGH_SCALE)
    # The mean drifts with the share of each lane. The phase of the lane pattern does not, so lock on to that.
    for scale in (ROUGH_SCALE, FINE_SCALE, FINE_SCALE):
        angle = 2 * np.pi * straighten(line, u, v)[1] / USUAL_LANE
        shift = np.unwrap(np.arctan2(mean(np.sin(angle)), mean(np.cos(angle)))) * USUAL_LANE / (2 * np.pi)
        line = line_through(line(mean(u)) + shift * np.hypot(1, line(mean(u), 1)), scale)
    return line


def straighten(line: BSpline, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """The distance along the line and to its left."""
    grid = np.arange(line.t[0] - 5 * BIN, line.t[-1] + 5 * BIN, 0.5)
    heights, slopes = line(grid), line(grid, 1)
    foot = u
    for _ in range(3):  # Newton's method for the nearest point of the line
        above, slope = v - np.interp(foot, grid, heights), np.interp(foot, grid, slopes)
        left = (above - slope * (u - foot)) / np.hypot(1, slope)
        foot = foot + (u - foot + slope * above) / (1 + slope**2)
    return np.interp(foot, grid, cumulative_trapezoid(np.hypot(1, slopes), grid, initial=0)), left


def longest_without_ramps(samples: pl.DataFrame, edges: Floats) -> tuple[float, float]:
    """The x from and to which nearly all traffic is within the lanes."""
    places = samples.group_by(place=(pl.col("x") / BIN).floor() * BIN).agg(
        passing=pl.col("id").n_unique(), beside=pl.col("id").filter(~pl.col("y").is_between(*edges[[0, -1]])).n_unique()
    )
    ramps = places.filter(pl.col("beside") > pl.max_horizontal(1, RAMP_SHARE * pl.col("passing")))["place"].to_numpy()
    start, end = np.quantile(places["place"].to_numpy(), [0, 1])
    bounds = np.r_[start - RAMP_MARGIN, np.sort(ramps), end + BIN + RAMP_MARGIN]
    longest = np.diff(bounds).argmax()
    return bounds[longest] + RAMP_MARGIN, bounds[longest + 1] - RAMP_MARGIN
