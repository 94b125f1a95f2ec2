"""A picture of recordings as they were read: each carriageway, straightened, with its lanes and tracks."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from corner_metadrive.errors import printable
from corner_metadrive.recordings.summary import Survey
from corner_metadrive.recordings.tracks import Tracks

WIDTH, PANEL = 12.0, 2.6  # inches
MOST_TRACKS, MOST_POINTS = 500, 100_000  # in a panel
VERGE = 5.0  # m that are shown beside the road


def draw_roads(found: Survey, file: Path) -> None:
    figure = Figure(figsize=(WIDTH, PANEL * len(found.carriageways) + 0.5), layout="constrained")
    panels = figure.subplots(len(found.carriageways), squeeze=False)[:, 0]
    for ax, (title, tracks) in zip(panels, found.carriageways.items(), strict=True):
        _draw(ax, tracks, printable(title))
    figure.supxlabel(textwrap.fill(found.source.notice, 170), fontsize="small", parse_math=False)
    figure.savefig(file, format="png", dpi=110)


def _draw(ax: Axes, tracks: Tracks, title: str) -> None:
    edges, paths = tracks.road.lane_edges, np.split(tracks.states[:, :2], tracks.offsets[1:-1])
    shown = paths[:: len(paths) // MOST_TRACKS + 1]
    every = sum(map(len, shown)) // MOST_POINTS + 1
    ax.axhspan(edges[0], edges[-1], color="#f1f2f4", zorder=0)
    for y in edges:
        ax.axhline(y, color="#39424e", linewidth=1.0, linestyle="-" if y in edges[[0, -1]] else (0, (6, 8)))
    ax.add_collection(LineCollection([path[::every] for path in shown], color="#1769aa", linewidth=0.5, alpha=0.4))
    ends = np.array([path[-1] for path in shown])
    ax.scatter(ends[:, 0], ends[:, 1], s=5, color="#c2410c", zorder=3)
    ax.autoscale(axis="x", tight=True)
    ax.set(ylim=(edges[0] - VERGE, edges[-1] + VERGE), xlabel="along the road, m", ylabel="to the left, m")
    count = f"{len(paths):,}" if len(shown) == len(paths) else f"{len(shown):,} of {len(paths):,}"
    ax.set_title(f"{title}: {count} tracks. A dot is where one ends.", loc="left", fontsize="medium", parse_math=False)
