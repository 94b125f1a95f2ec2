"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk. No fast-math: results must repeat bit for bit."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
