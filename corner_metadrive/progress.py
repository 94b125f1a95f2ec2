"""Progress bars, on standard error so that results can be piped."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")


def tracked(items: Iterable[Item], description: str, total: int | None = None, show: bool = True) -> Iterator[Item]:
    """Yield the items under a progress bar. A log that is no terminal gets one line when they are done."""
    yield from track(items, escape(description), total=total, console=Console(stderr=True), disable=not show)
