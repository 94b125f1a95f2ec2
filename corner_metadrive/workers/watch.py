"""The clock that a planner is timed by."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class Watch(event.Listener):
    """It stands still while numba compiles, so that a first episode neither times out nor looks slow.

    `announce` is told how many seconds the process may stay silent from now on; None is no limit.
    """

    def __init__(self, announce: Callable[[float | None], None]) -> None:
        self.grace = 0.0  # s past a limit before the process is ended
        self.overran = False  # whether any of that was used
        self._announce = announce
        self._deadline: float | None = None
        self._compiled = 0.0  # s
        self._stopped_at = 0.0
        self._depth = 0  # kernels compile the kernels that they call

    def now(self) -> float:
        return time.perf_counter() - self._compiled

    @contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        self.renew(seconds)
        try:
            with event.install_listener("numba:compiler_lock", self):
                yield
        finally:
            self.renew(None)

    def renew(self, seconds: float | None) -> None:
        """End the present limit, and start another."""
        self.overran |= self._deadline is not None and self.now() > self._deadline
        self._set(None if seconds is None else self.now() + seconds)

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._stopped_at = time.perf_counter()
            self._announce(None)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._compiled += time.perf_counter() - self._stopped_at
            self._set(self._deadline)

    def _set(self, deadline: float | None) -> None:
        self._deadline = deadline
        self._announce(None if deadline is None else deadline + self.grace - self.now())
