"""From a planner's name, or the object itself, to something that drives."""

import hashlib
import importlib.util
import inspect
import json
import math
import re
import sys
import traceback
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from corner_metadrive.errors import InputError
from corner_metadrive.planning.origins import file_of, origin_of
from corner_metadrive.planning.protocol import DRIVING_METHODS, Planner, override_depth
from corner_metadrive.storage import checksum

BUILT_IN = {
    "idm-mobil": "corner_metadrive.planning.idm_mobil:IDMMobil",
    "careful-driver": "corner_metadrive.sim.careful:CarefulDriver",
}
FORMS = f"{', '.join(BUILT_IN)}, file.py:Name, package.module:Name, sb3:model.zip or exec:COMMAND"


class UnwantedArguments(InputError):
    """A planner does not take an argument that it was given."""


class PlannerSpec:
    """A recipe for a planner, which can be sent to a worker. Paths are relative to the folder that it was made in."""

    def __init__(self, planner: Any = "idm-mobil", arguments: dict[str, Any] | None = None) -> None:
        if isinstance(planner, PlannerSpec):
            self.__dict__.update(planner.__dict__, arguments={**planner.arguments, **(arguments or {})})
            return
        self.planner: Any = str(planner) if isinstance(planner, Path) else planner
        self.arguments: dict[str, Any] = dict(arguments or {})
        self.folder = Path.cwd()

    @property
    def name(self) -> str:
        if isinstance(self.planner, str):
            return self.planner
        return getattr(self.planner, "__name__", type(self.planner).__name__)

    @property
    def command_name(self) -> str | None:
        """What `--planner` needs to load it again. None for what exists only in this process, such as an instance."""
        if isinstance(self.planner, str):
            return self.planner
        file = _source_file(self.planner)
        module = sys.modules.get(getattr(self.planner, "__module__", ""))
        if file is None or module is None or getattr(module, self.name, None) is not self.planner:
            return None
        if module.__name__ == "__main__":  # loading a script would run it
            return None
        return f"{module.__name__ if module.__package__ else file}:{self.name}"

    def fingerprint(self) -> str:
        """A hash of the planner's own file and its arguments. Workers record what else it reads."""
        parts = [self.name, json.dumps(self.arguments, sort_keys=True, default=repr)]
        parts += [checksum(file) for file in self._files()]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]

    @property
    def is_program(self) -> bool:
        return isinstance(self.planner, str) and self._parse()[0] == "exec"

    def installed_packages(self) -> list[str]:
        """The installed package that its name points into, if that is not ours."""
        form, rest = self._parse() if isinstance(self.planner, str) else ("", "")
        package = rest.partition(":")[0].partition(".")[0]
        installed = form == "python" and any(origin_of(str(file)) == "package" for file in self._files())
        return [package] * (installed and package != "corner_metadrive")

    def in_this_process(self) -> Any:
        """The planner as the caller has it: the object, or what its name stands for in a module that is imported."""
        if not isinstance(self.planner, str):
            return self.planner
        module, _, name = self.planner.rpartition(":")
        return getattr(sys.modules.get(module), name, None) if self._parse()[0] == "python" else None

    def load(self) -> Planner:
        """Build the planner. Whatever goes wrong in that is bad input, since no episode could run."""
        try:
            return self._load()
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename[0] != "<"]
            ours = frames[-1].filename in (__file__, inspect.__file__) or "importlib" in frames[-1].filename
            place = "" if ours else f" ({frames[-1].filename}, line {frames[-1].lineno})"
            unwanted = isinstance(error, TypeError) and re.search("unexpected keyword|takes no arguments", str(error))
            kind = UnwantedArguments if unwanted and self.arguments else InputError
            raise kind(f"The planner {self.name} did not load: {type(error).__name__}: {error}{place}") from error

    def _load(self) -> Planner:
        if not isinstance(self.planner, str):
            return _adapt(self.planner, self.arguments)
        form, rest = self._parse()
        if form == "exec":
            from corner_metadrive.planning.program import Program

            return Planner(Program(rest, str(self.folder), self.arguments))
        if form == "sb3":
            from corner_metadrive.planning.saved_policy import SavedPolicy

            return Planner(SavedPolicy(self._file(rest), **self.arguments))
        return _adapt(self._find(rest), self.arguments)

    def _parse(self) -> tuple[str, str]:
        """The form ("exec", "sb3" or "python"), and the rest of the name."""
        form, _, rest = self.planner.partition(":")
        if form in ("exec", "sb3"):
            return form, rest
        return "sb3" if self.planner.endswith(".zip") else "python", BUILT_IN.get(self.planner, self.planner)

    def _file(self, name: str) -> Path:
        path = self.folder / Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"The planner file {name} does not exist (looked for {path}).")
        return path

    def _find(self, text: str) -> Any:
        place, _, name = (text, "", "") if text.endswith(".py") else text.rpartition(":")
        if not place:
            raise InputError(f"There is no planner called {text!r}. A planner is one of: {FORMS}.")
        if place.endswith(".py"):
            module = self._run(self._file(place), name)
        else:
            _allow_imports_from(self.folder)
            module = importlib.import_module(place)
        if not hasattr(module, name):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            problem = f"{place} has nothing called {name!r}" if name else f"Name the planner, as in {place}:Name"
            raise InputError(f"{problem}. It defines: {', '.join(own) or 'no class or function'}.")
        return getattr(module, name)

    def _run(self, file: Path, name: str) -> ModuleType:
        try:
            return _run_file(file)
        except ImportError as error:
            if "relative import" not in str(error):
                raise
        root = file.resolve().parent
        while (root.parent / "__init__.py").exists():
            root = root.parent
        root = self.folder.resolve() if root.parent.is_relative_to(self.folder.resolve()) else root.parent
        module = ".".join(file.resolve().relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        elsewhere = f", with PYTHONPATH={root}" * (root != self.folder.resolve())
        raise InputError(
            f"{file.name} uses a relative import, which works only within a package. "
            f"Name it as a module: --planner {module}:{name or 'Name'}{elsewhere}."
        )

    def _files(self) -> list[Path]:
        if not isinstance(self.planner, str):
            return [file] if (file := _source_file(self.planner)) else []
        form, rest = self._parse()
        if form == "exec":
            from corner_metadrive.planning.program import split_command

            paths = [self.folder / word for word in split_command(rest, str(self.folder))]
            return [path for path in paths if len(path.name) < 256 and path.is_file()]
        place = rest if form == "sb3" or rest.endswith(".py") else rest.rpartition(":")[0]
        if form == "sb3" or place.endswith(".py"):
            return [self._file(place)]
        _allow_imports_from(self.folder)
        return _module_files(place)


def _adapt(thing: Any, arguments: dict[str, Any]) -> Planner:
    """Wrap a class, an instance or a function."""
    if inspect.isclass(thing):
        # Told by name, since importing MetaDrive takes seconds.
        if any(base.__name__ == "BasePolicy" and base.__module__.startswith("metadrive.") for base in thing.__mro__):
            return _metadrive_policy(thing, arguments)
        thing, arguments = thing(**arguments), {}
    if any(hasattr(thing, name) for name in DRIVING_METHODS):
        if arguments:
            raise UnwantedArguments("Planner arguments go to a class or a function, and this planner is already built.")
        if not _drives_by_waypoints(thing):
            return Planner(thing)
        from corner_metadrive.planning.waypoints import WaypointTracker

        return Planner(WaypointTracker(thing))
    if not callable(thing):
        raise InputError(
            f"A {type(thing).__name__} is no planner: it needs a method act(obs) or plan(obs), or to be a function of "
            f"obs. By name, a planner is one of: {FORMS}."
        )
    with suppress(ValueError):  # compiled bindings have no signature
        inspect.signature(thing, follow_wrapped=False).bind("obs", **arguments)
    driver = SimpleNamespace(act=lambda obs: thing(obs, **arguments), interface=getattr(thing, "interface", "corner"))
    vars(driver).update({name: getattr(thing, name) for name in ("reset", "close") if hasattr(thing, name)})
    return Planner(driver)


def _drives_by_waypoints(thing: Any) -> bool:
    """`plan` may be a helper of the user's own `act`. IDM/MOBIL's never calls it, so there it is the override."""
    owners = (thing, *type(thing).__mro__)
    depth = min(override_depth(thing, "act"), override_depth(thing, "act_batch"))
    built_in = depth < len(owners) and getattr(owners[int(depth)], "__module__", "").startswith("corner_metadrive.")
    return hasattr(thing, "plan") and (built_in or depth == math.inf)


def _metadrive_policy(policy: type, arguments: dict[str, Any]) -> Planner:
    """MetaDrive builds a policy itself, and policies are tuned by class attributes; so arguments set those."""
    if unknown := [name for name in arguments if not hasattr(policy, name)]:
        raise UnwantedArguments(
            f"Arguments of a MetaDrive policy set its class attributes, and it has no {unknown[0]!r}."
        )
    planner = Planner(SimpleNamespace(act=lambda obs: (0.0, 0.0), interface="metadrive"))
    planner.policy = type(policy.__name__, (policy,), arguments) if arguments else policy
    return planner


def _run_file(path: Path) -> ModuleType:
    """Run a file afresh, as it is now. It may import the files beside it, as a script may."""
    if sys.path[:1] != [str(path.parent)]:
        sys.path.insert(0, str(path.parent))
    # Under its own name, if that is free, so that the processes of a `spawn` pool can import it too.
    free = path.stem not in sys.modules or file_of(sys.modules[path.stem]) == str(path)
    module = ModuleType(path.stem if free and "." not in path.stem else f"_corner_planner_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _module_files(name: str) -> list[Path]:
    """A module's file, found without importing its packages: a planner's code runs only where it is supervised."""
    top, *below = name.split(".")
    with suppress(ImportError, ValueError):  # `load` says what is wrong
        found = importlib.util.find_spec(top)
        for part in below:
            found = found and PathFinder.find_spec(part, found.submodule_search_locations or [])
        if found and found.has_location and found.origin:
            return [Path(found.origin)]
    return []


def _source_file(thing: Any) -> Path | None:
    with suppress(TypeError, OSError):
        path = Path(inspect.getfile(thing if inspect.isclass(thing) or inspect.isroutine(thing) else type(thing)))
        return path if path.is_file() else None
    return None
