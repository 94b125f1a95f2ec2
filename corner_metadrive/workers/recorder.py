"""Notes the files, paths, folders and environment variables that a worker's planner looks at.

Whatever it cannot see into, such as a child process or native code, it notes as `unseen`.
"""

import builtins
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from corner_metadrive.planning.origins import file_of, is_own, origin_of, reads_unseen
from corner_metadrive.runs.inputs import FILE, FOLDER, PATH, UNSEEN, VARIABLE, WRITTEN, Input, read_now, short_hash
from corner_metadrive.workers.job import ONE_THREAD

UNSEEN_EVENTS = {
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), "starts a process"),
    "socket.connect": "uses the network",
    "sqlite3.connect": "opens a database",
    "ctypes.dlopen": "loads a native library",
}
PATH_EVENTS = ("open", "os.rename", "os.listdir", "os.scandir", "look")  # the last is ours: see `_watched`
STARTS_PROCESSES = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")  # with no audit event
NOT_INPUT = ("/proc/", "/sys/", "/dev/null", "/dev/random", "/dev/urandom")
CACHES = (".pyc", ".nbi", ".nbc")  # Python's and numba's


class Recorder:
    """Watches this process for the rest of its life: an audit hook cannot be removed."""

    def __init__(self) -> None:
        self._inputs: set[Input] = set()
        self._taken: set[Input] = set()
        self._stamps: dict[str, Any] = {}  # of the files that were read, so that each version is hashed once
        self._modules = set(sys.modules)
        self._busy = threading.local()  # our own reading is no input
        sys.addaudithook(self._on_event)
        self._watch_environment()
        self._watch_imports()
        for name in ("stat", "lstat", "readlink", "access"):
            setattr(os, name, self._watched(getattr(os, name)))

    def take(self) -> list[Input]:
        """The inputs that are new since the last call."""
        self._busy.now = True
        try:
            if len(sys.modules) != len(self._modules):
                self._note_imports()
        finally:
            self._busy.now = False
        new = self._inputs.copy() - self._taken
        self._taken |= new
        return sorted(new)

    def _watch_environment(self) -> None:
        """Reading a variable raises no audit event. What counts is the value that this process was given."""
        inputs, given = self._inputs, dict(os.environ)

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if name not in ONE_THREAD and _called_by_user(directly=True):
                    inputs.add(Input(VARIABLE, name, short_hash(given.get(name))))
                return super().__getitem__(name)

        os.environ.__class__ = Watched

    def _watch_imports(self) -> None:
        """The audit event comes only for a module's first import, which may have been ours."""
        original = builtins.__import__

        def watched(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            caller = sys._getframe().f_back  # none, if a native thread imports
            if caller is None or origin_of(caller.f_code.co_filename) != "own":
                return original(name, globals, locals, fromlist, level)
            try:
                return original(name, globals, locals, fromlist, level)
            except ImportError:
                self._inputs.add(Input(UNSEEN, f"looks for the missing module {name}"))
                raise
            finally:
                if not level and reads_unseen(package := name.partition(".")[0]):
                    self._inputs.add(Input(UNSEEN, f"uses {package}"))

        builtins.__import__ = watched

    def _watched(self, look: Callable[..., Any]) -> Callable[..., Any]:
        """Asking whether a path exists, or where a link leads, raises no audit event either."""

        def watched(path: Any, *arguments: Any, **options: Any) -> Any:
            self._on_event("look", (path,))
            return look(path, *arguments, **options)

        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] * (look in able))
        return watched

    def _on_event(self, event: str, arguments: tuple) -> None:
        if event in UNSEEN_EVENTS:
            if _called_by_user(directly=False):
                self._inputs.add(Input(UNSEEN, UNSEEN_EVENTS[event]))
        elif event in PATH_EVENTS and not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                self._on_path(event, arguments)
            finally:
                self._busy.now = False

    def _on_path(self, event: str, arguments: tuple) -> None:
        given = arguments[event == "os.rename"]
        if isinstance(given, int):  # a file that is open already
            return
        path = os.path.abspath(os.fsdecode(given or "."))  # noqa: PTH100
        if path.startswith(NOT_INPUT) or "__pycache__" in path or path.endswith(CACHES) or origin_of(path) != "own":
            return
        if event in ("os.listdir", "os.scandir", "look"):
            if _called_by_user(directly=True):
                self._inputs.add(read_now(PATH if event == "look" else FOLDER, path))
            return
        flags = arguments[2] if event == "open" else os.O_WRONLY
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and Input(WRITTEN, path) not in self._inputs:
            self._note_file(path)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._inputs.add(Input(WRITTEN, path))

    def _note_file(self, path: str) -> None:
        stamp = None
        with suppress(OSError):
            status = Path(path).stat()
            stamp = status.st_mtime_ns, status.st_size
        if self._stamps.get(path, ...) != stamp:
            self._stamps[path] = stamp
            self._inputs.add(read_now(FILE, path))

    def _note_imports(self) -> None:
        modules = sys.modules.copy()
        for name in modules.keys() - self._modules:
            if name in STARTS_PROCESSES:
                self._inputs.add(Input(UNSEEN, UNSEEN_EVENTS["os.fork"]))
            if is_own(modules[name]) and (file := file_of(modules[name])):
                self._note_file(os.path.abspath(file))  # noqa: PTH100
                if not file.endswith(".py"):
                    self._inputs.add(Input(UNSEEN, f"uses the compiled module {name}"))
        self._modules = set(modules)


def _called_by_user(directly: bool) -> bool:
    """Whether the user's own code led here, other than by an import. `directly`: through Python's own library only."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if frame.f_globals.get("__name__") == "__main__" and frame.f_back is None:
            break  # the line that started this worker
        origin = origin_of(frame.f_code.co_filename)
        if origin == "own" or (origin == "package" and directly):
            return origin == "own"
        frame = frame.f_back
    return False
