"""The track table that every reader gives, and the one way from a reader's samples to it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings import checks
from corner_metadrive.recordings.lane_ends import through_lanes
from corner_metadrive.recordings.lanes import USUAL_LANE, infer_lane_edges, road_of
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.noise import Noise, steadied
from corner_metadrive.recordings.tables import MAX_ROWS
from corner_metadrive.recordings.view import View
from corner_metadrive.scene import DT, Floats, Ints, Road

GRID = np.array([1e4, 1e4, 1e3, 1e3])  # steps per unit of x, y, vx, vy: on it, states are stored exactly as integers
FRAME_SLACK = 0.01  # frames: a time this near to a frame is on it
GAP = 1.6  # usual intervals: a longer one has lost a sample
ENDING_LANES = "lanes that begin or end, whose vehicles now drive beside the road"


@dataclass(frozen=True, eq=False)
class Tracks:
    """The sound tracks of one carriageway at 25 Hz, by id. x is forward, and y is to the left of the right edge."""

    road: Road
    ids: Ints  # (tracks,)
    sizes: Floats  # (tracks, 2)
    offsets: Ints  # (tracks + 1,) into the rows
    frames: Ints  # (rows,), consecutive within a track
    states: Floats  # (rows, 4): x, y, vx, vy
    noise: Floats  # (tracks, 2): each one's Noise, before it was smoothed; NaN where it was taken as it is
    unsound: pl.DataFrame  # id, time, x of vehicles without a usable track: a scene would be wrong without them
    views: list[View]  # if it was seen from a moving car


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    carriageways: list[Tracks]
    ledger: Ledger
    fingerprint: object = None  # equal for two files of the same traffic, where a format can tell


def make_tracks(
    samples: pl.DataFrame, origin: str, ledger: Ledger, lane_edges: Floats | None = None, least_noise: float = 0.0
) -> list[Tracks]:
    """Smooth and resample the linked samples of one carriageway, in its frame. The list is empty if none is sound.

    With vx and vy at 25 Hz, they are a tracker's finished work, and stay as they are. `origin` names their file in
    messages. `least_noise` is in metres, for errors that last too long to be measured.
    """
    if not samples["sound"].any():
        return []
    checks.require_span(samples, origin)
    faulty = checks.unsound_ids(samples.filter("sound"), origin, ledger)
    samples = _without_fragments(samples, ledger)
    sound = pl.col("sound") & ~pl.col("id").is_in(faulty.tolist())
    samples, unsound = (
        samples.filter(sound),
        samples.select("id", "time", "x", "y").filter(samples.select(~sound).to_series()),
    )
    if samples.is_empty():
        return []
    vehicles = (
        samples.set_sorted("id").group_by("id", maintain_order=True).agg(pl.col("length", "width").median(), pl.len())
    )
    ids, offsets = vehicles["id"].to_numpy(), np.r_[0, vehicles["len"].to_numpy().cumsum(dtype=np.int64)]
    times, positions = samples["time"].to_numpy(), samples.select("x", "y").to_numpy()
    if "vx" in samples.columns and _is_25_hz(times / DT, offsets):
        frames, noise = np.rint(times / DT).astype(np.int64), np.full((len(ids), 2), np.nan)
        states = np.column_stack([positions, samples.select("vx", "vy").to_numpy()])
    else:
        offsets, frames, states, noise = _resample(offsets, times, positions, least_noise, origin, ledger)
    ledger.mended["noisy tracks smoothed"] += int((noise[:, 0] > 0).sum())
    ledger.mended["tracks whose jittering time stamps were made even"] += int((noise[:, 1] > 0).sum())

    edges = infer_lane_edges(states, origin) if lane_edges is None else lane_edges
    lanes = road_of(edges - edges[0], origin).lanes
    checks.require_on_road(states[:, 1], edges, origin)
    unsound = unsound.filter(pl.col("y").is_between(edges[0] - USUAL_LANE, edges[-1] + USUAL_LANE).any().over("id"))
    views = View.all_of(offsets, frames, states[:, 0])
    edges = through_lanes(np.repeat(ids, np.diff(offsets)), frames, states[:, :2], edges, fixed_view=not views)
    ledger.dropped[ENDING_LANES] += lanes + 1 - len(edges)
    states[:, 1] -= edges[0]
    sizes = vehicles.select("length", "width").to_numpy(order="c")
    return [Tracks(Road(edges - edges[0]), ids, sizes, offsets, frames, on_grid(states), noise, unsound, views)]


def _without_fragments(samples: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """Those that cutting the road short has left."""
    sound = samples.filter("sound")
    first, last = checks.track_ends(sound["id"].to_numpy())
    short = (sound["time"][last] - sound["time"][first]) < checks.MIN_DURATION
    ledger.dropped[checks.FRAGMENTS] += int(short.sum())
    return samples.filter(~pl.col("id").is_in(sound["id"][first].filter(short).to_list())) if short.any() else samples


def on_grid(states: Floats) -> Floats:
    return np.asarray(np.rint(states * GRID, order="C") / GRID + 0.0)  # zero clears -0.0, which hashes differently


def _is_25_hz(frames: Floats, offsets: Ints) -> bool:
    consecutive = np.rint(frames[offsets[1:] - 1] - frames[offsets[:-1]]) == np.diff(offsets) - 1
    return bool(consecutive.all() and np.abs(frames - np.rint(frames)).max() < FRAME_SLACK)


def _resample(
    offsets: Ints, times: Floats, positions: Floats, least_noise: float, origin: str, ledger: Ledger
) -> tuple[Ints, Ints, Floats, Floats]:
    """The offsets, frames and states of each track at the whole frames within it, and its noise."""
    from corner_metadrive.recordings.resampling import resample

    if (rows := int((times[offsets[1:] - 1] - times[offsets[:-1]]).sum() / DT) + len(offsets) - 1) > MAX_ROWS:
        raise InputError(f"{origin} has {rows:,} rows at 25 Hz; the limit is {MAX_ROWS:,}. Split it by time.")
    firsts, tracks, noises = [], [], []
    for start, stop in pairwise(offsets):
        steady, noise = steadied(times[start:stop], positions[start:stop])
        frames, slack = steady / DT, max(noise.clock / DT, FRAME_SLACK)
        first = int(np.ceil(frames[0] - slack))
        count, noise = int(frames[-1] + slack - first) + 1, Noise(max(noise.position, least_noise), noise.clock)
        tracks.append(resample(frames - first, positions[start:stop], count, noise.position))
        steps = np.diff(steady)
        ledger.mended[f"gaps of up to {checks.MAX_GAP:g} s filled"] += int((steps > GAP * np.median(steps)).sum())
        firsts.append(first)
        noises.append(noise)
    counts = np.array([len(track) for track in tracks])
    return np.r_[0, counts.cumsum()], ranges(np.array(firsts), counts), np.concatenate(tracks), np.array(noises)


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
