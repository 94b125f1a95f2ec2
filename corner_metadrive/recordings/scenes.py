"""The scenes of one carriageway, and the tests that make one a clip."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from corner_metadrive.compiled import kernel
from corner_metadrive.errors import InputError
from corner_metadrive.recordings.carrying import carried_on
from corner_metadrive.recordings.clipset import PAST, SCHEMA, Clips
from corner_metadrive.recordings.tracks import GRID, Tracks, ranges
from corner_metadrive.risk.pet import scene_pet
from corner_metadrive.scene import DT, FRAMES, MAX_VEHICLES, STEPS, Flags, Floats, Ints, Source, to_frames

ANCHOR_STRIDE = to_frames(1.0)
REACH = 120.0  # m ahead of the ego and behind it
TOUCH = 1e-6  # m: boxes that share less than this only touch
CLEAR = 0.5  # m between where the ego gets and where a vehicle left
CLEARING = 0.5  # s: one that leaves at the section's end may take so long to get that far
# A vehicle goes out of range if it draws away at this speed, and is far off, or not near and the last one in view.
DRAWING_AWAY = 0.2  # m/s
FAR, NOT_NEAR, LAST_IN_VIEW = 80.0, 30.0, 10.0  # m


class Scenes:
    """Every vehicle of a carriageway that has a history at an anchor, in order of frame and x.

    In that order, the scene around an ego is one run of neighbours. Each test gives a mask over `egos`.
    """

    def __init__(self, tracks: Tracks, name: str) -> None:
        seen, tracks = np.diff(tracks.offsets), carried_on(tracks)
        self.tracks, self.name = tracks, name
        self.ends = tracks.offsets[:-1] + seen - 1  # each track's last row that was seen
        self.track_of = np.repeat(np.arange(len(tracks.ids)), np.diff(tracks.offsets))
        places = self._places(tracks.frames, tracks.states[:, 0])
        self.order = np.argsort(places)
        rows = np.arange(len(places))
        self.is_seen = rows <= self.ends[self.track_of]
        has_history = (rows - tracks.offsets[self.track_of] >= PAST) & self.is_seen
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

    def names(self) -> list[list[int]]:
        """Each scene's ego and frame."""
        rows = self.rows[self.egos]
        return list(np.column_stack([self.tracks.ids[self.track_of[rows]], self.tracks.frames[rows]]).tolist())

    def _frames_seen(self, rows: Ints) -> Ints:
        return np.asarray(np.minimum(self.ends[self.track_of[rows]] - rows + 1, FRAMES))

    def complete(self) -> Flags:
        return _none_in(self._frames_seen(self.rows) < FRAMES, self.first[self.egos], self.stop[self.egos])

    def ego_stays(self) -> Flags:
        return self._frames_seen(self.rows[self.egos]) == FRAMES

    def settled(self) -> Flags:
        """The PET is known though vehicles leave, and no invented motion sets it."""
        anchors, clip = self._members(self.egos)
        leaves = self._frames_seen(anchors) < FRAMES
        anchors, clip = anchors[leaves], clip[leaves]
        beyond, harmless = self._ways_of_leaving(anchors, self.rows[self.egos][clip])
        settled = np.ones(len(self.egos), bool)
        settled[clip[~harmless]] = False
        doubtful = np.unique(clip[~beyond & settled[clip]])
        anchors, clip = self._members(self.egos[doubtful])
        _, witnesses, times = _pets(self.tracks.states, anchors, self.tracks.sizes[self.track_of[anchors]], clip)
        settled[doubtful] = times / DT < self._frames_seen(witnesses) - 1 + TOUCH
        return settled

    def _ways_of_leaving(self, anchors: Ints, egos: Ints) -> tuple[Flags, Flags]:
        """Whether each vehicle leaves beyond where its ego gets; and whether it leaves there, nearly, or out of range.

        What was seen of the vehicle decides, and not the PET: else only close encounters would be kept.
        """
        (x, _, vx, _), length = self.tracks.states.T, self.tracks.sizes[:, 0]
        last = self.ends[self.track_of[anchors]]
        ego_then = egos + last - anchors
        clear_of_ego = x[egos + STEPS] + (length[self.track_of[last]] + length[self.track_of[egos]]) / 2 + CLEAR
        ahead = x[last] - x[ego_then]
        last_in_view = self._at_an_edge()[self.track_of[last], (ahead > 0).astype(int)]
        beyond = x[last] > clear_of_ego
        nearly_beyond = last_in_view & (x[last] + vx[last] * CLEARING > clear_of_ego)
        draws_away = np.sign(ahead) * (vx[last] - vx[ego_then]) > DRAWING_AWAY
        return beyond, beyond | nearly_beyond | (draws_away & (np.abs(ahead) > np.where(last_in_view, NOT_NEAR, FAR)))

    def _at_an_edge(self) -> Flags:
        """(tracks, 2): whether nobody was seen much farther behind, and farther ahead, when each one left."""
        rows = self.order[self.is_seen[self.order]]
        frames, x = self.tracks.frames[rows], self.tracks.states[:, 0]
        first, stop = (np.searchsorted(frames, self.tracks.frames[self.ends], side) for side in ("left", "right"))
        return np.abs(np.column_stack([x[rows[first]], x[rows[stop - 1]]]) - x[self.ends, None]) < LAST_IN_VIEW

    def _members(self, egos: Ints) -> tuple[Ints, Ints]:
        """The rows at the anchor of these scenes' vehicles, each ego first and the others by id; and their scenes."""
        counts = (self.stop - self.first)[egos]
        anchors, clip = self.rows[ranges(self.first[egos], counts)], np.repeat(np.arange(len(egos)), counts)
        order = np.argsort(clip * (len(self.order) + 1) + np.where(anchors == self.rows[egos][clip], 0, anchors + 1))
        return anchors[order], clip

    def whole(self) -> Flags:
        """No dropped track was within reach. Without it, the clip would show a free road where there was none."""
        places = [np.empty(0, dtype=np.int64)]
        for track in self.tracks.unsound.partition_by("id"):
            frames, x = (track["time"].to_numpy() / DT).round(3), track["x"].to_numpy()
            near = np.union1d(np.floor(frames / ANCHOR_STRIDE), np.ceil(frames / ANCHOR_STRIDE)) * ANCHOR_STRIDE
            places.append(self._places(near.astype(np.int64), np.interp(near, frames, x)))
        first, stop = _within_reach(np.sort(np.concatenate(places)), self.places[self.egos])
        return first == stop

    def in_view(self) -> Flags:
        rows, cut_off = self.rows[self.egos], np.zeros(len(self.egos), bool)
        for view in self.tracks.views:
            cut_off |= view.cuts_off(self.tracks.frames[rows], self.tracks.states[rows], REACH)
        return ~cut_off

    def apart(self) -> Flags:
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

    def on_road(self) -> Flags:
        y, rows = self.tracks.states[:, 1], self.rows[self.egos]
        return _none_in((y < 0) | (y > self.tracks.road.lane_edges[-1]), rows, rows + FRAMES)

    def clips(self, source: Source) -> Clips:
        tracks, counts, egos = self.tracks, self.vehicles(), self.rows[self.egos]
        anchors, clip = self._members(self.egos)
        members = self.track_of[anchors]
        columns = {
            "recording": pl.repeat(self.name, len(egos), eager=True),
            "road": np.zeros_like(egos),
            "frame": tracks.frames[egos],
            "ego": tracks.ids[self.track_of[egos]],
            "vehicles": counts,
            "pet": _pets(tracks.states, anchors, tracks.sizes[members], clip)[0],
        }
        table = pl.DataFrame(columns, schema=SCHEMA)
        about_members = tracks.ids[members], tracks.sizes[members], self._frames_seen(anchors)
        return Clips(tracks.states, anchors, *about_members, table, [tracks.road], source, {}, {})[:]


