"""Cuts tracks into clips, by the rule of the paper's section A.1 or by ours, which keeps more."""

import hashlib
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.recordings.formats import find_recordings, read_recordings
from corner_metadrive.recordings.scenes import Scenes
from corner_metadrive.recordings.tracks import Recording
from corner_metadrive.scene import Flags, Ints, Source

MIN_VEHICLES = 3
PAPER_SALT = "natural_ego_scene_v1"  # with which its release orders a recording's candidates


def read_clips(
    path: str | Path, *, limit: int | None = None, candidates: int | None = None, progress: bool = False
) -> Clips:
    """The clips in a folder, zip or file of recordings, by recording, carriageway, frame and ego.

    `limit` keeps at most so many clips a recording, at random and the same every time. `candidates` is the paper's
    rule: it draws so many histories a recording as its release does, and keeps those seen whole to the end.
    """
    if any(count is not None and count < 1 for count in (limit, candidates)):
        raise InputError("limit and candidates count clips a recording, and must be at least 1, or None for all.")
    dataset = find_recordings(path)
    parts = (cut(recording, dataset.source, limit, candidates) for recording in read_recordings(dataset, progress))
    return replace(Clips.join(parts, dataset.source), skipped=tuple(dataset.skipped))


def seed_of(recording: str) -> int:
    """For choices among a recording's clips, so that they are the same every time."""
    return zlib.crc32(recording.encode(errors="replace"))


def cut(
    recording: Recording, source: Source, limit: int | None = None, candidates: int | None = None,
    sound_only: bool = False,
) -> Clips:  # fmt: skip
    """The clips of one recording. The paper's rule keeps tracking errors and egos off the road, unless `sound_only`."""
    dropped = recording.ledger.dropped.copy()
    sides = [Scenes(tracks, recording.name) for tracks in recording.carriageways]

    def keep(masks: list[Flags], reason: str) -> None:
        for side, mask in zip(sides, masks, strict=True):
            dropped[reason] += int((~mask).sum())
            side.egos = side.egos[mask]

    def first(count: int, ranks: Ints) -> list[Flags]:
        return np.split(ranks < count, np.cumsum([len(side.egos) for side in sides], dtype=int))[:-1]

    keep([side.vehicles() >= MIN_VEHICLES for side in sides], f"scenes with fewer than {MIN_VEHICLES} vehicles")
    if candidates:
        keep(first(candidates, _paper_ranks(recording.name, sides)), "scenes beyond the candidates asked for")
        keep([side.complete() for side in sides], "clips in which a vehicle is not seen to the end")
    else:
        keep([side.ego_stays() for side in sides], "clips whose ego is not seen to the end")
        keep([side.in_view() for side in sides], "clips whose ego is too near the edge of a moving car's range")
        keep([side.settled() for side in sides], "clips in which a vehicle is lost where it could change the PET")
    if sound_only or not candidates:
        keep([side.whole() for side in sides], "clips that would lack a dropped track")
        keep([side.apart() for side in sides], "clips with overlapping boxes")
        keep([side.on_road() for side in sides], "clips whose ego is off the road")
    if limit:
        luck = np.random.default_rng(seed_of(recording.name)).permutation(sum(len(side.egos) for side in sides))
        keep(first(limit, luck), "clips beyond the limit asked for")
    clips = Clips.join((side.clips(source) for side in sides), source)
    return replace(clips, dropped=dict(+dropped), mended=dict(+recording.ledger.mended))


def _paper_ranks(recording: str, sides: list[Scenes]) -> Ints:
    names = (f"{PAPER_SALT}|{recording}|{ego}|{frame}" for side in sides for ego, frame in side.names())
    return np.argsort(np.argsort([hashlib.sha256(name.encode(errors="replace")).hexdigest() for name in names]))
