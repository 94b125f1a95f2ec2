"""Finds the carriageways of a road that has no map, from where its vehicles drive, and straightens each.

scipy is slow to import, so import this only when it is needed.
"""

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.centre_line import SPACING, CentreLine
from corner_metadrive.recordings.checks import track_ends
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.travel import LEAST_VEHICLES, Paths
from corner_metadrive.scene import Flags, Floats

ROUGH_SCALE, FINE_SCALE = 60.0, 25.0  # m: the line follows the traffic over longer distances than these
LOCK_SCALE = 60.0  # m, likewise for the pattern of lanes
MIN_LENGTH = 60.0  # m
NEAR = 35.0  # m: the vehicles of one carriageway pass this close to each other
PARALLEL = 0.7  # the cosine within which two vehicles drive the same way
STRAYS = 0.1  # of the moving vehicles may follow no carriageway
PARKED = 3.0  # m beside the traffic, up to which a vehicle that never moves belongs to it
LANE_WIDTHS = np.arange(2.9, 4.4, 0.05)  # m
ROUNDS = 3
STEADY_STEPS = 5  # over which a heading is free of noise
DISAGREEMENT = 0.015  # rad between headings, of which one is then a lane change
MOST_POINTS = 200_000


def carriageways(samples: pl.DataFrame, origin: str, ledger: Ledger) -> list[pl.DataFrame]:
    """The linked samples of one direction or two, in their own frames. The more northbound is first."""
    paths = Paths.of(samples)
    moving, found = paths.vehicles, list[tuple[float, pl.DataFrame]]()
    if moving < LEAST_VEHICLES:
        raise InputError(f"{origin} has too few moving vehicles to find the road. Give a longer recording.")
    standing = ~samples["id"].is_in(np.unique(paths.ids).tolist()).to_numpy()
    while len(found) < 2 and paths.vehicles >= LEAST_VEHICLES:
        guide = CentreLine.near(_chain(paths), ROUGH_SCALE)
        follows = _following(guide, paths)
        own, paths = paths.where(follows), paths.where(~follows)
        if own.vehicles < LEAST_VEHICLES:
            if not follows.any():
                break
            continue
        if guide.length < MIN_LENGTH:
            raise InputError(
                f"{origin} covers less than {MIN_LENGTH:.0f} m of road. Give a longer stretch of motorway."
            )
        line = _fitted(guide, own)
        members = samples["id"].is_in(np.unique(own.ids).tolist()).to_numpy() | _beside(line, own, samples, standing)
        found.append((own.steps(own.points)[:, 1].mean(), straightened(samples.filter(members), line)))
        samples, standing = samples.filter(~members), standing[~members]
    if samples.filter(~standing)["id"].n_unique() > STRAYS * moving + (LEAST_VEHICLES - 1) * (moving > 10):
        raise InputError(
            f"{origin}: traffic crosses or turns, as in DLR Urban Traffic, or does not keep to one direction or two. "
            "Only motorways can be used, in a frame that is fixed to the ground."
        )
    ledger.dropped["tracks that follow no carriageway"] += samples["id"].n_unique()
    return [side for _, side in sorted(found, key=lambda pair: -pair[0])]


def straightened(samples: pl.DataFrame, line: CentreLine) -> pl.DataFrame:
    x, y = line.locate(samples.select("x", "y").to_numpy())
    return samples.with_columns(x=x, y=y)


def _chain(paths: Paths) -> Floats:
    """Points from one end of a carriageway to the other: the longest path, and those that lead on from it."""
    first, last = track_ends(paths.ids)
    longest = (last - first).argmax()
    chain, track = paths.points[first[longest] : last[longest] + 1], np.repeat(np.arange(len(first)), last - first + 1)
    forward = np.zeros_like(paths.points)
    forward[paths.starts] = paths.steps(paths.points)
    forward[last] = forward[last - 1]
    forward /= np.hypot(*forward.T)[:, None]
    unused, rows = track != longest, np.arange(len(track))
    for sign, ends in ((1, last), (-1, first)):  # on from its end, and then back from its start
        tip = ends[longest]
        while True:
            offset = paths.points - paths.points[tip]
            fits = unused & (np.hypot(*offset.T) < NEAR) & (forward @ forward[tip] > PARALLEL)
            fits &= sign * offset @ forward[tip] > SPACING / 2
            if not fits.any():
                break
            row = rows[fits][np.abs(ends[track[fits]] - rows[fits]).argmax()]
            tip = ends[track[row]]
            chain = np.vstack([chain, paths.points[np.arange(row, tip + sign, sign)]])
            unused &= track != track[row]
        chain = chain[::-1]
    return chain


