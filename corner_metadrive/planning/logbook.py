"""Takes down what a planner plans and logs while a run drives it."""

import math
import reprlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from corner_metadrive.errors import printable
from corner_metadrive.planning.protocol import BadAction
from corner_metadrive.scene import Floats
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.planner_view import Entries, Logged, PlannerView

MOST_NAMES = 16  # in an episode
LONGEST_TEXT = 40  # characters, of a name or a value
MOST_WAYPOINTS = 32  # that are kept of a plan

# No context variable, so that a planner's own threads reach it too. A process drives one batch at a time.
_open: list["Logbook"] = []


def log(**values: Any) -> None:
    """Store named values with this step of the episode, for the report and videos: `cm.log(ttc=2.1, mode="yield")`.

    A value is a number, a flag, a short text or None. In `act_batch`, it may be one for each episode. Outside a run,
    as in the env, this does nothing.
    """
    log_values(values)


def log_values(values: Any) -> None:
    if _open:
        _open[-1].add_values(values)


def log_plan(waypoints: Floats) -> None:
    """`waypoints` are rows of seconds from now, x and y."""
    if _open:
        _open[-1].add_plan(waypoints)


class Logbook:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._plans: list[Floats] = []  # only an episode that is driven alone has any
        self._logs: list[dict[str, dict[int, Logged]]] = [{} for _ in range(len(episodes))]  # by name and frame

    @contextmanager
    def listening(self) -> Iterator[None]:
        _open.append(self)
        try:
            yield
        finally:
            _open.pop()

    def add_plan(self, waypoints: Floats) -> None:
        if len(waypoints) > MOST_WAYPOINTS:
            waypoints = waypoints[np.linspace(0, len(waypoints) - 1, MOST_WAYPOINTS).round().astype(int)]
        self._plans.append(np.column_stack([np.full(len(waypoints), self._episodes.frames[0]), waypoints]))

    def add_values(self, values: Any) -> None:
        if not isinstance(values, Mapping):
            raise BadAction(f"A log must be values by name, not {reprlib.repr(values)}.")
        running, frames = np.flatnonzero(~self._episodes.done).tolist(), self._episodes.frames.tolist()
        for name, given in values.items():
            if len(name) > LONGEST_TEXT:
                raise BadAction(f"The logged name {reprlib.repr(name)} is longer than {LONGEST_TEXT} characters.")
            name, each = printable(name), self._for_each_episode(name, given)
            for episode in running:
                names = self._logs[episode]
                if name not in names and len(names) == MOST_NAMES:
                    raise BadAction(f"The planner logged {name!r}, but an episode holds only {MOST_NAMES} names.")
                names.setdefault(name, {})[frames[episode]] = _checked(name, each[episode])

    def view(self, episode: int) -> PlannerView:
        logged = {name: Entries(list(each), list(each.values())) for name, each in self._logs[episode].items()}
        return PlannerView(self._episodes.commands(episode), np.concatenate([np.empty((0, 4)), *self._plans]), logged)

    def _for_each_episode(self, name: str, given: Any) -> list[Any]:
        given = given.tolist() if hasattr(given, "tolist") else given  # numpy's and torch's, scalars too
        if not isinstance(given, list | tuple):
            return [given] * len(self._logs)
        if len(given) != len(self._logs):
            raise BadAction(
                f"The planner logged {len(given)} values as {name!r}, while it drove {len(self._logs)} episode(s). "
                "Log one value for each episode, and give the parts of a vector names of their own."
            )
        return list(given)


def _checked(name: str, value: Any) -> Logged:
    if isinstance(value, float):  # by far the most usual
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    if isinstance(value, Enum):
        return _checked(name, value.name)
    if isinstance(value, Real):
        return _checked(name, float(value)) if abs(value) < sys.float_info.max else None  # type: ignore[operator]
    if isinstance(value, str):  # a message may run long in just the episode that matters, so it is cut and not refused
        return printable(value if len(value) <= LONGEST_TEXT else f"{value[: LONGEST_TEXT - 1]}…")
    raise BadAction(f"The planner logged {reprlib.repr(value)} as {name!r}. Log a number, a flag, a text or None.")
