"""A finished run: a folder with the episode table, the scenarios, the driven tracks and the settings."""

import json
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from corner_metadrive.equipment import EQUIPMENT, Sensors, Vehicle, describe
from corner_metadrive.errors import InputError, printable
from corner_metadrive.planning.loading import BUILT_IN
from corner_metadrive.runs import situations, summary
from corner_metadrive.runs.events import AT_FAULT, AVOIDABLE_AT_FAULT, BROKEN, COLLIDED, INEXCUSABLE, OFF_ROAD
from corner_metadrive.runs.findings import patterns_in, what_happened
from corner_metadrive.runs.inputs import Input
from corner_metadrive.runs.patterns import Pattern
from corner_metadrive.runs.rows import SCHEMA, episode_table
from corner_metadrive.runs.tracks import EGO_COLUMNS, outcome_of
from corner_metadrive.scenario_store import ScenarioFolder, from_bytes, read_scenarios, read_table, scenario_of
from corner_metadrive.scene import DESIGNED, Floats, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.metrics import later_brake_time
from corner_metadrive.sim.outcome import Outcome, derived_columns, request_columns
from corner_metadrive.sim.resizing import resized

MANIFEST = "run.json"  # written last: a folder without it is no run
JOURNAL = "unfinished.sqlite"
EPISODES = "episodes.parquet"


def part_name(kind: str, part: int) -> str:
    """Scenarios and tracks are stored in parts, in the order of the episode table."""
    return f"{kind}/{part:07d}.parquet"


class Played(NamedTuple):
    row: dict[str, Any]
    scenario: Scenario
    outcome: Outcome | None  # None if the episode could not be driven


