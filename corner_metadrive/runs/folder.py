"""What a folder may hold before a run is written to it: when its results are reused, and what is ours to delete."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from corner_metadrive.errors import InputError
from corner_metadrive.runs.inputs import Input, doubts
from corner_metadrive.runs.run import EPISODES, JOURNAL, MANIFEST
from corner_metadrive.scenario_store import read_table
from corner_metadrive.storage import read_manifest, require_vacant

REPORT, VERDICT, SUMMARY, RATES, VIDEOS = "report.html", "verdict.json", "summary.md", "estimate.parquet", "videos"
OUR_SUMMARY = re.compile(rb"### (PASS|FAIL|INCONCLUSIVE|NO VERDICT):")
PART_FILE = re.compile(r"(\.partial-\w{8}-)?\d{7}\.parquet")
VIDEO_FILE = re.compile(r"(.+?)(-by-p)?(-versus)?(-top)?\.mp4")  # as `corner render` names it, if the user does not
FINGERPRINT = "planner_fingerprint"
INCIDENTAL = (FINGERPRINT, "planner_command")  # settings that do not tell one run from another


def require_ours(folder: Path) -> None:
    """Refuse a folder that holds anything but a run or the start of one. Other tools write a run.json too."""
    if (folder / MANIFEST).exists():
        try:
            read_manifest(folder, "run", verify=False)
        except InputError:
            raise InputError(
                f"{folder} is not an empty folder, and its {MANIFEST} is another tool's, damaged or of a later "
                "release. Nothing was changed. Choose another folder."
            ) from None
    elif not (folder / JOURNAL).exists():
        require_vacant(folder)


def require_same_run(folder: Path, stored: dict[str, Any], settings: dict[str, Any]) -> None:
    changes = [
        f"{name} was {stored.get(name)}, and is now {settings.get(name)}"
        for name in stored | settings
        if name not in INCIDENTAL and _canonical(stored.get(name)) != _canonical(settings.get(name))
    ]
    if changes:
        raise InputError(
            f"{folder} holds another run: {'; '.join(changes[:4])}. Choose another folder, or give --overwrite."
        )


def planner_doubts(stored: dict[str, Any], settings: dict[str, Any], inputs: Iterable[Input] | None) -> str:
    """Why the planner of some stored results is not known to be this one; nothing if it is."""
    if inputs is None:
        return "an earlier release drove them, and kept no record of what the planner read"
    edited = ["its code, or a value that it holds, has changed"] * (stored[FINGERPRINT] != settings[FINGERPRINT])
    return "; ".join((edited or doubts(inputs))[:4])


def refuse_reuse(folder: Path, episodes: int, why: str) -> InputError:
    return InputError(
        f"{folder} holds {episodes:,} finished episodes, and their planner is not known to be this one: {why}. "
        "Give --overwrite to drive them all again, or --resume to keep them if you know that it drives the same."
    )


def holds_our_summary(folder: Path) -> bool:
    return (folder / SUMMARY).is_file() and bool(OUR_SUMMARY.match((folder / SUMMARY).read_bytes()))


def clear(folder: Path) -> None:
    """Delete what a run and our commands wrote, the manifest first, and nothing else."""
    episode_ids: set[str] = set()
    with suppress(InputError, OSError):
        episode_ids = set(read_table(folder / EPISODES)["episode_id"])
    ours = [folder / name for name in (MANIFEST, VERDICT, REPORT, RATES)]
    ours += [folder / SUMMARY] * holds_our_summary(folder)
    for kind in ("scenarios", "tracks"):
        ours += [file for file in (folder / kind).glob("*") if PART_FILE.fullmatch(file.name)]
    videos = ((file, VIDEO_FILE.fullmatch(file.name)) for file in (folder / VIDEOS).glob("*"))
    ours += [file for file, name in videos if name and name[1] in episode_ids]
    for file in (*ours, folder / EPISODES):
        file.unlink(missing_ok=True)
    for emptied in (folder / "scenarios", folder / "tracks", folder):
        with suppress(OSError):
            emptied.rmdir()


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
