"""What a planner's modules and classes hold in the caller's process, so that a worker drives that very planner.

A worker imports modules afresh, which would undo `load_weights()` or `Planner.GAIN = 2`. So the caller follows the
planner's code to every value that it can reach, and the worker sets those that its own import left different.
"""

import importlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from operator import getitem
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from corner_metadrive.errors import InputError
from corner_metadrive.planning.describing import cell_contents, describe, has_own_name, look_up
from corner_metadrive.planning.origins import file_of, is_own, origin_of, reads_unseen
from corner_metadrive.planning.protocol import DRIVING_METHODS

FRAMEWORKS = ("corner_metadrive", "metadrive")  # of these, only a planner's base classes are followed
CODE = "__code__"
CACHED_FUNCTION = type(cache(print))
AFRESH = "Or name the planner as file.py:Name, which each worker loads afresh."


class Place(NamedTuple):
    module: str
    owner: str  # a class or a function in the module, or "" for the module itself
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(frozen=True)
class LiveState:
    digest: str = ""  # of the planner and of all that it reaches
    hashes: dict[Place, str] = field(default_factory=dict)
    values: bytes = b""  # a pickled dict by place, of those that can be pickled
    unseen_readers: tuple[str, ...] = ()  # packages that the planner uses, and whose reading a worker cannot see
    unimportable: tuple[str, ...] = ()  # modules that have to travel whole
    methods: dict[Place, set[str]] = field(default_factory=dict)  # of each class

    def restore(self) -> list[Place]:
        """Make this process's modules hold the same. Returns the places that had to be changed."""
        changed = [place for place, expected in self.hashes.items() if _hash_at(place) != expected]
        values = pickle.loads(self.values) if changed else {}
        for place in changed:
            if place.name == CODE:
                raise InputError(
                    f"{place.module}.{place.owner} has changed on disk since it was imported. Reload it. {AFRESH}"
                )
            if place not in values:
                raise InputError(_unsendable(place, "it was changed after its import, and cannot be pickled"))
            setattr(_owner(place), place.name, values[place])
        for owner, methods in self.methods.items():
            for name in _methods_of(_owner(owner)) - methods:  # the caller deleted it, or the file has gained it
                delattr(_owner(owner), name)
                changed.append(owner._replace(name=name))
        return changed


def capture(planner: Any, arguments: dict[str, Any]) -> LiveState:
    """Refuses a planner whose code names a value that cannot be looked into."""
    walk = _Walk(planner)
    walk.follow([planner, arguments])
    for place, error in walk.opaque.items():
        if is_own(sys.modules[place.module]) and place.name in walk.names:
            raise InputError(_unsendable(place, error))
    modules = {thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ for thing in walk.met.values()}
    packages = {str(name).partition(".")[0] for name in modules} - {*FRAMEWORKS}
    unimportable = [name for name in modules if is_own(sys.modules.get(name)) and not _importable(name)]
    unimportable = [name for name in unimportable if name != "__main__"]  # cloudpickle sees to that one
    with by_value(unimportable):
        try:
            values = cloudpickle.dumps(walk.values)  # together, so that what is shared stays shared
        except Exception:
            values = cloudpickle.dumps({place: value for place, value in walk.values.items() if _can_pickle(value)})
    digest = describe(sorted(walk.all_hashes))[0]
    unseen_readers = tuple(sorted(filter(reads_unseen, packages)))
    return LiveState(digest, walk.hashes, values, unseen_readers, tuple(unimportable), walk.methods)


@contextmanager
def by_value(modules: "list[str] | tuple[str, ...]") -> Iterator[None]:
    """Within the block, cloudpickle sends the code of these modules, and not its names."""
    for name in modules:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        yield
    finally:
        for name in modules:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


