"""What is in some recordings, and what was dropped or mended and why."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from corner_metadrive.recordings.clips import cut
from corner_metadrive.recordings.formats import NAMED, find_recordings, read_recordings, skipped_notice
from corner_metadrive.recordings.sketch import sketch
from corner_metadrive.recordings.tracks import Recording, Tracks
from corner_metadrive.scene import DT, Floats, Source
from corner_metadrive.text_table import text_table

HEADER = (
    "recording", "seconds", "tracks", "median m/s", "clips", "noise, cm", "jitter, ms", "top m/s²",
    "lane widths in m, from the right",
)  # fmt: skip
TOP = 0.999  # the quantile of acceleration that is shown
SKETCHED, KEPT = 2, 12  # carriageways: in the text, and for a picture


@dataclass(frozen=True)
class Survey:
    source: Source
    text: str
    carriageways: dict[str, Tracks]  # the first ones, by title


def survey(path: str | Path, progress: bool = False) -> Survey:
    dataset = find_recordings(path)
    rows, tables, dropped, mended, kept = [], [], Counter[str](), Counter[str](), dict[str, Tracks]()
    for recording in read_recordings(dataset, progress):
        clips = cut(recording, dataset.source)
        rows.append(_row(recording, len(clips)))
        tables.append(clips.table.with_columns(complete=clips.complete))
        dropped.update(clips.dropped)
        mended.update(clips.mended)
        for number, side in enumerate(recording.carriageways[: KEPT - len(kept)], 1):
            kept[recording.name + f", carriageway {number}" * (len(recording.carriageways) > 1)] = side
    lines = [dataset.source.notice, f"Layout: {dataset.format.name}.", "", text_table(HEADER, rows)]
    for title, side in list(kept.items())[:SKETCHED]:
        lines += ["", f"{title}:", *sketch(side)]
    lines += ["", *_about_clips(pl.concat(tables))]
    lines += ["", "Mended:", *_counts(mended)] if mended else []
    lines += ["", "Dropped:" if dropped else "Nothing was dropped.", *_counts(dropped)]
    lines += ["", skipped_notice(dataset.skipped)] if dataset.skipped else []
    if dataset.ignored:
        names = ", ".join(file.name for file in dataset.ignored[:NAMED]) + ", ..." * (len(dataset.ignored) > NAMED)
        lines += ["", f"Copies and other files, not read ({len(dataset.ignored)}): {names}"]
    return Survey(dataset.source, "\n".join(lines), kept)


def _counts(counts: Counter[str]) -> list[str]:
    return [f"{count:>11,}  {reason}" for reason, count in counts.items()]


def _row(recording: Recording, clips: int) -> list[str]:
    sides = recording.carriageways
    if not sides:
        return [recording.name, "0", "0", "", "0", "", "", "", ""]
    frames = np.concatenate([side.frames for side in sides])
    speed = np.median(np.concatenate([side.states[:, 2] for side in sides]))
    lanes = " | ".join(" ".join(f"{width:.2f}" for width in np.diff(side.road.lane_edges)) for side in sides)
    noise, jitter = np.median(np.concatenate([side.noise for side in sides]), axis=0)
    measured = ["-" if np.isnan(noise) else f"{value:.1f}" for value in (100 * noise, 1000 * jitter)]
    measured.append(f"{np.quantile(np.concatenate([*map(_accelerations, sides)]), TOP):.1f}")
    tracks = sum(len(side.ids) for side in sides)
    return [
        recording.name,
        f"{np.ptp(frames) * DT:,.0f}",
        f"{tracks:,}",
        f"{speed:.1f}",
        f"{clips:,}",
        *measured,
        lanes,
    ]


def _accelerations(tracks: Tracks) -> Floats:
    """Their sizes, between frames of one track."""
    changes = np.delete(np.diff(tracks.states[:, 2:], axis=0), tracks.offsets[1:-1] - 1, axis=0)
    return np.asarray(np.hypot(*changes.T) / DT)


def _about_clips(table: pl.DataFrame) -> list[str]:
    if table.is_empty():
        return ["No clips. A clip needs an ego that is seen for 8 s, with two other vehicles within 120 m of it."]
    vehicles, pet, carried = table["vehicles"].to_numpy(), table["pet"].to_numpy(), (~table["complete"]).sum()
    low, median, high = np.quantile(pet, [0.1, 0.5, 0.9])
    return [
        f"{len(table):,} clips of {vehicles.min()} to {vehicles.max()} vehicles, "
        f"around {table.select('recording', 'ego').n_unique():,} egos."
        + f" In {carried:,}, a vehicle leaves and is carried on."
        * bool(carried),
        f"PET: median {median:.2f} s, 10th percentile {low:.2f} s, 90th {high:.2f} s.",
    ]
