"""How kernels are compiled, and their machine code kept."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

from corner_metadrive.storage import cache_folder, checksum, write_whole

Function = TypeVar("Function", bound=Callable[..., Any])
ALLOCATING = {"empty", "empty_like", "zeros", "zeros_like", "ones", "full", "array", "copy"}
PATIENCE = 15.0  # s that a process waits for another to compile a kernel: that one may have been suspended
_THIS_FILE = checksum(Path(__file__))  # as it was loaded


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk. No fast-math: results must repeat bit for bit."""
    compiled = _jitted(function, nogil=True)
    if compiled is not function:
        compiled._cache = stored = _Stored(function, compiled.targetctx)
        compiled.compile = partial(stored.in_turn, compiled.compile)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A part of kernels that Python never calls. It has no wrappers to compile, and no call to pay for."""
    return cast(Function, _jitted(function, no_cpython_wrapper=True, forceinline=True))


def _jitted(function: Callable[..., Any], **options: Any) -> Any:
    """Numba counts references at each use of an array, which can take longer than the work. Few functions need that."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compile_it = compiled.compile

        def counting_if_needed(signature: Any) -> Any:
            compiled.targetoptions["_nrt"] = _owns_arrays(function)  # only now are all that it calls defined
            return compile_it(signature)

        compiled.compile = counting_if_needed
    return compiled


def _owns_arrays(function: Callable[..., Any]) -> bool:
    """Whether it makes or returns one, or is returned one. Numba refuses to compile one that is made in another way."""
    names, called = set(_names(function.__code__)), [each.py_func for each in _named(function) if is_jitted(each)]
    return bool(names & ALLOCATING) or any(_holds_array(each.__annotations__["return"]) for each in (function, *called))


def _holds_array(kind: Any) -> bool:
    """Unless it is surely made of numbers alone."""
    if get_origin(kind) is tuple:
        return any(map(_holds_array, get_args(kind)))
    return kind not in (None, bool, int, float)


def is_kept(compiled: Any) -> bool:
    """Whether a kernel's first call is likely to find its machine code, or needs none."""
    stored = getattr(compiled, "_cache", None)
    return stored is None or any(kernel_folder().glob(f"{stored.stem}-*.nbc"))


def kernel_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder()) / "kernels"


class _Stored(NullCache):
    """A kernel's machine code, in a file for each signature.

    Numba's own cache misses a change to a helper or a constant in another file, so it would outlive an upgrade.
    It also sets up the whole compiler just to load, which takes most of a second.
    """

    def __init__(self, function: Callable[..., Any], context: Any) -> None:
        self._function, self._context = function, context

    def in_turn(self, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
        """Of the processes that need it at once, one compiles, and the others leave their cores to other work."""
        with global_compiler_lock, ExitStack() as stack:
            with suppress(OSError):  # then it compiles for itself
                if not (file := self._file(signature)).exists():
                    from filelock import FileLock

                    stack.enter_context(FileLock(file.with_suffix(".nbi"), PATIENCE))
            return load_or_compile(signature)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            digest, _, content = self._file(signature).read_bytes().partition(b" ")
        except OSError:
            return None
        if digest.decode("latin-1") != hashlib.sha256(content).hexdigest():  # damaged machine code would crash
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            with suppress(OSError):
                content = dumps(compiled._reduce())
                write_whole(self._file(signature), f"{hashlib.sha256(content).hexdigest()} ".encode() + content)

    @cached_property
    def stem(self) -> str:
        machine = numba.__version__, self._context.codegen().magic_tuple(), os.environ.get("NUMBA_BOUNDSCHECK")
        return f"{self._function.__name__}-{_short_hash((machine, _THIS_FILE, _digest(self._function)))}"

    def _file(self, signature: Any) -> Path:
        return kernel_folder() / f"{self.stem}-{_short_hash(signature)}.nbc"


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@cache
def _digest(function: Callable[..., Any]) -> str:
    """Of all that goes into its machine code, as this process has loaded it: the file may have changed since."""
    named = [_digest(each.py_func) if is_jitted(each) else pickle.dumps(each) for each in _named(function)]
    return _short_hash((_content(function.__code__), function.__defaults__, _owns_arrays(function), named))


def _content(code: CodeType) -> tuple:
    constants = [_content(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_qualname, code.co_argcount, code.co_code, code.co_names, constants


def _named(function: Callable[..., Any]) -> list[Any]:
    """The constants and the functions that it names, directly or as `module.name`."""
    names = sorted(set(_names(function.__code__)))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(each) for each in found if isinstance(each, ModuleType) and each.__name__ not in ("math", "numpy")]
    found += [module[name] for module in modules for name in names if name in module]
    return [each for each in found if not isinstance(each, ModuleType)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()
