"""A carriageway and its tracks in a few lines of text, so that a drift or a missing lane is seen at once."""

import numpy as np

from corner_metadrive.recordings.tracks import Tracks

COLUMNS = 72
ROWS_PER_LANE = 3
SHADES = " .:#"
LEVELS = (0.0, 0.05, 0.3)  # of the busiest place in a column, above which each further shade begins


def sketch(tracks: Tracks) -> list[str]:
    """Traffic drives to the right, and the leftmost lane is on top. Each lane's middle row should be the dark one."""
    (x, y), edges = tracks.states[:, :2].T, tracks.road.lane_edges
    verged = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    rows = np.interp(np.arange((len(verged) - 1) * ROWS_PER_LANE + 1) / ROWS_PER_LANE, np.arange(len(verged)), verged)
    counts = np.histogram2d(y, x, [rows, np.linspace(x.min(), x.max() + 1e-3, COLUMNS + 1)])[0]
    shades = np.searchsorted(LEVELS, counts / np.maximum(counts.max(axis=0), 1))
    lines = []
    for row, shade in enumerate(shades):
        lane, place = divmod(row, ROWS_PER_LANE)
        if place == 0 and 0 < lane <= len(edges):
            lines.append("=" * COLUMNS if lane in (1, len(edges)) else "-   " * (COLUMNS // 4))
        if 0 < lane < len(edges) or shade.any():
            lines.append("".join(SHADES[each] for each in shade))
    start = f"x = {x.min():,.0f} m"
    return [f"  {line}".rstrip() for line in (*lines[::-1], start + f"{x.max():,.0f} m".rjust(COLUMNS - len(start)))]