def _following(line: CentreLine, paths: Paths) -> Flags:
    """The points of the vehicles that drive along a line."""
    along, left = line.locate(paths.points)
    near = (np.abs(left) < NEAR) & (along > -NEAR) & (along < line.length + NEAR)
    parallel = near[paths.starts] & (paths.steps(along) > PARALLEL * np.hypot(*paths.steps(paths.points).T))
    ids, vehicle = np.unique(paths.ids[paths.starts], return_inverse=True)
    return np.isin(paths.ids, ids[np.bincount(vehicle, parallel) > np.bincount(vehicle) / 2])


def _beside(line: CentreLine, paths: Paths, samples: pl.DataFrame, standing: Flags) -> Flags:
    """The rows of the standing vehicles that are among these moving ones."""
    places = samples.filter(standing).group_by("id").agg(pl.col("x", "y").median())
    along, left = line.locate(places.select("x", "y").to_numpy())
    right_most, left_most = np.quantile(line.locate(paths.points)[1], [0.01, 0.99])
    among = (left > right_most - 2 * PARKED) & (left < left_most + 2 * PARKED)
    among &= (along > -10 * NEAR) & (along < line.length + 10 * NEAR)
    return samples["id"].is_in(places["id"].filter(among).to_list()).to_numpy()


def _fitted(line: CentreLine, paths: Paths) -> CentreLine:
    """A line that runs parallel to the lanes, in the middle of the traffic."""
    ids = np.unique(paths.ids)
    paths = paths.where(np.isin(paths.ids, ids[:: len(paths.ids) // MOST_POINTS + 1]))
    for turn in range(ROUNDS + 1):
        along, left = line.locate(paths.points)
        start, end = max(along.min(), -NEAR), min(along.max(), line.length + NEAR)
        nodes = np.linspace(start, end, max(round((end - start) / SPACING), 4) + 1)
        shift = _by_heading(line, paths, along, left, nodes) if turn < ROUNDS else _by_lanes(along, left, nodes)
        shift += np.median(left - np.interp(along, nodes, shift))
        line = CentreLine.near(line.point(nodes, shift), FINE_SCALE)
    return line


def _by_heading(line: CentreLine, paths: Paths, along: Floats, left: Floats, nodes: Floats) -> Floats:
    """How far to move each node to the left. At any place most vehicles keep their lane, so theirs is its heading.

    Where a few disagree, the majority may be those who change lane. There the steadiest bend decides.
    """
    forward, starts = paths.steps(along), along[paths.starts]
    steps = pl.DataFrame({"start": starts, "end": starts + forward, "slope": paths.steps(left) / forward})
    steps = steps.with_columns(id=paths.ids[paths.starts]).filter(pl.col("slope").abs() < 1, forward > 0)
    steps = steps.with_columns(steady=pl.col("slope").rolling_mean(STEADY_STEPS, min_samples=1, center=True).over("id"))
    middles = (nodes[1:] + nodes[:-1]) / 2
    spans = (pl.lit(pl.Series(middles)).search_sorted(pl.col(end)) for end in ("start", "end"))
    slopes = steps.select("slope", "steady", cell=pl.int_ranges(*spans)).explode("cell").drop_nulls()
    steady, rank = pl.col("steady"), ((pl.len().cast(pl.Int64) - 3) // 2).clip(0)  # next to the median
    cells = slopes.group_by("cell").agg(
        pl.median("slope"), low=steady.sort().get(rank), high=-(-steady).sort().get(rank)
    )
    cell, *columns = cells.sort("cell").to_numpy().T
    slope, low, high = (np.interp(np.arange(len(middles)), cell, column) for column in columns)
    doubtful = maximum_filter1d(high - low > DISAGREEMENT, STEADY_STEPS)
    if not doubtful.all():
        cos, sin = line.heading(middles).T
        angle = np.unwrap(np.arctan2(sin, cos))
        bend = np.interp(middles, middles[~doubtful], (angle + (low + high) / 2)[~doubtful])
        slope = np.where(doubtful, np.clip(bend - angle, low, high), slope)
    return np.r_[0, (slope * np.diff(nodes)).cumsum()]


def _by_lanes(along: Floats, left: Floats, nodes: Floats) -> Floats:
    """Small errors of heading add up. The phase of the lanes' pattern does not drift, so lock on to that."""
    node = np.rint(np.interp(along, nodes, np.arange(len(nodes)))).astype(np.int64)

    def pattern(width: float) -> np.ndarray:
        waves = (np.bincount(node, wave(2 * np.pi * left / width), len(nodes)) for wave in (np.cos, np.sin))
        cos, sin = (gaussian_filter1d(wave, LOCK_SCALE / SPACING, mode="constant") for wave in waves)
        return np.asarray(cos + 1j * sin)

    width = max(LANE_WIDTHS, key=lambda width: np.abs(pattern(width)).sum())
    return np.asarray(np.unwrap(np.angle(pattern(width))) * width / (2 * np.pi))
