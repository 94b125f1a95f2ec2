"""The scenarios that suites gave before, so that a second test need not generate them."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.notices import to_manifest
from corner_metadrive.planning.origins import OUR_FOLDER
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import ScenarioFolder, StoredPart
from corner_metadrive.storage import atomic, cache_folder, write_manifest
from corner_metadrive.workers.runner import Content

MOST_BYTES = 10**9  # of all that are kept; those used longest ago make room
COMPUTING = ("daqp", "numba", "numpy", "scipy")  # the packages whose version can change a scenario


class CachedScenarios:
    """One entry. `made_of` is all that decides its scenarios, beside our code."""

    def __init__(self, made_of: dict[str, Any], ego: Vehicle) -> None:
        key = hashlib.sha256(json.dumps([made_of, _AS_LOADED], sort_keys=True).encode()).hexdigest()[:20]
        self._folder, self._ego = cache_folder() / "suites" / key, ego

    def content(self, make: Callable[[], Content]) -> Content:
        """What was kept, or else what `make` gives."""
        try:
            if self._folder.exists():
                return self._read()
        except (InputError, OSError):  # damaged, or out of reach
            shutil.rmtree(self._folder, ignore_errors=True)
        return make()

    def keep(self, content: Content, run: Run) -> None:
        """`run` must have made all its scenarios just now. A cache that cannot be written costs only time."""
        with suppress(OSError):
            if self._folder.exists() or sum(file.stat().st_size for file in run.path.glob("scenarios/*")) > MOST_BYTES:
                return
            if _code() != _AS_LOADED:  # the workers may have had other code than this process
                return
            with atomic(self._folder) as folder:
                shutil.copytree(run.path / "scenarios", folder / "scenarios")
                about = to_manifest(list(content.notices)) | {"settings": content.settings, "parts": content.sizes}
                write_manifest(folder, "suite", about, [f"scenarios/{file.name}" for file in run.scenario_files()])
            _make_room(self._folder.parent)

    def _read(self) -> Content:
        stored = ScenarioFolder(self._folder, "suite")
        files = zip(stored.scenario_files(), stored.manifest["parts"], strict=True)
        with suppress(OSError):
            os.utime(self._folder)
        return Content(stored.notices, stored.manifest["settings"], [StoredPart(*each, self._ego) for each in files])


def _code() -> list[str]:
    """By its content: a version number stays the same while the code is worked on."""
    sources = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in sorted(OUR_FOLDER.rglob("*.py")))
    return [hashlib.sha256(sources).hexdigest(), *map(version, COMPUTING)]


_AS_LOADED = _code()


def _make_room(entries: Path) -> None:
    held = 0
    for entry in sorted(entries.iterdir(), key=lambda each: -each.stat().st_mtime):
        if (held := held + sum(file.stat().st_size for file in entry.rglob("*.parquet"))) > MOST_BYTES:
            shutil.rmtree(entry, ignore_errors=True)
