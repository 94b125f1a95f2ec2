"""Which code is the user's own, and which came with Python or with an installed package."""

import sys
import sysconfig
from functools import cache, lru_cache
from importlib.metadata import Distribution
from pathlib import Path
from types import ModuleType

OUR_FOLDER = Path(__file__).parents[1]
PYTHON_FOLDER = Path(sysconfig.get_path("stdlib"))
PYTHON_ARCHIVE = PYTHON_FOLDER.with_name("python{}{}.zip".format(*sys.version_info))  # every import looks for it
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
# Packages that read files only through Python's `open`, where a worker sees it.
OBSERVABLE = {"corner_metadrive", "gymnasium", "numba", "numpy", "scipy", "yaml"}


@lru_cache(maxsize=4096)
def origin_of(file: str) -> str:
    """ "python", "package" or "own"."""
    path = Path(file)
    if path.is_relative_to(OUR_FOLDER):
        return "package"
    for folder in (path, *path.parents):
        if folder.name in PACKAGE_FOLDERS:
            return "own" if set(path.relative_to(folder).parts[:1]) & _built_here(folder) else "package"
    standard = file.startswith("<frozen") or path.is_relative_to(PYTHON_FOLDER) or path == PYTHON_ARCHIVE
    return "python" if standard else "own"


@cache
def _built_here(folder: Path) -> set[str]:
    """The top-level names that `pip install .` put in a folder of packages, which are the user's own (PEP 610)."""
    names = set()
    for origin in folder.glob("*.dist-info/direct_url.json"):
        if b'"dir_info"' in origin.read_bytes():
            names |= {file.parts[0] for file in Distribution.at(origin.parent).files or ()}
    return names


def file_of(module: ModuleType | None) -> str | None:
    """Asks the module's namespace directly, since a lazy module would import on any other access."""
    return object.__getattribute__(module, "__dict__").get("__file__") if isinstance(module, ModuleType) else None


def is_own(module: ModuleType | None) -> bool:
    return (file := file_of(module)) is not None and origin_of(file) == "own"


def reads_unseen(package: str) -> bool:
    """Whether a package that has been imported is an installed one that may read files in native code."""
    file = file_of(sys.modules.get(package))
    return file is not None and origin_of(file) == "package" and package not in OBSERVABLE