class _Walk:
    """From a planner to its classes and functions, to the globals that those name, and so on."""

    def __init__(self, planner: Any) -> None:
        self.met: dict[int, Any] = {}
        self.names: set[str] = set()  # that the code mentions
        self.hashes: dict[Place, str] = {}
        self.values: dict[Place, Any] = {}
        self.methods: dict[Place, set[str]] = {}
        self.opaque: dict[Place, str] = {}  # why a value could not be described
        self.all_hashes: list[str] = []  # also of what travels with the planner itself
        self._visited: set[tuple[int, str]] = set()
        self._waiting: list[Any] = []
        planner = planner.func if isinstance(planner, partial) else planner
        bases = (planner if inspect.isclass(planner) else type(planner)).__mro__
        homes = (
            [planner] if inspect.isroutine(planner) else [base for base in bases if base is bases[0] or _drives(base)]
        )
        self._packages = {str(home.__module__).partition(".")[0] for home in homes} - {*FRAMEWORKS}
        self._base_modules = {base.__module__ for base in bases if base.__module__.startswith(FRAMEWORKS)}

    def follow(self, roots: list[Any]) -> None:
        for root in roots:
            self._note(root, None)
        while self._waiting:
            thing = self._waiting.pop()
            if id(thing) not in self.met:
                self.met[id(thing)] = thing
                if self._in_reach(thing.__name__ if isinstance(thing, ModuleType) else thing.__module__):
                    self._open(thing)
                elif isinstance(thing, FunctionType):  # such as a library's decorator around the user's function
                    self._waiting += [each for each in cell_contents(thing) if isinstance(each, FunctionType)]

    def _in_reach(self, name: str | None) -> bool:
        if name == "__main__" or name not in sys.modules or name in self._base_modules:
            return name is not None
        module = sys.modules[name]
        file = file_of(module) or next(iter(vars(module).get("__path__", ())), None)  # a folder without __init__.py
        if file is None or origin_of(file) == "python":
            return False
        return origin_of(file) == "own" or name.partition(".")[0] in self._packages

    def _open(self, thing: Any) -> None:
        if isinstance(thing, ModuleType):
            for name, value in list(vars(thing).items()):
                if not name.startswith("__"):
                    self._visit(vars(thing), Place(thing.__name__, "", name), value)
            return
        members = {name: value for name, value in vars(thing).items() if _is_content(name, value)}
        if isinstance(thing, type):
            self._waiting += thing.__bases__
            if has_own_name(thing) and _importable(thing.__module__):
                self.methods[Place(thing.__module__, thing.__qualname__, "")] = _methods_of(thing)
        else:
            members |= {name: getattr(thing, name) for name in (CODE, "__defaults__", "__kwdefaults__")}
            self._open_scope(thing)
        for name, value in members.items():
            self._visit(thing, Place(thing.__module__, thing.__qualname__, name), value, has_own_name(thing))

    def _open_scope(self, function: FunctionType) -> None:
        """The variables that a function can read, and the modules that it imports when it is called."""
        scope, names = function.__globals__, set(_names_in(function.__code__))
        module = scope.get("__name__", "")
        self.names |= names
        for content in cell_contents(function):
            self._note(content, None)
        for name in sorted(names):
            if name in scope and not name.startswith("__") and self._in_reach(module):
                is_module_scope = getattr(sys.modules.get(module), "__dict__", None) is scope
                self._visit(scope, Place(module, "", name), scope[name], is_module_scope)
            imported = (sys.modules.get(each) for each in (name, f"{scope.get('__package__')}.{name}"))
            self._waiting += [each for each in imported if is_own(each) and name not in scope]

    def _visit(self, holder: Any, place: Place, value: Any, findable: bool = True) -> None:
        if (id(holder), place.name) in self._visited:
            return
        self._visited.add((id(holder), place.name))
        findable = findable and _importable(place.module)
        if place.name == CODE:  # pytest, for one, compiles a file to other code than a worker's import does
            findable = findable and type(sys.modules[place.module].__loader__) is SourceFileLoader
        self._note(value, place if findable else None, str(place))

    def _note(self, value: Any, place: Place | None, label: str = "") -> None:
        value = _with_its_result(value)
        try:
            digest, met = describe(value)
        except Exception as error:
            if place:
                self.opaque[place] = str(error)
            return
        self._waiting += met
        self.all_hashes.append(f"{label} {digest}")
        if place:
            self.hashes[place] = digest
            if place.name != CODE:
                self.values[place] = value


def _drives(base: type) -> bool:
    return any(name in vars(base) for name in DRIVING_METHODS)


def _methods_of(owner: type) -> set[str]:
    return {name for name, member in vars(owner).items() if isinstance(member, FunctionType)}


def _with_its_result(value: Any) -> Any:
    """A cached `get_model()` stands for the model that it has made, which the caller may since have changed."""
    cached = type(value) is CACHED_FUNCTION and value.cache_info().currsize and not inspect.signature(value).parameters
    return partial(getitem, [value()], 0) if cached else value


def _is_content(name: str, value: Any) -> bool:
    """Leaves out Python's own bookkeeping, such as `__module__`, `_abc_impl` and an enum's `_member_map_`."""
    internal = (name.startswith("_") and name.endswith("_")) or name == "_abc_impl"
    return not internal or isinstance(value, FunctionType)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():  # as in getattr(config, "gain")
            yield constant


def _importable(name: str) -> bool:
    """Whether a worker that imports this name gets the file that the caller has."""
    package = name.partition(".")[0]
    if package == "__main__" or name not in sys.modules:
        return False
    found = next(filter(None, (finder.find_spec(package, None) for finder in sys.meta_path)), None)
    return found is not None and file_of(sys.modules.get(package)) in (found.origin, None)


def _owner(place: Place) -> Any:
    return look_up(importlib.import_module(place.module), place.owner)


def _hash_at(place: Place) -> str | None:
    owner = _owner(place)
    if owner is None:
        raise InputError(f"{place.module} no longer defines {place.owner}, as it did when it was imported. {AFRESH}")
    with suppress(Exception):
        held = vars(owner)
        return describe(held[place.name] if place.name in held else getattr(owner, place.name))[0]
    return None


def _can_pickle(value: Any) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _unsendable(place: Place, reason: str) -> str:
    return (
        f"The planner may use {place}, which cannot be sent to a worker process ({reason}). "
        f"Make it in the planner's __init__, and pass the class. {AFRESH}"
    )
