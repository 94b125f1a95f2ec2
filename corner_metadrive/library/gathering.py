"""Going through all of some traffic: how often it asks for each demand, and a weighted sample that favours danger."""

import numpy as np
import polars as pl

from corner_metadrive.exposure import Exposure
from corner_metadrive.library.card import TAIL_EGOS
from corner_metadrive.library.moments import SCHEMA
from corner_metadrive.library.packing import pack
from corner_metadrive.library.tally import count_moments
from corner_metadrive.library.traffic import ENOUGH_RECORDINGS
from corner_metadrive.recordings.clips import seed_of
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.risk.demand import is_followed, threat_in, threat_kind
from corner_metadrive.risk.precursors import merge_conflict, precursors
from corner_metadrive.risk.yardstick import weakest_brake
from corner_metadrive.scene import Floats, to_frames
from corner_metadrive.sim.vehicle import GRIP

# A moment's chance of being kept has three parts. With a million moments, they keep about 12,000.
BY_DEMAND = 700  # over its rank by demand: the top so many are all kept, and some 500 of each doubling of rarity
BY_CONFLICT, CONFLICT_SHARE = 1200, 0.02  # likewise by merge conflict, but evenly over this share at the top
ANY = 2500  # over the number of moments
KNOTS = 48  # of an exposure
STRETCH_FRAMES = to_frames(15.0)  # where recordings are few, egos that arrive within this time are one stretch
SIDES = {"fit": "test", "test": "test", "stop": "dev", "calibrate": "dev", "dev": "dev"}  # each role's moments


