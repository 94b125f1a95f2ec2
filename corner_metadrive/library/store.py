"""Where libraries live: the bundled one, the files of a library, and the cache of fitted recordings."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from corner_metadrive.library.recipes import DEFAULT, MODEL_VERSION
from corner_metadrive.storage import FORMATS, cache_folder, checksum

WEIGHTS, MOMENTS, TALLY = "weights.safetensors", "moments.parquet", "tally.parquet"
BUNDLED = Path(__file__).parent / "bundled"


def is_library(path: str | Path) -> bool:
    """A library that has lost its manifest still counts, so that it is called damaged and not taken for recordings."""
    return any((Path(path).expanduser() / name).is_file() for name in ("library.json", WEIGHTS))


def recordings_key(recordings: Path, *recipe: object) -> str:
    """A hash of the recordings' content, and of how they are to be fitted."""
    from corner_metadrive.recordings.formats import recording_files  # a library that is there needs no reader

    files = [(path.name, checksum(path)) for path in recording_files(recordings)]
    return hashlib.sha256(json.dumps([files, *recipe]).encode()).hexdigest()[:20]


def cached(recordings: Path, models: str, make: Callable[[Path], object]) -> Path:
    """The folder of the library for these recordings' content. One process calls `make`; any others wait for it."""
    from filelock import FileLock

    from corner_metadrive.recordings.formats import find_recordings

    skipped = find_recordings(recordings).skipped  # a library names them
    key = recordings_key(recordings, models, repr(DEFAULT), MODEL_VERSION, FORMATS["library"], skipped)
    folder = cache_folder() / key
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                make(folder)
    return folder
