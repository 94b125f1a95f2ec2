"""The libraries and suites that envs draw from, loaded once in a process and safe to use after a fork.

Gymnasium's async vector env forks, and a forked process hangs when it calls on the threads of polars. But it
makes one env in the parent first. So an env loads its tables when it is made, and the children find them here.
"""

import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from corner_metadrive.errors import InputError
from corner_metadrive.library.library import Library
from corner_metadrive.notices import Notice
from corner_metadrive.scenario_store import ScenarioFolder
from corner_metadrive.scene import History, Scenario

Loaded = TypeVar("Loaded")
KEPT = 8  # sources

_loaded: dict[Hashable, Any] = {}
_importer = os.getpid()


def load_histories(
    data: str | Path | Library | None, split: str, risk: str, encounter: str | None
) -> tuple[Library, list[History]]:
    """A library, and those histories of one of its pools that can give such requests by `p`."""
    library = Library.open(data)

    def load() -> tuple[Library, list[History]]:
        for name in ("dev", "test"):  # a reset may pin a history of either
            if library.manifest["clips"][name]:
                library.pool(name)[0]
        if library.exposure:  # a later request may be by demand
            library.moments_of(split)
        return library, library.sample(None, split, risk=risk, encounter=encounter, exactly=False)

    return _once((library.path, library.id, library.device, split, risk, encounter), load)


def load_frozen(folder: str | Path) -> tuple[list[Scenario], list[Notice]]:
    """The scenarios and notices of a frozen suite or a run."""
    stored = ScenarioFolder(folder)
    return _once(tuple(stored.manifest["files"].items()), stored.scenarios), stored.notices


def _once(key: Hashable, load: Callable[[], Loaded]) -> Loaded:
    if key not in _loaded:
        if os.getpid() != _importer and _loaded:
            raise InputError(
                "A forked process cannot load data that its parent has not. Give every env the same data, or start "
                "the processes with the 'spawn' context: gym.make_vec(..., vector_kwargs={'context': 'spawn'})."
            )
        if len(_loaded) == KEPT:
            del _loaded[next(iter(_loaded))]
        _loaded[key] = load()
    return _loaded[key]
