"""Lane edges: checked where they are given, and found from where vehicles drive where they are not."""

from itertools import pairwise

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.scene import MAX_LANES, Floats, Road

USUAL_LANE = 3.7  # m
LANE_WIDTHS = (2.3, 6.0)  # m
BIN = 0.05  # m
WANDER = 0.3  # m, the scatter of vehicles within a lane
MIN_USE = 0.04  # of the busiest lane's traffic makes a peak
DRIVEN = 0.25  # of the road, at least, along which an outer peak is used
STRETCH, MIN_COVER = 20.0, 0.6  # m; and the share of such stretches in which a quieter lane must be used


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


def infer_lane_edges(positions: Floats, origin: str) -> Floats:
    centres = _lane_centres(positions[:, 0], positions[:, 1], origin)
    unused = [(right + left) / 2 for right, left in pairwise(centres) if left - right > LANE_WIDTHS[1]]
    return edges_between(np.sort(np.r_[centres, unused]))


def laid_on(edges: Floats, x: Floats, y: Floats, moved: Floats, origin: str) -> Floats:
    """Given edges, shifted onto traffic that was straightened. `moved` is how far that took each y to the left.

    Where empty lanes could lie on either side of the traffic, they are left out.
    """
    used, given = _lane_centres(x, y, origin), Road(edges).lane_centres
    shifts = []
    for centre in given:
        misses = used[:, None] - (given + used[0] - centre)
        miss = misses[np.arange(len(used)), np.abs(misses).argmin(axis=1)]
        if np.ptp(miss) < USUAL_LANE / 3:
            shifts.append(used[0] - centre + miss.mean())
    if not shifts:
        raise InputError(
            f"{origin}: on this curved or turned road the vehicles keep to {len(used)} lanes, which do not fit the "
            f"{len(given)} in lane_edges. Correct those, or give a centre_line that they are measured from."
        )
    shifts = [shift for shift in shifts if moved.min() - 1 < shift < moved.max() + 1] or shifts
    edges, (low, high) = edges + shifts[0], edges[[0, -1]] + [max(shifts), min(shifts)]
    return edges[(edges > low - 1) & (edges < high + 1)]


def _lane_centres(x: Floats, y: Floats, origin: str) -> Floats:
    """Of the lanes that are in use: the peaks in the density of y, and quiet lanes beside them."""
    from scipy.ndimage import gaussian_filter1d  # slow to import, and highD needs neither
    from scipy.signal import find_peaks

    unclear = InputError(
        f"{origin}: the vehicles do not keep to 1 to {MAX_LANES} lanes. "
        "Check that x and y are in metres (not feet), or give lane_edges and a centre_line in road.json."
    )
    low, high = np.quantile(y, [0.001, 0.999])
    if high - low > MAX_LANES * LANE_WIDTHS[1]:
        raise unclear
    counts, bins = np.histogram(y, np.arange(low - USUAL_LANE, high + USUAL_LANE, BIN))
    density = gaussian_filter1d(counts.astype(float), WANDER / BIN)
    peaks = bins[find_peaks(density, prominence=MIN_USE * density.max(), distance=LANE_WIDTHS[0] / BIN)[0]]
    used = np.array([np.median(y[np.abs(y - peak) < USUAL_LANE / 3]) for peak in peaks])
    # Cars that are parked beside the road make a peak too.
    covered = np.array([len(np.unique(x[np.abs(y - centre) < USUAL_LANE / 3] // STRETCH)) for centre in used])
    driven = np.flatnonzero(covered >= DRIVEN * covered.max())
    in_lane = np.abs(y[:, None] - used).min(axis=1) < USUAL_LANE / 4
    if in_lane.mean() < 0.7 or (np.diff(used) > 2.5 * USUAL_LANE).any():
        raise unclear
    used = used[driven[0] : driven[-1] + 1]
    for side, outermost in ((-1, used[0]), (1, used[-1])):
        while (outermost := _quiet_lane(x, y, outermost + side * USUAL_LANE)) is not None:
            used = np.append(used, outermost)
    return np.sort(used)


def _quiet_lane(x: Floats, y: Floats, expected: float) -> float | None:
    """The centre of a lane there, if anyone at all drives in it along most of the road."""
    inside = np.abs(y - expected) < USUAL_LANE / 3
    covered = len(np.unique(x[inside] // STRETCH)) > MIN_COVER * len(np.unique(x[:: len(x) // 200_000 + 1] // STRETCH))
    return float(np.median(y[inside])) if covered else None
