"""Cuts tracks into clips, by the rule of the paper's section A.1."""

import zlib
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.clipset import PAST, SCHEMA, Clips
from corner_metadrive.recordings.formats import find_recordings, read_recordings
from corner_metadrive.recordings.tracks import GRID, Recording, Tracks, ranges
from corner_metadrive.risk.pet import scene_pet
from corner_metadrive.scene import DT, FRAMES, MAX_VEHICLES, STEPS, Floats, Ints, Source, to_frames

Mask = NDArray[np.bool_]

ANCHOR_STRIDE = to_frames(1.0)
REACH = 120.0  # m ahead of the ego and behind it
MIN_VEHICLES = 3
TOUCH = 1e-6  # m: boxes that share less than this only touch


def read_clips(
    path: str | Path, *, limit: int | None = None, candidates: int | None = None, progress: bool = False
) -> Clips:
    """The complete clips in a folder, zip or file of recordings, by recording, carriageway, frame and ego.

    `limit` keeps at most so many clips a recording. `candidates` draws at most so many histories a recording before
    their futures are looked at, as the paper does with 4,096. Both choices are random, and the same every time.
    """
    if any(count is not None and count < 1 for count in (limit, candidates)):
        raise InputError("limit and candidates count clips a recording, and must be at least 1, or None for all.")
    dataset = find_recordings(path)
    parts = (cut(recording, dataset.source, limit, candidates) for recording in read_recordings(dataset, progress))
    return Clips.join(parts, dataset.source)


def seed_of(recording: str) -> int:
    """For choices among a recording's clips, so that they are the same every time."""
    return zlib.crc32(recording.encode(errors="replace"))


def cut(recording: Recording, source: Source, limit: int | None = None, candidates: int | None = None) -> Clips:
    """The clips of one recording."""
    random = np.random.default_rng(seed_of(recording.name))
    dropped = recording.dropped.copy()
    sides = [Scenes(tracks, recording.name) for tracks in recording.carriageways]

    def keep(masks: list[Mask], reason: str) -> None:
        for side, mask in zip(sides, masks, strict=True):
            dropped[reason] += int((~mask).sum())
            side.egos = side.egos[mask]

    def at_most(count: int | None) -> list[Mask]:
        ends = np.cumsum([0] + [len(side.egos) for side in sides])
        return np.split(random.permutation(ends[-1]) < (count or ends[-1]), ends[1:])[:-1]

    keep([side.vehicles() >= MIN_VEHICLES for side in sides], f"scenes with fewer than {MIN_VEHICLES} vehicles")
    keep(at_most(candidates), "scenes beyond the candidates asked for")
    keep([side.complete() for side in sides], "clips in which a vehicle is not seen to the end")
    keep([side.whole() for side in sides], "clips that would lack a dropped track")
    keep([side.apart() for side in sides], "clips with overlapping boxes")
    keep([side.on_road() for side in sides], "clips whose ego is off the road")
    keep(at_most(limit), "clips beyond the limit asked for")
    return replace(Clips.join((side.clips(source) for side in sides), source), dropped=dict(+dropped))


