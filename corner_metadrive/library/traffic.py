"""The vehicles of some clips in the order that they drove by, which tells the clips that are not independent."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.scene import DT, Flags, Floats, Ints, to_frames

ENOUGH_RECORDINGS = 12  # to split, or to resample, by whole recordings
CLUSTERS = 48  # aimed at, where recordings are too few
COMPANY, SPELL = to_frames(30.0), to_frames(15.0)  # a vehicle that stays longer on a drive is cut into such spells
MET = 30  # vehicles, at least, on a drive: fewer are a platoon


@dataclass(frozen=True)
class Traffic:
    """The vehicles of some clips, numbered by recording, by carriageway and in the order that they drove by."""

    vehicle: Ints  # (members,)
    recording: Ints  # (vehicles,)
    offsets: Ints  # (clips,): each clip's first member, its ego

    @classmethod
    def of(cls, clips: Clips) -> "Traffic":
        counts = np.diff(clips.offsets)
        recording = np.unique(clips.table["recording"].to_numpy(), return_inverse=True)[1].repeat(counts)
        road, frame = (clips.table[name].to_numpy().repeat(counts) for name in ("road", "frame"))
        ids = np.unique(clips.vehicle_ids, return_inverse=True)[1]
        vehicle = np.unique(recording * (ids.max(initial=0) + 1) + ids, return_inverse=True)[1]
        on_drive, spell = _drives(vehicle, road, frame, clips.table["road"].to_numpy())
        _, first, vehicle = np.unique(
            vehicle * (spell.max(initial=0) + 1) + spell, return_index=True, return_inverse=True
        )
        x, speed = clips.states[clips.anchors, 0], clips.states[clips.anchors, 2]
        passing = frame * DT - ~on_drive * (x - means(road, x)[road]) / np.maximum(means(vehicle, speed)[vehicle], 5.0)
        order = np.lexsort((means(vehicle, passing), road[first], recording[first]))
        return cls(np.argsort(order)[vehicle], recording[first][order], clips.offsets[:-1])

    @property
    def ego(self) -> Ints:
        return self.vehicle[self.offsets]

    def common(self, labels: Ints) -> Ints:
        """For each clip, the label that all its vehicles have, or -1."""
        low, high = (edge.reduceat(labels[self.vehicle], self.offsets) for edge in (np.minimum, np.maximum))
        return np.where(low == high, low, -1)

    def touching(self, vehicles: np.ndarray) -> np.ndarray:
        """A mask of the clips that hold any of these vehicles."""
        return np.logical_or.reduceat(vehicles[self.vehicle], self.offsets)

    def stretches(self, shares: Floats) -> Ints:
        """For each vehicle, its stretch, when stretches hold these shares of the clips."""
        weight = np.bincount(self.ego, minlength=len(self.recording))
        return np.searchsorted(np.cumsum(shares)[:-1] / shares.sum(), (weight.cumsum() - weight / 2) / weight.sum())

    def folds(self, count: int) -> Ints:
        """Each vehicle's fold."""
        if len(np.unique(self.recording)) >= count:
            return self.recording % count
        return self.stretches(np.ones(count))

    def clusters(self) -> Ints:
        """For each clip, the unit to resample: its recording, or a run of egos that followed each other."""
        if self.recording.max(initial=0) + 1 >= ENOUGH_RECORDINGS:
            return self.recording[self.ego]
        egos, rank = np.unique(self.ego, return_inverse=True)
        return np.unique(
            rank * CLUSTERS // max(len(egos), 1) + CLUSTERS * self.recording[self.ego], return_inverse=True
        )[1]


def _drives(vehicle: Ints, road: Ints, frame: Ints, clip_roads: Ints) -> tuple[Flags, Ints]:
    """For each member, whether its carriageway was seen from a moving car, and which spell of its vehicle it is in.

    That car, and those that keep it company, are in clip after clip. Each of their spells counts as a vehicle, or a
    drive could not be cut into stretches at all.
    """
    members = pl.DataFrame({"vehicle": vehicle, "road": road, "frame": frame, "clips": np.bincount(clip_roads)[road]})
    since = pl.col("frame") - pl.min("frame").over("vehicle")
    members = members.with_columns(since=since, appears=pl.len().over("vehicle"))
    members = members.with_columns(stays=pl.max("since").over("vehicle") > COMPANY)
    followed = (pl.col("stays") & (2 * pl.col("appears") > pl.col("clips"))).any() & (pl.n_unique("vehicle") >= MET)
    members = members.with_columns(on_drive=followed.over("road"))
    spell = members.select((pl.col("on_drive") & pl.col("stays")) * (pl.col("since") // SPELL)).to_series()
    return members["on_drive"].to_numpy(), spell.to_numpy()


def means(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
