"""A finished run: a folder with the episode table, the scenarios, the driven tracks and the settings."""

import json
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from corner_metadrive.campaign import summary
from corner_metadrive.campaign.inputs import Input
from corner_metadrive.campaign.rows import from_format_1
from corner_metadrive.episode.metrics import later_brake_time
from corner_metadrive.episode.outcome import Outcome
from corner_metadrive.errors import InputError, printable
from corner_metadrive.library.scenario_store import FORMATS, from_bytes, read_scenarios, read_table, stored_scenarios
from corner_metadrive.scene import Scenario
from corner_metadrive.storage import read_manifest, verified

MANIFEST = "run.json"  # written last: a folder without it is no run
JOURNAL = "unfinished.sqlite"
EPISODES = "episodes.parquet"
TRACKS_SCHEMA = {"ego": bytes, "others": bytes, "traceback": str}
EGO_COLUMNS = 5


def part_name(kind: str, part: int) -> str:
    """Scenarios and tracks are stored in parts, in the order of the episode table."""
    return f"{kind}/{part:07d}.parquet"


class Played(NamedTuple):
    row: dict[str, Any]
    scenario: Scenario
    outcome: Outcome | None  # None if the episode could not be driven


class Run:
    """`episodes` is the episode table. Scenarios and tracks are read, and checked, when they are asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._folder = self.path.resolve()
        if (self.path / JOURNAL).exists() and not (self.path / MANIFEST).exists():
            raise InputError(f"{self.path} is an unfinished run. Repeat its command, with it as -o, to resume it.")
        self._manifest = read_manifest(self.path, "run", FORMATS["run"], verify=False)
        self.format: int = self._manifest["format"]
        self.episodes = read_table(verified(self.path, self._manifest, EPISODES))
        self.settings: dict[str, Any] = self._manifest["settings"]
        if self.format == 1:
            self.episodes = from_format_1(self.episodes, self._later_brakes())
            self.settings = self.settings | {"drive_on": False}
        self.planner: str = self.settings["planner"]
        self.notices = list(map(printable, self._manifest["notices"]))
        self._starts = np.cumsum([0, *self._manifest["parts"]])
        self._parts: dict[int, tuple[list[Scenario], pl.DataFrame]] = {}  # the one that was read last

    @classmethod
    def open(cls, path: "str | Path | Run") -> "Run":
        return path if isinstance(path, Run) else cls(path)

    def __repr__(self) -> str:
        return f"<Run of {self.planner}: {len(self.episodes)} episodes in {self.path}>"

    def __str__(self) -> str:
        """What a sweep prints."""
        lines = [*self.notices, f"{self.planner}: {len(self.episodes)} episodes", "", summary.describe(self.episodes)]
        failed = self.episodes.filter(pl.col("status") != "ok").group_by("status", maintain_order=True)
        for (status,), rows in failed:
            lines += ["", f"{len(rows)} not driven ({status}). The first: {rows['error'][0]}"]
            lines += [f"  {self.replay_command(rows['episode_id'][0])}"]
        return printable("\n".join(lines))

    def summary(self) -> pl.DataFrame:
        """What the planner met, with 95 % intervals: a row per request, the recorded futures first."""
        return summary.summarise(self.episodes)

    @property
    def planner_inputs(self) -> list[Input] | None:
        """What the planner read. Format 1 kept no record."""
        stored = self._manifest.get("planner_inputs")
        return None if stored is None else [Input(*each) for each in stored]

    def row(self, episode_id: str) -> dict[str, Any]:
        return self.episodes.row(self._index(episode_id), named=True)

    def scenario(self, episode_id: str) -> Scenario:
        return self._stored(self._index(episode_id))[0]

    def outcome(self, episode_id: str) -> Outcome | None:
        """What happened. None if the episode could not be driven: see `traceback`."""
        return self._played(self._index(episode_id)).outcome

    def traceback(self, episode_id: str) -> str | None:
        return self._stored(self._index(episode_id))[1]["traceback"]

    def scenarios(self) -> list[Scenario]:
        """All of them, in the table's order. `played` does not hold them in memory at once."""
        return stored_scenarios(self._folder)

    def played(self) -> Iterator[Played]:
        return map(self._played, range(len(self.episodes)))

    def worst(self, n: int) -> list[str]:
        """Ids of driven episodes, the worst first: avoidable faults, leaving the road, other contact, then by PET."""
        flags = (pl.col("at_fault") & pl.col("avoidable"), pl.col("off_road"), pl.col("at_fault"))
        keys: list[Any] = [~flag.fill_null(False) for flag in (*flags, pl.col("collision") != "none")]
        keys += [pl.col("scripted_crash"), -pl.coalesce("impact_speed", "closing_speed"), "pet", "min_gap"]
        driven = self.episodes.filter(pl.col("status") == "ok")
        return driven.sort(keys, nulls_last=True, maintain_order=True)["episode_id"].head(n).to_list()

    def replay_command(self, episode_id: str) -> str:
        """The shell command that drives an episode again. It names the planner: replay loads none unasked."""
        return shlex.join(["corner", "replay", str(self.path), "--episode", episode_id, *self.planner_options])

    @property
    def planner_options(self) -> list[str]:
        """The words that name this run's planner on a command line; none if it existed only in its caller."""
        if not (planner := self.settings.get("planner_command")):
            return []
        arguments = (f"{name}={json.dumps(value)}" for name, value in self.settings["planner_args"].items())
        return ["--planner", planner, *(word for each in arguments for word in ("--planner-arg", each))]

    def _later_brakes(self) -> pl.Series:
        """Format 1 kept only the first hard brake, but the tracks hold them all."""
        names = (part_name("tracks", part) for part in range(len(self._manifest["parts"])))
        egos = (ego for name in names for ego in read_table(verified(self.path, self._manifest, name))["ego"])
        pairs = zip(egos, self.episodes["hard_brake"], strict=True)
        times = [later_brake_time(from_bytes(ego, EGO_COLUMNS)) if braked else None for ego, braked in pairs]
        return pl.Series(times, dtype=pl.Float64)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.episodes["episode_id"])}

    def _index(self, episode_id: str) -> int:
        if episode_id not in self._indices:
            example = self.episodes["episode_id"][-1]
            raise InputError(
                f"{self.path} has no episode {episode_id!r}. Its ids, such as {example}, are in {EPISODES}."
            )
        return self._indices[episode_id]

    def _stored(self, index: int) -> tuple[Scenario, dict[str, Any]]:
        part = int(np.searchsorted(self._starts, index, side="right")) - 1
        if part not in self._parts:
            files = [verified(self._folder, self._manifest, part_name(kind, part)) for kind in ("scenarios", "tracks")]
            self._parts = {part: (read_scenarios(files[0]), read_table(files[1]))}
        (scenarios, tracks), place = self._parts[part], index - int(self._starts[part])
        return scenarios[place], tracks.row(place, named=True)

    def _played(self, index: int) -> Played:
        row, (scenario, track) = self.episodes.row(index, named=True), self._stored(index)
        if track["ego"] is None:
            return Played(row, scenario, None)
        ego = from_bytes(track["ego"], EGO_COLUMNS)
        others = None if track["others"] is None else from_bytes(track["others"], len(ego), 2)
        return Played(row, scenario, Outcome(row, ego, others))