class Scenes:
    """Every vehicle of a carriageway that has a history at an anchor, in order of frame and x.

    In that order, the scene around an ego is one run of neighbours. Each test gives a mask over `egos`.
    """

    def __init__(self, tracks: Tracks, name: str) -> None:
        self.tracks, self.name = tracks, name
        self.track_of = np.repeat(np.arange(len(tracks.ids)), np.diff(tracks.offsets))
        places = self._places(tracks.frames, tracks.states[:, 0])
        self.order = np.argsort(places)
        has_history = np.arange(len(places)) - tracks.offsets[self.track_of] >= PAST
        self.rows = self.order[((tracks.frames % ANCHOR_STRIDE == 0) & has_history)[self.order]]
        self.places = places[self.rows]
        self.first, self.stop = _within_reach(self.places, self.places)
        self.egos = np.lexsort((self.rows, tracks.frames[self.rows]))  # indices into rows
        if (most := self.vehicles().max(initial=0)) > MAX_VEHICLES:
            raise InputError(
                f"Recording '{name}' has {most} vehicles within {REACH:.0f} m of one, and the limit is {MAX_VEHICLES}. "
                "Check that it holds one carriageway, and each vehicle once."
            )

    def _places(self, frames: Ints, x: Floats) -> Ints:
        """Frame and x as one exact number, with more than the reach between frames."""
        low, high = self.tracks.states[:, 0].min() - 2 * REACH, self.tracks.states[:, 0].max() + 2 * REACH
        steps = np.rint((x.clip(low, high) - low) * GRID[0]).astype(np.int64)
        return (frames - self.tracks.frames[0]) * int((high - low) * GRID[0]) + steps

    def vehicles(self) -> Ints:
        return (self.stop - self.first)[self.egos]

    def complete(self) -> Mask:
        leaves = self.rows + STEPS >= self.tracks.offsets[self.track_of[self.rows] + 1]
        return _none_in(leaves, self.first[self.egos], self.stop[self.egos])

    def whole(self) -> Mask:
        """No dropped track was within reach. Without it, the clip would show a free road where there was none."""
        places = [np.empty(0, dtype=np.int64)]
        for track in self.tracks.unsound.partition_by("id"):
            frames, x = track["time"].to_numpy() / DT, track["x"].to_numpy()
            near = np.union1d(np.floor(frames / ANCHOR_STRIDE), np.ceil(frames / ANCHOR_STRIDE)) * ANCHOR_STRIDE
            places.append(self._places(near.astype(np.int64), np.interp(near, frames, x)))
        first, stop = _within_reach(np.sort(np.concatenate(places)), self.places[self.egos])
        return first == stop

    def apart(self) -> Mask:
        """No two of the clip's boxes overlap, in its history or its future."""
        clear = np.ones(len(self.rows), dtype=bool)
        index = np.full(len(self.track_of), -1)
        index[self.rows] = np.arange(len(self.rows))
        pairs = self._overlapping_rows()
        earliest = -((self.tracks.frames[pairs[0]] - STEPS) // -ANCHOR_STRIDE) * ANCHOR_STRIDE
        for later in range(0, PAST + FRAMES, ANCHOR_STRIDE):  # each anchor whose clips span the overlap
            shift = earliest + later - self.tracks.frames[pairs[0]]
            rows = (pairs + shift).clip(0, len(index) - 1)
            seen = (self.track_of[rows] == self.track_of[pairs]) & (rows == pairs + shift) & (index[rows] >= 0)
            both = np.unique(index[rows[:, seen.all(axis=0) & (shift <= PAST)]], axis=1)
            first, stop = self.first[both].max(axis=0), self.stop[both].min(axis=0)
            clear[ranges(first, np.maximum(stop - first, 0))] = False
        return clear[self.egos]

    def _overlapping_rows(self) -> Ints:
        """(2, pairs). Each row is compared with the next ones in order, until those are too far ahead."""
        frames, (x, y) = self.tracks.frames[self.order], self.tracks.states[:, :2].take(self.order, axis=0).T
        length, width = (self.tracks.sizes / 2).take(self.track_of[self.order], axis=0).T
        horizon = x + length + length.max()
        pairs, behind, step = [np.empty((2, 0), dtype=np.int64)], np.arange(len(x) - 1), 1
        while len(behind := behind[(frames[behind + step] == frames[behind]) & (x[behind + step] < horizon[behind])]):
            ahead = behind + step
            along = length[ahead] + length[behind] - (x[ahead] - x[behind])
            across = width[ahead] + width[behind] - np.abs(y[ahead] - y[behind])
            pairs.append(np.stack([behind, ahead])[:, np.minimum(along, across) > TOUCH])
            step += 1
            behind = behind[behind + step < len(x)]
        return self.order[np.hstack(pairs)]

    def on_road(self) -> Mask:
        y, rows = self.tracks.states[:, 1], self.rows[self.egos]
        return _none_in((y < 0) | (y > self.tracks.road.lane_edges[-1]), rows, rows + FRAMES)

    def clips(self, source: Source) -> Clips:
        tracks, counts, egos = self.tracks, self.vehicles(), self.rows[self.egos]
        anchors = self.rows[ranges(self.first[self.egos], counts)]
        clip = np.repeat(np.arange(len(egos)), counts)
        anchors = anchors[np.argsort(clip * (len(self.order) + 1) + np.where(anchors == egos[clip], 0, anchors + 1))]
        members = self.track_of[anchors]
        columns = {
            "recording": pl.repeat(self.name, len(egos), eager=True),
            "road": np.zeros_like(egos),
            "frame": tracks.frames[egos],
            "ego": tracks.ids[self.track_of[egos]],
            "vehicles": counts,
            "pet": _pets(tracks.states, anchors, tracks.sizes[members], counts),
        }
        table = pl.DataFrame(columns, schema=SCHEMA)
        clips = Clips(
            tracks.states, anchors, tracks.ids[members], tracks.sizes[members], table, [tracks.road], source, {}
        )
        return clips[:]


def _within_reach(places: Ints, of: Ints) -> tuple[Ints, Ints]:
    reach = round(REACH * GRID[0])
    return np.searchsorted(places, of - reach), np.searchsorted(places, of + reach, side="right")


def _none_in(flags: Mask, first: Ints, stop: Ints) -> Mask:
    before = np.r_[0, flags.cumsum()]
    return before[first] == before[stop]


def _pets(states: Floats, anchors: Ints, sizes: Floats, counts: Ints) -> Floats:
    """Each clip's PET. Vehicles that never reach the ego's strip of road cannot set it, and are skipped."""
    if not len(counts):
        return np.empty(0)
    rows, inverse = np.unique(anchors, return_inverse=True)
    y = sliding_window_view(states[:, 1].copy(), FRAMES)[rows]
    right, left = y.min(axis=1)[inverse] - sizes[:, 1] / 2, y.max(axis=1)[inverse] + sizes[:, 1] / 2
    ego = np.repeat(counts.cumsum() - counts, counts)
    near = np.flatnonzero((right <= left[ego] + TOUCH) & (right[ego] <= left + TOUCH))
    distance = np.abs(states[anchors[near], 0] - states[anchors[ego[near]], 0])
    near = near[np.lexsort((distance, ego[near]))]  # a small PET found early prunes the search for the rest
    bounds = [*np.flatnonzero(near == ego[near]).tolist(), len(near)]
    anchors, sizes = anchors[near], sizes[near]

    futures, pets = sliding_window_view(states[:, :2].ravel(), 2 * FRAMES)[::2], []
    for start, stop in pairwise(bounds):
        flat = futures[anchors[start:stop]]
        flat.reshape(-1)[::2] -= flat[0, 0]  # as in the clip, so that the value is the same to the last bit
        pets.append(scene_pet(flat.reshape(-1, FRAMES, 2), sizes[start:stop])[0])
    return np.array(pets)
