"""Lane edges: checked where they are given, and found from where vehicles drive where they are not."""

from itertools import pairwise

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.scene import MAX_LANES, Floats, Road

USUAL_LANE = 3.7  # m
LANE_WIDTHS = (2.3, 6.0)  # m
BIN = 0.05  # m
WANDER = 0.3  # m, the scatter of vehicles within a lane
MIN_USE = 0.04  # of the busiest lane's traffic


def road_of(edges: Floats, origin: str) -> Road:
    widths = np.diff(edges)
    if not 1 <= len(widths) <= MAX_LANES or not ((LANE_WIDTHS[0] <= widths) & (widths <= LANE_WIDTHS[1])).all():
        raise InputError(
            f"{origin}: the lanes are {widths.round(2).tolist()} m wide. Give the ascending edges of 1 to {MAX_LANES} "
            f"lanes in metres (not feet), {LANE_WIDTHS[0]:g} to {LANE_WIDTHS[1]:g} m apart."
        )
    return Road(edges)


def edges_between(centres: Floats) -> Floats:
    """The edges of lanes with these ascending centres."""
    widths = np.diff(centres) if len(centres) > 1 else np.array([USUAL_LANE])
    return np.r_[centres[0] - widths[0] / 2, (centres[1:] + centres[:-1]) / 2, centres[-1] + widths[-1] / 2]


def infer_lane_edges(y: Floats, origin: str) -> Floats:
    """Lane centres are the peaks in the density of y."""
    from scipy.ndimage import gaussian_filter1d  # slow to import, and highD needs neither
    from scipy.signal import find_peaks

    unclear = InputError(
        f"{origin}: the vehicles do not keep to 1 to {MAX_LANES} straight lanes along x. "
        "Check that y is in metres (not feet) across a straight road, or give the lane edges in road.json."
    )
    low, high = np.quantile(y, [0.001, 0.999])
    if high - low > MAX_LANES * LANE_WIDTHS[1]:
        raise unclear
    counts, bins = np.histogram(y, np.arange(low - USUAL_LANE, high + USUAL_LANE, BIN))
    density = gaussian_filter1d(counts.astype(float), WANDER / BIN)
    peaks = bins[find_peaks(density, prominence=MIN_USE * density.max(), distance=LANE_WIDTHS[0] / BIN)[0]]
    used = np.array([np.median(y[np.abs(y - peak) < USUAL_LANE / 3]) for peak in peaks])
    in_lane = np.abs(y[:, None] - used).min(axis=1) < USUAL_LANE / 4
    if in_lane.mean() < 0.7 or (np.diff(used) > 2.5 * USUAL_LANE).any():
        raise unclear
    unused = [(right + left) / 2 for right, left in pairwise(used) if left - right > LANE_WIDTHS[1]]
    return edges_between(np.sort(np.r_[used, unused]))
