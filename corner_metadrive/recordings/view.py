"""What a moving car had in range, found from its log. A scene near the edge of that lacks vehicles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corner_metadrive.risk.pet import PET_CAP
from corner_metadrive.scene import Flags, Floats, Ints, to_frames

SHORTEST = to_frames(8.0)  # that a track can be the car's: a clip
ABOUT_AS_LONG = 0.9  # of the longest track: the car may keep company throughout
MOST_COMPANY = 40  # such tracks that are tried
PASSERS = 3  # times, at least, that a track begins or ends while the car drives
FIXED_EDGE = 100.0  # m from the ends of the road: tracks begin and end there in any view
TRAVEL = 2.0  # times its range from end to end: a car that drives less is in a fixed view
ENOUGH = 0.75  # of the car's range: an ego that has so much to each side is seen as well as the log allows
BODIES = 10.0  # m between the centres of two that touch


@dataclass(frozen=True, eq=False)
class View:
    frames: Ints  # ascending
    x: Floats  # of the car in each
    behind: float  # m that it sees
    ahead: float

    @classmethod
    def all_of(cls, offsets: Ints, frames: Ints, x: Floats) -> list[Self]:
        """One for each unbroken track of the car. None, if the view stands still."""
        ends = np.column_stack([offsets[:-1], offsets[1:] - 1])
        (firsts, lasts), views = frames[ends].T, list[Self]()
        lengths, ends = lasts - firsts, ends[(x[ends] > x.min() + FIXED_EDGE) & (x[ends] < x.max() - FIXED_EDGE)]
        while lengths.max() >= SHORTEST:
            first, last = firsts[lengths.argmax()], lasts[lengths.argmax()]
            edges = ends[(first < frames[ends]) & (frames[ends] < last)]  # where others came into range or left it
            if len(edges) < PASSERS:
                break
            some = np.flatnonzero((first <= frames) & (frames <= last))
            some = some[:: len(some) // 20_000 + 1]
            company = np.flatnonzero(
                np.minimum(lasts, last) - np.maximum(firsts, first) >= ABOUT_AS_LONG * (last - first)
            )
            own_rows = [slice(offsets[track], offsets[track + 1]) for track in company[:MOST_COMPANY]]
            tried = [cls._around(frames[own], x[own], frames[some], x[some]) for own in own_rows]
            view = min(
                tried, key=lambda view: (view._unsteadiness(frames[edges], x[edges]), max(view.behind, view.ahead))
            )
            if np.ptp(view.x) < TRAVEL * (view.behind + view.ahead):
                break
            views.append(view)
            lengths[(firsts <= last) & (lasts >= first)] = 0
        return views

    @classmethod
    def _around(cls, own_frames: Ints, own_x: Floats, frames: Ints, x: Floats) -> Self:
        ahead = x - np.interp(frames, own_frames, own_x, left=np.nan, right=np.nan)
        rear, front = np.nanquantile(np.r_[ahead, 0.0], [0.002, 0.998])
        return cls(own_frames, own_x, -rear, front)

    def _unsteadiness(self, frames: Ints, x: Floats) -> int:
        """Whole metres by which the range seems to vary. It is steadiest around the car itself."""
        ahead = x - np.interp(frames, self.frames, self.x)
        return int(np.minimum(np.abs(self.ahead - ahead), np.abs(self.behind + ahead)).mean())

    def cuts_off(self, frames: Ints, states: Floats, reach: float) -> Flags:
        """For egos at these frames: whether a vehicle that could set their PET may have been out of range."""
        ahead = states[:, 0] - np.interp(frames, self.frames, self.x, left=np.nan, right=np.nan)
        needed = np.minimum(PET_CAP * states[:, 2] + BODIES, reach)
        short_ahead = self.ahead - ahead < np.minimum(needed, ENOUGH * self.ahead) - 1
        return np.asarray(short_ahead | (self.behind + ahead < np.minimum(needed, ENOUGH * self.behind) - 1))
