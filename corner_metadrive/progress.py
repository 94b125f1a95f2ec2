"""Progress, on standard error so that results can be piped: bars on a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.markup import escape

Item = TypeVar("Item")
INTERVAL = 15.0  # s between a log's lines


@dataclass(eq=False)
class _Stage:
    description: str
    total: int = 0  # if it is known
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def log(self) -> None:
        count = f"{self.done:,} of {self.total:,}" if self.total else "working"
        elapsed = timedelta(seconds=round(time.monotonic() - self.started))
        with suppress(OSError, ValueError):  # a log that has been closed is no reason to stop
            print(f"{self.description}: {count}, after {elapsed}", file=sys.stderr, flush=True)


_stages: list[_Stage] = []  # those under way, the innermost last


def tracked(items: Iterable[Item], description: str, total: int | None = None, show: bool = True) -> Iterator[Item]:
    """Yield the items, and show how far they have got."""
    if not show:
        yield from items
    elif (console := Console(stderr=True)).is_interactive:
        from rich.progress import track

        yield from track(items, escape(description), total=total, console=console)
    else:
        with _logged(stage := _Stage(description, total or length_hint(items))):
            for item in items:
                yield item
                stage.done += 1
        stage.log()


@contextmanager
def never_silent(description: str) -> Iterator[None]:
    """In a log, say that the work goes on while nothing is `tracked`, so that CI does not take it for hung."""
    if Console(stderr=True).is_interactive:
        yield
    else:
        with _logged(_Stage(description)):
            yield


@contextmanager
def _logged(stage: _Stage) -> Iterator[None]:
    """The outermost stage has a thread, since one item can take minutes. It tells of the innermost."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(INTERVAL):
            if (stages := _stages.copy())[:1] == [stage]:
                stages[-1].log()

    _stages.append(stage)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _stages.remove(stage)