class Gathering:
    """Takes one recording's clips at a time. A moment's chance only falls as more come, so few are ever held."""

    def __init__(self) -> None:
        self.demands, self._conflicts = np.empty(0), np.empty(0)  # of all moments so far, ascending
        self._kept, self._counted = pl.DataFrame(), list[pl.DataFrame]()

    def add(self, clips: Clips) -> None:
        """`clips` are all those of one recording."""
        if not len(clips):
            return
        demands, conflicts = _measured(clips)
        self.demands = np.sort(np.concatenate([self.demands, demands]), kind="stable")
        self._conflicts = np.sort(np.concatenate([self._conflicts, conflicts]), kind="stable")
        random = np.random.default_rng([seed_of(clips.table["recording"][0]), 1])
        stretch = pl.struct("road", arrival=pl.min("frame").over("ego") // STRETCH_FRAMES)
        table = clips.table.with_row_index("row")
        table = table.with_columns(demand=demands, conflict=conflicts, luck=random.random(len(clips)), stretch=stretch)
        self._counted.append(count_moments(table))
        if len(table := self._lucky(table)):
            table = table.hstack(pl.DataFrame([_stored(clips, row) for row in table["row"]]))
            self._kept = pl.concat([self._lucky(self._kept), table]) if len(self._kept) else table

    def exposure(self) -> Exposure:
        """It ends where TAIL_EGOS egos lie beyond it, or at the tyres' grip: past that, centimetres decide."""
        count, top = len(self.demands), self._kept.sort("demand", descending=True, maintain_order=True)
        egos = top.unique(["recording", "ego"], keep="first", maintain_order=True)["demand"]
        edge = egos[TAIL_EGOS - 1] if len(egos) >= TAIL_EGOS else 0.0
        supported, hopeless = _ranks(self.demands, np.array([edge, GRIP])).tolist()
        fewest = min(max(supported, hopeless + 1), count)
        # The last of the moments that ask for nothing is a knot, so that rarity jumps there as it should.
        ranks = np.append(np.geomspace(count, fewest, KNOTS), np.clip((self.demands > 0).sum() + 1, fewest, count))
        ranks = np.unique(ranks.round().astype(int))[::-1]
        return Exposure(self.demands[-ranks], count / ranks)

    def moments(self, parts: dict[str, Clips]) -> pl.DataFrame:
        """The sample, dealt to the pools with the vehicles of these roles. A moment with some of each is left out."""
        kept = self._lucky(self._kept).with_row_index("moment")
        cluster = pl.col("recording") if self._many_recordings else pl.struct("recording", "stretch")
        kept = kept.with_columns(weight=1 / self._chances(kept), cluster=cluster.rank("dense"))
        return kept.join(_sides(kept, parts), "moment", maintain_order="left").select(*SCHEMA).cast(pl.Schema(SCHEMA))

    def tally(self) -> pl.DataFrame:
        """With many recordings, a stretch is a whole carriageway: one queue reaches all of its egos."""
        stretch = pl.col("stretch").struct.field("road") if self._many_recordings else pl.col("stretch").rank("dense")
        table = pl.concat(self._counted).with_columns(stretch=stretch)
        return table.group_by("recording", "stretch", "demand", maintain_order=True).agg(pl.sum("moments"))

    @property
    def _many_recordings(self) -> bool:
        return len(self._counted) >= ENOUGH_RECORDINGS

    def _chances(self, table: pl.DataFrame) -> Floats:
        count = len(self.demands)
        by_conflict = BY_CONFLICT / (_ranks(self._conflicts, table["conflict"].to_numpy()) + CONFLICT_SHARE * count)
        return np.minimum(BY_DEMAND / _ranks(self.demands, table["demand"].to_numpy()) + by_conflict + ANY / count, 1.0)

    def _lucky(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(table["luck"].to_numpy() < self._chances(table))


def _ranks(ascending: Floats, values: Floats) -> np.ndarray:
    """How many are as large as each value."""
    return np.asarray(len(ascending) - np.searchsorted(ascending, values))


def _measured(clips: Clips) -> tuple[Floats, Floats]:
    """Each clip's demand and merge conflict. It builds no History, which would take three times as long."""
    centres, demands, rows = [road.lane_centres for road in clips.roads], [], []
    for index, road in enumerate(clips.table["road"]):
        tracks, velocity, sizes = clips.sparse_tracks(index)
        demands.append(weakest_brake(tracks, velocity, sizes, centres[road])[0])
        rows.append(precursors(tracks, velocity[0], sizes))
    return np.array(demands), merge_conflict(np.array(rows))


def _stored(clips: Clips, row: int) -> dict[str, object]:
    clip = clips[row]
    history, future = clip.history, clip.positions
    return {
        "threat": threat_kind(history, future, threat_in(history, future)),
        "followed": is_followed(history),
        "lane_edges": history.road.lane_edges.tolist(),
        "sizes": history.sizes.ravel().tolist(),
        "tracks": pack(np.concatenate([history.positions, history.velocities], axis=-1), future),
        "vehicle": clip.vehicle_ids.tolist(),
    }


def _sides(kept: pl.DataFrame, parts: dict[str, Clips]) -> pl.DataFrame:
    """`moment` and `split`. A vehicle that no role's clip holds goes with its recording, if that has only one side."""
    vehicles = pl.concat(
        pl.DataFrame({"vehicle": clips.vehicle_ids}).with_columns(
            recording=clips.table["recording"].gather(np.repeat(np.arange(len(clips)), np.diff(clips.offsets))),
            split=pl.lit(SIDES[role]),
        )
        for role, clips in parts.items()
        if len(clips)
    ).unique()
    on_both = vehicles.filter(pl.struct("recording", "vehicle").is_duplicated())  # such as a drive's own car
    only = pl.when(pl.n_unique("split") == 1).then(pl.first("split"))
    members = kept.select("moment", "recording", pl.col("vehicle")).explode("vehicle")
    members = members.join(on_both, ["recording", "vehicle"], "anti").join(vehicles, ["recording", "vehicle"], "left")
    members = members.join(vehicles.group_by("recording").agg(whole=only), "recording", "left")
    return members.with_columns(split=pl.coalesce("split", "whole")).group_by("moment").agg(split=only).drop_nulls()
