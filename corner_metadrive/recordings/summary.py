"""What is in some recordings, and what was dropped and why."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from corner_metadrive.recordings.clips import cut
from corner_metadrive.recordings.formats import find_recordings, read_recordings
from corner_metadrive.recordings.tracks import Recording
from corner_metadrive.scene import DT
from corner_metadrive.text_table import text_table

HEADER = ("recording", "seconds", "tracks", "median m/s", "clips", "lane widths in m, from the right")
IGNORED_SHOWN = 10


def describe_recordings(path: str | Path, progress: bool = False) -> str:
    dataset = find_recordings(path)
    rows, tables, dropped = [], [], Counter[str]()
    for recording in read_recordings(dataset, progress):
        clips = cut(recording, dataset.source)
        rows.append(_row(recording, len(clips)))
        tables.append(clips.table)
        dropped.update(clips.dropped)
    lines = [dataset.source.notice, f"Layout: {dataset.format.name}.", "", text_table(HEADER, rows)]
    lines += ["", *_about_clips(pl.concat(tables)), "", "Dropped:" if dropped else "Nothing was dropped."]
    lines += [f"{count:>11,}  {reason}" for reason, count in dropped.items()]
    if dataset.ignored:
        more = ", ..." if len(dataset.ignored) > IGNORED_SHOWN else ""
        names = ", ".join(file.name for file in dataset.ignored[:IGNORED_SHOWN])
        lines += ["", f"Other files, not read ({len(dataset.ignored)}): {names}{more}"]
    return "\n".join(lines)


def _row(recording: Recording, clips: int) -> tuple[str, str, str, str, str, str]:
    sides = recording.carriageways
    if not sides:
        return recording.name, "0", "0", "", "0", ""
    frames = np.concatenate([side.frames for side in sides])
    speed = np.median(np.concatenate([side.states[:, 2] for side in sides]))
    lanes = " | ".join(" ".join(f"{width:.2f}" for width in np.diff(side.road.lane_edges)) for side in sides)
    tracks = sum(len(side.ids) for side in sides)
    return recording.name, f"{np.ptp(frames) * DT:,.0f}", f"{tracks:,}", f"{speed:.1f}", f"{clips:,}", lanes


def _about_clips(table: pl.DataFrame) -> list[str]:
    if table.is_empty():
        return ["No clips. A clip needs three vehicles within 120 m of one of them, all seen for the same 8 s."]
    vehicles, pet = table["vehicles"].to_numpy(), table["pet"].to_numpy()
    low, median, high = np.quantile(pet, [0.1, 0.5, 0.9])
    return [
        f"{len(table):,} clips of {vehicles.min()} to {vehicles.max()} vehicles, "
        f"around {table.select('recording', 'ego').n_unique():,} egos.",
        f"PET: median {median:.2f} s, 10th percentile {low:.2f} s, 90th {high:.2f} s.",
    ]
