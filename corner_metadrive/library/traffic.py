"""The vehicles of some clips in the order that they drove by, which tells the clips that are not independent."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.scene import DT, Floats, Ints

ENOUGH_RECORDINGS = 12  # to split, or to resample, by whole recordings
CLUSTERS = 48  # aimed at, where recordings are too few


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
        _, first, vehicle = np.unique(
            recording * (ids.max(initial=0) + 1) + ids, return_index=True, return_inverse=True
        )
        x, speed = clips.states[clips.anchors, 0], clips.states[clips.anchors, 2]
        passing = frame * DT - (x - means(road, x)[road]) / np.maximum(means(vehicle, speed)[vehicle], 5.0)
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


def means(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