class Run(ScenarioFolder):
    """`episodes` is the episode table. Scenarios and tracks are read, and checked, when they are asked for."""

    def __init__(self, path: str | Path) -> None:
        if (Path(path).expanduser() / JOURNAL).exists() and not (Path(path).expanduser() / MANIFEST).exists():
            raise InputError(f"{path} is an unfinished run. Repeat its command, with it as -o, to resume it.")
        super().__init__(path, "run")
        self.format: int = self.manifest["format"]
        self.episodes = read_table(self.file(EPISODES))
        self.settings: dict[str, Any] = self.manifest["settings"]
        self.ego, self.sensors = Vehicle.of(self.settings.get("ego")), Sensors.of(self.settings.get("sensors"))
        if self.format == 1:
            self._migrate_format_1()
        if SCHEMA.keys() - self.episodes.columns:
            self._migrate_later_columns()
        self.planner: str = self.settings["planner"]
        self._starts = np.cumsum([0, *self.manifest["parts"]])
        self._parts: dict[int, list[pl.DataFrame]] = {}  # the one that was read last

    @classmethod
    def open(cls, path: "str | Path | Run") -> "Run":
        return path if isinstance(path, Run) else cls(path)

    def __repr__(self) -> str:
        return f"<Run of {self.planner}: {len(self.episodes)} episodes in {self.path}>"

    def __str__(self) -> str:
        """What a sweep prints."""
        lines = [self.finding, *(pattern.text for pattern in self.patterns), ""]
        lines += [*self.notices, f"{self.planner}: {len(self.episodes)} episodes", self.equipment]
        lines += ["", summary.describe(self.episodes)]
        failed = self.episodes.filter(BROKEN).group_by("status", maintain_order=True)
        for (status,), rows in failed:
            lines += ["", f"{len(rows)} not driven ({status}). The first: {rows['error'][0]}"]
            lines += [f"  {self.replay_command(rows['episode_id'][0])}"]
        return printable("\n".join(lines))

    @property
    def finding(self) -> str:
        return what_happened(self.episodes, self.planner, self.settings["traffic"])

    @cached_property
    def patterns(self) -> list[Pattern]:
        """What its failures have in common, and then its other collisions. Empty if nothing stands out."""
        return patterns_in(self.episodes)

    def coverage(self) -> pl.DataFrame:
        """How many episodes it has of each situation, in each band of speed, gap and so on."""
        return situations.coverage(self.episodes)

    @property
    def equipment(self) -> str:
        return describe(self.ego, self.sensors)

    def title(self, beside: "Run | None" = None) -> str:
        """The planner with its arguments, and where its vehicle and sensors differ from another run's."""
        shown, other = dict(self.settings["planner_args"]), beside or self
        for ours, theirs in ((self.ego, other.ego), (self.sensors, other.sensors)):
            shown |= {
                f"{ours.KEY}.{name}": value for name, value in vars(ours).items() if value != getattr(theirs, name)
            }
        arguments = ", ".join(f"{name}={value}" for name, value in shown.items())
        return f"{self.planner} ({arguments})" if arguments else self.planner

    def summary(self) -> pl.DataFrame:
        """What the planner met, with 95 % intervals: a row per request, the recorded futures first."""
        return summary.summarise(self.episodes)

    @property
    def planner_inputs(self) -> list[Input] | None:
        """What the planner read. Format 1 kept no record."""
        stored = self.manifest.get("planner_inputs")
        return None if stored is None else [Input(*each) for each in stored]

    def row(self, episode_id: str) -> dict[str, Any]:
        return self.episodes.row(self._index(episode_id), named=True)

    def scenario(self, episode_id: str) -> Scenario:
        """With the ego at the size at which it was driven."""
        return self._stored(self._index(episode_id))[0]

    def outcome(self, episode_id: str) -> Outcome | None:
        """What happened. None if the episode could not be driven: see `traceback`."""
        return self.played_at(self._index(episode_id)).outcome

    def traceback(self, episode_id: str) -> str | None:
        return self._stored(self._index(episode_id))[1]["traceback"]

    def played(self) -> Iterator[Played]:
        """Unlike `scenarios`, it does not hold them in memory at once."""
        return map(self.played_at, range(len(self.episodes)))

    def played_at(self, index: int) -> Played:
        """The episode in that row of the table."""
        row, (scenario, track) = self.episodes.row(index, named=True), self._stored(index)
        return Played(row, scenario, outcome_of(row, track))

    def worst(self, n: int) -> list[str]:
        """Ids of driven episodes, the worst first.

        Faults that the careful driver avoids, other avoidable ones, leaving the road, other contact, then by PET.
        """
        keys: list[Any] = [~event for event in (INEXCUSABLE, AVOIDABLE_AT_FAULT, OFF_ROAD, AT_FAULT, COLLIDED)]
        keys += [pl.col("scripted_crash"), -pl.col("severity"), "pet", "min_gap"]
        driven = self.episodes.filter(~BROKEN)
        return driven.sort(keys, nulls_last=True, maintain_order=True)["episode_id"].head(n).to_list()

    def replay_command(self, episode_id: str, *, anywhere: bool = False) -> str:
        """The shell command that drives an episode again. It names the planner: replay loads none unasked.

        anywhere: it works from any folder of this machine, and not only from that in which the run was made.
        """
        words = ["corner", "replay", str(self._resolved if anywhere else self.path), "--episode", episode_id]
        folder = self.manifest.get("working_folder")
        needs_folder = self.planner_options and self.settings["planner_command"] not in BUILT_IN
        within = ["--in", folder] if anywhere and needs_folder and folder and Path(folder).is_dir() else []
        return shlex.join([*words, *self.planner_options, *within])

    @property
    def planner_options(self) -> list[str]:
        """The words that name this run's planner on a command line; none if it existed only in its caller."""
        if not (planner := self.settings.get("planner_command")):
            return []
        arguments = (f"{name}={json.dumps(value)}" for name, value in self.settings["planner_args"].items())
        return ["--planner", planner, *(word for each in arguments for word in ("--planner-arg", each))]

    def _migrate_later_columns(self) -> None:
        """What earlier tables lack follows from their scenarios. Their egos were as recorded, and saw everything."""
        scenarios = (each for file in self.scenario_files() for each in read_scenarios(file))
        rules, rows = {name: self.settings[name] for name in ("traffic", "drive_on")}, []
        hits = self.episodes.select(pl.when(COLLIDED).then("witness")).to_series()
        for scenario, hit, row, ego in zip(scenarios, hits, self.episodes.to_dicts(), self._egos(), strict=True):
            careful = dict.fromkeys(("careful_driver_avoids", "careful_driver_got_past"))
            if hit or scenario.kind == DESIGNED:
                careful = Episodes([scenario], **rules).as_the_careful_driver({0: hit})[0]
            derived = {} if ego is None else derived_columns(scenario, row, ego)
            rows.append(request_columns(scenario) | careful | derived)
        known = self.episodes.drop("history")  # it was -1 for every history from outside a library
        added = episode_table(rows).select(name for name in SCHEMA if name not in known.columns)
        self.episodes = known.hstack(added).select(*SCHEMA)
        equipment: dict[str, Any] = {name: {} for name in EQUIPMENT}
        self.settings = equipment | self.settings
        if "suite" in self.settings:
            self.settings["suite"]["recipe"] = equipment | self.settings["suite"]["recipe"]

    def _migrate_format_1(self) -> None:
        """It kept only the first hard brake, but the tracks hold them all. Its impact speeds are unknown."""
        pairs = zip(self._egos(), self.episodes["hard_brake"], strict=True)
        later = [later_brake_time(ego) if braked and ego is not None else None for ego, braked in pairs]
        self.episodes = self.episodes.with_columns(
            contact_time=pl.when(COLLIDED).then("duration"),
            impact_speed=pl.lit(None, pl.Float64),
            later_brake_time=pl.Series(later, dtype=pl.Float64),
        )
        self.settings = self.settings | {"drive_on": False}

    def _egos(self) -> Iterator[Floats | None]:
        for part in range(len(self.manifest["parts"])):
            for ego in read_table(self.file(part_name("tracks", part)))["ego"]:
                yield None if ego is None else from_bytes(ego, EGO_COLUMNS)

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
            self._parts = {part: [read_table(self.file(part_name(kind, part))) for kind in ("scenarios", "tracks")]}
        (scenarios, tracks), place = self._parts[part], index - int(self._starts[part])
        return resized(scenario_of(scenarios.row(place, named=True)), self.ego), tracks.row(place, named=True)
