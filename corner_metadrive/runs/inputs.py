"""What a planner's results depend on beside its arguments. They are reused only while all of it is the same."""

import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from corner_metadrive.planning.origins import origin_of
from corner_metadrive.storage import checksum

FILE, PATH, FOLDER, VARIABLE = "file", "path", "folder", "environment variable"
PLACE, WRITTEN, UNSEEN = "working folder or import path", "written", "unseen"


class Input(NamedTuple):
    kind: str
    name: str  # for UNSEEN, what the planner does
    digest: str = ""


def _place(_: str) -> object:
    """Where relative paths and imports lead."""
    folders = (os.path.realpath(entry) for entry in (".", *sys.path))
    return [folder for folder in dict.fromkeys(folders) if origin_of(folder) == "own"]


_CONTENT: dict[str, Callable[[str], object]] = {
    VARIABLE: lambda name: os.environ.get(name),
    FOLDER: lambda name: sorted(os.listdir(name)),  # noqa: PTH208
    PATH: lambda name: (Path(name).exists(), os.path.realpath(name)),
    PLACE: _place,
}


def read_now(kind: str, name: str) -> Input:
    """Something that a planner may read, as it is at present."""
    try:
        if kind == FILE:
            return Input(kind, name, checksum(Path(name))[:16] if Path(name).is_file() else "absent")
        content = _CONTENT[kind](name)
    except OSError:
        return Input(kind, name, "unreadable")
    return Input(kind, name, short_hash(content))


def short_hash(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:8]  # too short to give a secret away


def doubts(inputs: Iterable[Input]) -> list[str]:
    """Why a planner that had these inputs is not known to be the same today."""
    inputs, changed, unseen = list(inputs), [], []
    written = {each.name for each in inputs if each.kind == WRITTEN}
    for each in inputs:
        if each.kind == PATH and each.name in written:  # a log that it made, once it had found none
            continue
        if each.kind == UNSEEN:
            unseen.append(f"it {each.name}, so what it reads cannot be checked")
        elif each.kind != WRITTEN and read_now(each.kind, each.name) != each:
            changed.append(" ".join(filter(None, ("the", each.kind, each.name, "has changed"))))
    return list(dict.fromkeys(changed)) or unseen[:1]


def changed_meanwhile(inputs: Iterable[Input]) -> list[str]:
    """The files that were read in more than one version, though the planner did not write them."""
    versions: dict[tuple[str, str], set[str]] = defaultdict(set)
    for kind, name, digest in inputs:
        versions[kind, name].add(digest)
    read_twice = (name for (kind, name), digests in versions.items() if kind == FILE and len(digests) > 1)
    return [name for name in read_twice if (WRITTEN, name) not in versions]
