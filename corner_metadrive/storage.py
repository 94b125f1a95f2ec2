"""Folders that are whole or absent, with a manifest that gives their format version, time step and checksums."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from corner_metadrive.errors import InputError
from corner_metadrive.scene import DT

FORMATS = {"library": 2, "suite": 2, "run": 2}  # the version that this release writes of each kind of folder
FORMAT_1_STEP = 0.04  # s between the frames of folders that do not record it


def cache_folder() -> Path:
    """For what can be made again: fitted recordings, machine code, and suites' scenarios."""
    return Path(os.environ.get("CORNER_CACHE") or user_cache_path("corner-metadrive")).expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or a folder at. It becomes `path` only if the block succeeds.

    An existing file or empty folder is replaced; a folder that holds anything is not.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def require_vacant(folder: Path) -> None:
    """Refuse an output folder that holds something, before any long work is done for it."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Choose another name, or delete it.")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, kind: str, content: dict[str, Any], files: Iterable[str]) -> None:
    """Write `<kind>.json`, last of all, for the given files (relative to the folder)."""
    manifest = {"format": FORMATS[kind], "time_step": DT, **content}
    manifest["files"] = {name: checksum(folder / name) for name in sorted(files)}
    manifest = json.loads(json.dumps(manifest))  # as it will be read: keys become text
    text = json.dumps(manifest | {"checksum": _digest(manifest)}, indent=1) + "\n"
    write_whole(folder / f"{kind}.json", text.encode())


def _digest(manifest: dict[str, Any]) -> str:
    content = {name: value for name, value in manifest.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def read_manifest(folder: Path, kind: str, verify: bool = True) -> dict[str, Any]:
    """Read `<kind>.json`. With `verify` off, the caller checks each file with `verified` when it needs it."""
    path = folder / f"{kind}.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a {kind}: it has no {path.name}.")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMATS[kind]
        if not newer and manifest["checksum"] != _digest(manifest):
            raise ValueError("it is not as it was written")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore the {kind} from a copy, or make it again.") from None
    if newer:
        raise InputError(
            f"{folder} has {kind} format {manifest['format']}, and this release reads up to {FORMATS[kind]}. "
            "Upgrade corner-metadrive."
        )
    if (step := manifest.get("time_step", FORMAT_1_STEP)) != DT:
        raise InputError(f"{folder} has frames {step} s apart, and this release steps by {DT} s. Make it again.")
    for name in manifest["files"] if verify else ():
        verified(folder, manifest, name)
    return manifest


def verified(folder: Path, manifest: dict[str, Any], name: str) -> Path:
    """The path of a stored file, once its content is known to be what the manifest says."""
    path = folder / name
    if not path.is_file() or checksum(path) != manifest["files"].get(name):
        raise InputError(f"{path} is missing, truncated or changed. Restore {folder} from a copy, or make it again.")
    return path
