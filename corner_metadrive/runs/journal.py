"""A run in the making. Each finished episode is committed to SQLite at once, so a sweep can resume after anything."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from corner_metadrive.errors import InputError, printable
from corner_metadrive.notices import to_manifest
from corner_metadrive.options import RunOptions
from corner_metadrive.runs import folder as run_folder
from corner_metadrive.runs.inputs import Input, changed_meanwhile
from corner_metadrive.runs.results import Result
from corner_metadrive.runs.rows import episode_table, with_unique_ids
from corner_metadrive.runs.run import EPISODES, JOURNAL, MANIFEST, part_name
from corner_metadrive.runs.tracks import TRACKS_SCHEMA, stored_track
from corner_metadrive.scenario_store import read_scenarios, scenario_bytes, write_scenarios, write_table
from corner_metadrive.storage import write_manifest

_TRACKS = ", ".join(TRACKS_SCHEMA)
_EPISODES = f"CREATE TABLE IF NOT EXISTS episodes (part, place, json, aimed, {_TRACKS}, PRIMARY KEY (part, place));"
_SETUP = f"""
    PRAGMA locking_mode = EXCLUSIVE;  -- keeps a second sweep out, and lets the log work on network drives
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS settings (json TEXT);
    CREATE TABLE IF NOT EXISTS notices (text TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS inputs (kind TEXT, name BLOB, digest TEXT, PRIMARY KEY (kind, name, digest));
    {_EPISODES}
"""


@contextmanager
def open_journal(folder: Path, settings: dict[str, Any], options: RunOptions) -> Iterator["Journal"]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / JOURNAL, timeout=0)) as database:
            database.executescript(_SETUP)
            yield Journal(folder, database, settings, options)
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise InputError(f"Another sweep is writing to {folder}. Wait for it, or choose another folder.") from None
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise InputError(f"{folder / JOURNAL} is damaged ({error}). Delete {folder}, and start again.") from None
        raise OSError(f"{error}: {folder / JOURNAL}") from error
    if (folder / MANIFEST).exists():
        (folder / JOURNAL).unlink()


class Journal:
    """An episode is known by the part that holds its scenario, and its place in that part."""

    def __init__(self, folder: Path, database: sqlite3.Connection, settings: dict, options: RunOptions) -> None:
        self.folder, self._database, self._settings, self._resume = folder, database, settings, options.resume
        overwrite, stored = options.overwrite, database.execute("SELECT json FROM settings").fetchone()
        (driven,) = database.execute("SELECT count(*) FROM episodes").fetchone()
        if stored and driven and not overwrite:
            run_folder.require_same_run(folder, json.loads(stored[0]), settings)
            self._vouch(run_folder.planner_doubts(json.loads(stored[0]), settings, self._inputs()))
            return
        if not overwrite and (folder / MANIFEST).exists():
            raise InputError(f"Another sweep has just written {folder}. Choose another folder, or give --overwrite.")
        # In this order, a kill at any point leaves a journal that is either the old run's or starts afresh.
        afresh = f"DROP TABLE episodes; {_EPISODES}"  # another release's may have other columns
        database.executescript(f"BEGIN; DELETE FROM notices; DELETE FROM inputs; {afresh} COMMIT;")
        # A start that drove nothing is no obstacle to a corrected command. The same command keeps its scenarios.
        if overwrite or not stored or json.loads(stored[0]) != settings:
            with database:
                database.execute("DELETE FROM settings")
            run_folder.clear(folder)
            with database:
                database.execute("INSERT INTO settings VALUES (?)", [json.dumps(settings)])

    def _vouch(self, doubts: str) -> None:
        """Finished episodes of a planner that is in doubt are kept only at the user's word, and the run says so."""
        if doubts and not self._resume:
            raise run_folder.refuse_reuse(self.folder, sum(map(len, self.finished().values())), doubts)
        if doubts:
            self.add_notice(f"Episodes were kept by --resume, though their planner may not be the same: {doubts}.")

    def _inputs(self) -> list[Input]:
        rows = self._database.execute("SELECT kind, name, digest FROM inputs ORDER BY kind, name, digest")
        return [Input(kind, os.fsdecode(name), digest) for kind, name, digest in rows]

    def add_inputs(self, inputs: Iterable[Input]) -> None:
        rows = [(kind, os.fsencode(name), digest) for kind, name, digest in inputs]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)", rows)

    def scenario_file(self, part: int) -> Path:
        return self.folder / part_name("scenarios", part)

    def finished(self) -> dict[int, set[int]]:
        """The places of the finished episodes, by part."""
        places: dict[int, set[int]] = {}
        for part, place in self._database.execute("SELECT part, place FROM episodes"):
            places.setdefault(part, set()).add(place)
        return places

    def table(self, parts: int) -> pl.DataFrame:
        """The rows of the first so many parts."""
        rows = self._database.execute("SELECT json FROM episodes WHERE part < ? ORDER BY part, place", [parts])
        return episode_table([json.loads(row) for (row,) in rows])

    def add(self, part: int, results: Iterable[tuple[int, Result]]) -> None:
        with self._database:
            for place, result in results:
                track = stored_track(result.driven, result.traceback)
                aimed = result.aimed and scenario_bytes([result.aimed])
                values = (part, place, json.dumps(result.row), aimed, *track.values())
                self._database.execute(f"INSERT INTO episodes VALUES ({', '.join('?' * len(values))})", values)

    def add_notice(self, text: str) -> None:
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO notices VALUES (?)", [printable(text)])

    def finish(self, parts: int, notices: Sequence[str], working_folder: Path) -> None:
        """Write the run's files, a part at a time. Doing so twice does no harm."""
        inputs = self._inputs()
        self._vouch("; ".join(f"the file {name} has changed" for name in changed_meanwhile(inputs)[:4]))
        for leftover in list(self.folder.rglob(".partial-*.parquet")):
            leftover.unlink()
        tables = [self._finish_part(part) for part in range(parts)]
        write_table(self.folder / EPISODES, with_unique_ids(pl.concat(tables, rechunk=True)))
        noted = [text for (text,) in self._database.execute("SELECT text FROM notices ORDER BY text")]
        content = {"settings": self._settings, "parts": [len(rows) for rows in tables], "planner_inputs": inputs}
        content["working_folder"] = str(working_folder)
        files = [part_name(kind, part) for kind in ("scenarios", "tracks") for part in range(parts)]
        write_manifest(self.folder, "run", content | to_manifest([*notices, *noted]), [EPISODES, *files])

    def _finish_part(self, part: int) -> pl.DataFrame:
        query = f"SELECT json, aimed, {_TRACKS} FROM episodes WHERE part = ? ORDER BY place"
        rows, aimed, *tracks = zip(*self._database.execute(query, [part]), strict=True)
        write_table(self.folder / part_name("tracks", part), pl.DataFrame(tracks, TRACKS_SCHEMA, orient="col"))
        if any(aimed):
            pairs = zip(read_scenarios(self.scenario_file(part)), aimed, strict=True)
            write_scenarios(self.scenario_file(part), [read_scenarios(new)[0] if new else old for old, new in pairs])
        return episode_table([json.loads(row) for row in rows])