def _within_reach(places: Ints, of: Ints) -> tuple[Ints, Ints]:
    reach = round(REACH * GRID[0])
    return np.searchsorted(places, of - reach), np.searchsorted(places, of + reach, side="right")


def _none_in(flags: Flags, first: Ints, stop: Ints) -> Flags:
    before = np.r_[0, flags.cumsum()]
    return before[first] == before[stop]


def _pets(states: Floats, anchors: Ints, sizes: Floats, clip: Ints) -> tuple[Floats, Ints, Floats]:
    """Each clip's PET, its witness's anchor (at the cap, the ego's) and the witness's time.

    Vehicles that never reach the ego's strip of road cannot set it, and are skipped.
    """
    if not len(clip):
        return np.empty(0), anchors, np.empty(0)
    rows, inverse = np.unique(anchors, return_inverse=True)
    y = sliding_window_view(states[:, 1].copy(), FRAMES)[rows]
    right, left = y.min(axis=1)[inverse] - sizes[:, 1] / 2, y.max(axis=1)[inverse] + sizes[:, 1] / 2
    ego = np.searchsorted(clip, clip)
    near = np.flatnonzero((right <= left[ego] + TOUCH) & (right[ego] <= left + TOUCH))
    distance = np.abs(states[anchors[near], 0] - states[anchors[ego[near]], 0])
    near = near[np.lexsort((distance, ego[near]))]  # a small PET found early prunes the search for the rest
    bounds = np.r_[np.flatnonzero(near == ego[near]), len(near)]
    return _measured(states, anchors[near], sizes[near], bounds)


@kernel
def _measured(states: Floats, anchors: Ints, sizes: Floats, bounds: Ints) -> tuple[Floats, Ints, Floats]:
    values, witnesses, times = np.empty(len(bounds) - 1), anchors[bounds[:-1]], np.empty(len(bounds) - 1)
    futures = np.empty((MAX_VEHICLES, FRAMES, 2))
    for clip in range(len(values)):
        start, stop = bounds[clip], bounds[clip + 1]
        origin = states[anchors[start], 0]  # as in the clip, so that the value is the same to the last bit
        for member in range(start, stop):
            for frame in range(FRAMES):
                futures[member - start, frame, 0] = states[anchors[member] + frame, 0] - origin
                futures[member - start, frame, 1] = states[anchors[member] + frame, 1]
        values[clip], witness, _, times[clip] = scene_pet(futures[: stop - start], sizes[start:stop])
        witnesses[clip] = anchors[start + max(witness, 0)]
    return values, witnesses, times
