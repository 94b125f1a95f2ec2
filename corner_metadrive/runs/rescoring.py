"""A run's table as today's rules give it up to each script's end, so that runs made under other rules compare."""

from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.request import PART
from corner_metadrive.runs.rows import episode_table
from corner_metadrive.runs.run import Played, Run
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.vehicle import ACCELERATION, ASKED_PEDAL, PEDAL

KEPT = ("episode_id", "clipped_actions")  # that a track does not tell


def rescored(run: Run) -> pl.DataFrame:
    """No planner is needed: the egos are put where they were."""
    played, tables = run.played(), []
    while part := list(islice(played, PART)):
        again = iter(_rows([each for each in part if each.outcome], run))
        tables.append(episode_table([next(again) if each.outcome else each.row for each in part]))
    return pl.concat(tables)


def _rows(driven: list[Played], run: Run) -> list[dict[str, Any]]:
    if not driven:
        return []
    scenarios, rows = [each.scenario for each in driven], []
    episodes = Episodes(scenarios, traffic=run.settings["traffic"], ego=run.ego, sensors=run.sensors)
    tracks = [each.outcome.ego[: end + 1, :4] for each, end in zip(driven, episodes.ends, strict=True) if each.outcome]
    frames = episodes.ends.max() + 1
    poses = np.stack([np.pad(track, ((0, frames - len(track)), (0, 0)), "edge") for track in tracks], axis=1)
    for frame in range(1, frames):
        episodes.place(poses[frame].copy())
    # Commands are not stored. The pedal that an escape has to take over from is read from the motion.
    episodes.tracks[..., ASKED_PEDAL] = episodes.tracks[..., PEDAL] = episodes.tracks[..., ACCELERATION]
    for index, (each, track) in enumerate(zip(driven, tracks, strict=True)):
        # Reactive traffic looks further ahead in a run that drives on. Where that changed the ending, the row stands.
        same_ending = episodes.frames[index] == len(track) - 1
        metrics = episodes.outcome(index).metrics if same_ending else {}
        rows.append(each.row | {name: value for name, value in metrics.items() if name not in KEPT})
    return rows
