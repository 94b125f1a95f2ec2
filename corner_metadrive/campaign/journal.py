"""A run in the making. Each finished episode is committed to SQLite at once, so a sweep can resume after anything."""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from corner_metadrive.campaign.rows import Result, episode_table, with_unique_ids
from corner_metadrive.campaign.run import EPISODES, JOURNAL, MANIFEST, TRACKS_SCHEMA, Run, part_name
from corner_metadrive.errors import InputError
from corner_metadrive.library.scenario_store import (
    FORMATS,
    read_scenarios,
    scenario_bytes,
    to_bytes,
    write_scenarios,
    write_table,
)
from corner_metadrive.storage import require_vacant, write_manifest

# What a run and its commands write. Overwriting removes these, the manifest first, and leaves the user's own files.
OWN_FILES = (MANIFEST, EPISODES, "report.html", "estimate.parquet", "verdict.json", "summary.md")
OWN_FOLDERS = ("scenarios", "tracks", "videos")

_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;  -- keeps a second sweep out, and lets the log work on network drives
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS settings (json TEXT);
    CREATE TABLE IF NOT EXISTS notices (text TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS episodes (
        part INTEGER, place INTEGER, json TEXT, ego BLOB, others BLOB, traceback TEXT, aimed BLOB,
        PRIMARY KEY (part, place)
    );
"""


def finished_run(folder: Path, settings: dict[str, Any], overwrite: bool) -> Run | None:
    """The run, if the folder holds this very one already. Refuses a folder that holds anything else but its start."""
    if not any((folder / name).exists() for name in (MANIFEST, JOURNAL)):
        require_vacant(folder)
    if overwrite or not (folder / MANIFEST).exists():
        return None
    run = Run.open(folder)
    _require_same(folder, run.settings, settings)
    return run


def _require_same(folder: Path, stored: dict[str, Any], settings: dict[str, Any]) -> None:
    changes = [
        f"{name} was {stored.get(name)}, and is now {settings.get(name)}"
        for name in stored | settings
        if json.dumps(stored.get(name), sort_keys=True) != json.dumps(settings.get(name), sort_keys=True)
    ]
    if changes:
        raise InputError(
            f"{folder} holds another run: {'; '.join(changes[:4])}. Choose another folder, or give --overwrite."
        )


@contextmanager
def open_journal(folder: Path, settings: dict[str, Any], overwrite: bool) -> Iterator["Journal"]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / JOURNAL, timeout=0)) as database:
            database.executescript(_SETUP)
            yield Journal(folder, database, settings, overwrite)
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

    def __init__(self, folder: Path, database: sqlite3.Connection, settings: dict[str, Any], overwrite: bool) -> None:
        self.folder, self._database, self._settings = folder, database, settings
        stored = database.execute("SELECT json FROM settings").fetchone()
        # A start that drove nothing, after a mistyped request for one, is no obstacle to the corrected command.
        driven = database.execute("SELECT 1 FROM episodes").fetchone()
        if stored and not overwrite and (driven or json.loads(stored[0]) == settings):
            _require_same(folder, json.loads(stored[0]), settings)
            return
        if not overwrite and (folder / MANIFEST).exists():
            raise InputError(f"Another sweep has just written {folder}. Choose another folder, or give --overwrite.")
        # In this order, a kill at any point leaves a journal that is either the old run's or starts afresh.
        database.executescript("BEGIN; DELETE FROM settings; DELETE FROM notices; DELETE FROM episodes; COMMIT;")
        for name in OWN_FILES:
            (folder / name).unlink(missing_ok=True)
        for name in OWN_FOLDERS:
            if (folder / name).exists():
                shutil.rmtree(folder / name)
        with database:
            database.execute("INSERT INTO settings VALUES (?)", [json.dumps(settings)])

    def scenario_file(self, part: int) -> Path:
        return self.folder / part_name("scenarios", part)

    def finished(self) -> dict[int, set[int]]:
        """The places of the finished episodes, by part."""
        places: dict[int, set[int]] = {}
        for part, place in self._database.execute("SELECT part, place FROM episodes"):
            places.setdefault(part, set()).add(place)
        return places

    def add(self, part: int, results: Iterable[tuple[int, Result]]) -> None:
        with self._database:
            for place, result in results:
                tracks = (None if track is None else to_bytes(track) for track in (result.ego, result.others))
                aimed = result.aimed and scenario_bytes([result.aimed])
                values = (part, place, json.dumps(result.row), *tracks, result.traceback, aimed)
                self._database.execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def add_notice(self, text: str) -> None:
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO notices VALUES (?)", [text])

    def finish(self, parts: int, notices: Sequence[str]) -> None:
        """Write the run's files, a part at a time. Doing so twice does no harm."""
        for leftover in list(self.folder.rglob(".partial-*")):
            leftover.unlink()
        tables = [self._finish_part(part) for part in range(parts)]
        write_table(self.folder / EPISODES, with_unique_ids(pl.concat(tables, rechunk=True)))
        noted = [text for (text,) in self._database.execute("SELECT text FROM notices ORDER BY text")]
        content = {"settings": self._settings, "notices": [*notices, *noted], "parts": [len(rows) for rows in tables]}
        files = [part_name(kind, part) for kind in ("scenarios", "tracks") for part in range(parts)]
        write_manifest(self.folder, "run", FORMATS["run"], content, [EPISODES, *files])

    def _finish_part(self, part: int) -> pl.DataFrame:
        query = "SELECT json, aimed, ego, others, traceback FROM episodes WHERE part = ? ORDER BY place"
        rows, aimed, *tracks = zip(*self._database.execute(query, [part]), strict=True)
        write_table(self.folder / part_name("tracks", part), pl.DataFrame(tracks, TRACKS_SCHEMA, orient="col"))
        if any(aimed):
            pairs = zip(read_scenarios(self.scenario_file(part)), aimed, strict=True)
            write_scenarios(self.scenario_file(part), [read_scenarios(new)[0] if new else old for old, new in pairs])
        return episode_table([json.loads(row) for row in rows])
