"""What a sweep asks the library for, cut into parts that do not depend on the number of workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from corner_metadrive.errors import InputError
from corner_metadrive.library.requests import count
from corner_metadrive.scene import History, Scenario

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

MAX_EPISODES = 1_000_000  # in one run: about 35 GB
PART = 128  # episodes that are generated, stored and, by a batched planner, driven together
DEFAULT_HISTORIES = 96

Item = TypeVar("Item")


@dataclass(frozen=True)
class Requests:
    """Futures of some histories, in the order history, value, draw."""

    histories: Sequence[History]
    by: str = "recorded"  # or what the values are: "p", "pet" or "ttc"
    values: Sequence[float] = ()
    draws: Sequence[int] = (0,)
    risk: str = "pet"
    encounter: str | None = None

    def __len__(self) -> int:
        return len(self.histories) * max(len(self.values), 1) * len(self.draws)

    def generate(self, library: "Library") -> list[Scenario]:
        if self.by == "recorded":
            library.references(self.histories, self.risk)  # it remembers them, and a batch is several times faster
            return [library.recorded(history, risk=self.risk) for history in self.histories]
        asked: dict[str, Any] = {self.by: list(self.values), "risk": self.risk, "encounter": self.encounter}
        return library.generate_many(self.histories, draws=list(self.draws), **asked)

    def split(self) -> Iterator["Requests"]:
        """The same futures in the same order, at most PART at a time."""
        if len(self) <= PART:
            yield self
            return
        axis = next(name for name in ("histories", "values", "draws") if len(getattr(self, name)) > 1)
        items = getattr(self, axis)
        for some in pieces(items, max(PART * len(items) // len(self), 1)):
            yield from replace(self, **{axis: some}).split()  # type: ignore[arg-type]


def pieces(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def in_parts(requests: Sequence[Requests]) -> list[list[Requests]]:
    """Split the large requests and gather the small ones."""
    check_episodes(sum(map(len, requests)))
    parts: list[list[Requests]] = []
    for piece in (piece for request in requests if len(request) for piece in request.split()):
        if not parts or sum(map(len, parts[-1])) + len(piece) > PART:
            parts.append([])
        parts[-1].append(piece)
    return parts


def check_episodes(episodes: int) -> None:
    if episodes == 0:
        raise InputError("There is nothing to drive. Give at least one history and one request.")
    if episodes > MAX_EPISODES:
        raise InputError(
            f"That is {episodes:,} episodes, and a run holds up to {MAX_EPISODES:,}. Split it into several."
        )


def check_count(name: str, value: object, least: int = 1, most: int = MAX_EPISODES) -> int:
    return count(value, name, least, most)


def choose_histories(
    library: "Library", histories: int | Sequence[int | History] | None, split: str, seed: int, **eligibility: Any
) -> list[History]:
    """A balanced sample of so many, or the ones that are named. None: the paper's 96, or all if there are fewer."""
    if histories is None:
        try:
            return library.sample(DEFAULT_HISTORIES, split, seed, **eligibility)
        except InputError:
            return library.sample(None, split, seed, **eligibility)
    if isinstance(histories, str) or not isinstance(histories, Iterable):
        return library.sample(check_count("histories", histories), split, seed, **eligibility)
    return [each if isinstance(each, History) else library.history(each) for each in histories]
