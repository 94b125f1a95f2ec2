"""A hash of any value that is the same in two processes if the value is, and the code that the value refers to."""

import csv
import ctypes
import hashlib
import inspect
import io
import struct
import sys
import threading
from _ctypes import CFuncPtr
from concurrent.futures import Executor
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
from numpy.lib.npyio import NpzFile

# They cannot be pickled, and hold nothing that decides an action.
STATELESS = (
    type(threading.Lock()), type(threading.RLock()), Executor, io.IOBase, CFuncPtr,
    type(csv.writer(io.StringIO())),
)  # fmt: skip


def describe(value: Any) -> tuple[str, list[Any]]:
    """The hash, and the modules, classes and functions that were met. Raises if the value cannot be pickled."""
    digest = hashlib.sha256()
    describer = _Describer(SimpleNamespace(write=digest.update), protocol=5)
    describer.met = {}
    describer.dump(value)
    return digest.hexdigest()[:16], list(describer.met.values())


def look_up(module: ModuleType | None, path: str) -> Any:
    """What a dotted name such as "Planner.act" stands for in a module, as it was defined; "" is the module."""
    found: Any = module
    for name in filter(None, path.split(".")):
        found = getattr(found, "__dict__", {}).get(name)
    return found


def has_own_name(thing: type | FunctionType) -> bool:
    return look_up(sys.modules.get(thing.__module__), thing.__qualname__) is thing


def cell_contents(function: FunctionType) -> list[Any]:
    contents = []
    for cell in function.__closure__ or ():
        try:
            contents.append(cell.cell_contents)
        except ValueError:  # not yet assigned
            continue
    return contents


class _Describer(cloudpickle.Pickler):
    """Code that has a name is described by that name. Whoever follows `met` describes its content."""

    met: dict[int, Any]

    def persistent_id(self, thing: Any) -> Any:
        kind = type(thing)
        if issubclass(kind, ModuleType | type | FunctionType):
            return self._code_object(thing)
        if kind is CodeType:
            return thing.co_code, " ".join(thing.co_names), thing.co_consts  # not where in which file it stands
        if kind in (set, frozenset) and all(type(each) in (str, int, float) for each in thing):
            return repr(sorted(map(repr, thing)))  # the order of a set differs between processes
        if issubclass(kind, STATELESS) or inspect.isgetsetdescriptor(thing) or inspect.ismemberdescriptor(thing):
            return kind.__name__
        if issubclass(kind, ctypes.CDLL):
            return thing._name
        if issubclass(kind, threading.local):
            return [vars(thing)]
        if kind is struct.Struct:
            return [thing.format]
        if kind is NpzFile:
            return dict(thing)
        if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
            return [thing.detach().cpu().to_dense().double().numpy()]  # its pickle holds an address
        if torch and issubclass(kind, torch.jit.ScriptModule):
            return thing.training, thing.state_dict()
        if kind.__module__.startswith(("numba.", "functools")) and hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]  # a compiled or cached function
        return None

    def _code_object(self, thing: Any) -> Any:
        first_time, self.met[id(thing)] = id(thing) not in self.met, thing
        if isinstance(thing, ModuleType):
            return thing.__name__
        if first_time and isinstance(thing, FunctionType) and not has_own_name(thing):
            return thing.__code__, thing.__defaults__, thing.__kwdefaults__, cell_contents(thing)
        return f"{thing.__module__}:{thing.__qualname__}"
