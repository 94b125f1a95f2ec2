"""Episodes in the compact form that the report's player reads. web/unpack.js undoes it."""

import base64
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic_core import to_json  # several times as fast as json.dumps on lists of numbers

from corner_metadrive.render.footage import Footage, reach
from corner_metadrive.report.story import story
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import Flags, Floats, to_frames
from corner_metadrive.sim.planner_view import Entries

MOST_EPISODES = 5000
AT_A_TIME = 2000  # that are read in their stored order, which reads each file once
FIRST_SHARE = 0.3  # of the room, in which the worst episodes get the planner's view before the rest get their tracks
STRIDE = to_frames(0.2)  # between the poses that are kept; in between, a straight line is off by under 5 cm
# Values are counted in whole units of these.
UNITS = {"position": 0.01, "heading": 0.002, "trace": 0.01, "steering": 0.0001, "plan": 0.05}
IN_VIEW = 60.0  # m beyond what the player must show: a wide window shows more
LARGEST = 1e9  # of a command or a waypoint, in its units
PER_EPISODE = 32  # bytes of the page that each needs beside its parts

Packed = dict[str, str]  # the parts "motion" and, if there is room, "view"


def playable(run: Run, baseline: Run | None, rows: Sequence[int], room: int) -> dict[int, Packed]:
    """As many of these driven episodes, from the first on, as `room` bytes hold. They are given by their row."""
    kept: dict[int, Packed] = {}
    views: dict[int, str] = {}
    left, first_views_end = room, (1 - FIRST_SHARE) * room
    for row, motion, view in _all_packed(run, baseline, rows[:MOST_EPISODES]):
        if (left := left - len(motion) - PER_EPISODE) < 0:
            return kept
        kept[row] = {"motion": motion}
        if view and left - len(view) > first_views_end:
            kept[row]["view"], left = view, left - len(view)
        elif view:
            views[row] = view
    for row, view in views.items():
        if (left := left - len(view)) < 0:
            break
        kept[row]["view"] = view
    return kept


def _all_packed(run: Run, baseline: Run | None, rows: Sequence[int]) -> Iterator[tuple[int, str, str | None]]:
    scripted = run.settings["traffic"] == "scripted"
    for start in range(0, len(rows), AT_A_TIME):
        some, packed = rows[start : start + AT_A_TIME], {}
        for row in sorted(some):
            footage, ghost = _footage(run, row), None if baseline is None else _footage(baseline, row)
            assert footage is not None
            shown = _in_view(footage, ghost)
            view = _view(footage, shown)
            packed[row] = _packed(_motion(footage, ghost, shown, scripted)), _packed(view) if view else None
        yield from ((row, *packed[row]) for row in some)


def _footage(run: Run, row: int) -> Footage | None:
    _, scenario, outcome = run.played_at(row)
    return None if outcome is None else Footage.of(scenario, outcome, sensors=run.sensors)


def _in_view(footage: Footage, ghost: Footage | None) -> list[int]:
    """The ego, then the vehicle that matters, then the others that come near enough to be drawn."""
    near, furthest = np.zeros(len(footage.poses), bool), max(reach(footage)) + IN_VIEW
    for each in filter(None, (footage, ghost)):
        near |= np.abs(each.poses[:, :, 0] - each.poses[0, :, 0]).min(axis=1) < furthest
    return list(dict.fromkeys([0, footage.counterpart, *np.flatnonzero(near).tolist()]))


def _motion(footage: Footage, ghost: Footage | None, shown: list[int], scripted: bool) -> dict[str, Any]:
    # A ghost's own traffic is needed only where it drives on after the planner's episode has ended early.
    outlasts = ghost is not None and bool(footage.ending) and ghost.last > footage.last
    return {
        "summary": footage.summary,
        "story": story(footage, ghost, scripted),
        "edges": footage.scenario.history.road.lane_edges.round(2).tolist(),
        "reach": np.round(reach(footage)).tolist(),
        "encounter_frame": footage.encounter_frame,
        "shared_point": _rounded(footage.shared_point),
        "has_view": footage.view is not None or footage.sightings is not None,
        "has_witness": footage.witness is not None,
        "sizes": _rounded(footage.scenario.sizes[shown]),
        "own": _take(footage, shown) | {"other": _traces(footage.motion[shown[1]])},
        "ghost": ghost and _take(ghost, shown if outlasts else shown[:1], shown[1]),
    }


def _take(footage: Footage, shown: list[int], counterpart: int | None = None) -> dict[str, Any]:
    """What one planner's drive through the scenario gave."""
    return {
        "last": footage.last,
        "contact": _rounded(footage.contact(footage.last)),
        "size": _rounded(footage.scenario.sizes[0]),
        "poses": _steps(_strided(footage.poses[shown]) / _units("position", "position", "heading"), order=2),
        "braking": _switches(footage.braking[shown]),
        "ego": _traces(footage.motion[0]),
        "gap": _steps(footage.gap_to(counterpart or shown[1]) / UNITS["trace"], order=2),
    }


def _traces(motion: Floats) -> list[Any]:
    return _steps(motion.T / UNITS["trace"])


def _view(footage: Footage, shown: list[int]) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if view := footage.view:
        parts["commands"] = _steps(view.commands.T / _units("trace", "steering", "steering"))
        frames, starts = np.unique(view.waypoints[:, 0], return_index=True)
        parts["plan_frames"], parts["plan_starts"] = frames.astype(int).tolist(), starts.tolist()
        parts["waypoints"] = _steps(view.waypoints[:, 2:].T / UNITS["plan"], order=2)
        parts["log"] = [{"name": name, **_changes(entries)} for name, entries in view.log.items()]
    if footage.sightings is not None:
        errors = (footage.sightings - footage.poses)[shown[1:], :, :2]
        parts["seen"] = _switches(~np.isnan(errors[..., 0]))
        parts["errors"] = _steps(np.nan_to_num(errors).swapaxes(1, 2) / UNITS["plan"])
    return parts


def _changes(entries: Entries) -> dict[str, list[Any]]:
    """Without the values that repeat the one before. Numbers are rounded to a 10,000th of their range, or finer."""
    numbers = [value for value in entries.values if isinstance(value, float)]
    spread = max(numbers, default=0.0) - min(numbers, default=0.0)
    decimals = max(4 - math.floor(math.log10(spread)), 0) if 0 < spread < math.inf else 17
    values = [round(value, decimals) if isinstance(value, float) else value for value in entries.values]
    typed = [(type(value), value) for value in values]  # True is not 1.0
    new = [place for place, value in enumerate(typed) if not place or value != typed[place - 1]]
    return {"frames": _steps(np.array(entries.frames)[new]), "values": [values[place] for place in new]}


def _strided(poses: Floats) -> Floats:
    """(vehicles, 3, kept frames). The last frame is always kept."""
    last = poses.shape[1] - 1
    return poses[:, np.minimum(np.arange(0, last + STRIDE, STRIDE), last)].swapaxes(1, 2)


def _units(*of_rows: str) -> Floats:
    return np.array([[UNITS[name]] for name in of_rows])


def _steps(values: Floats, order: int = 1) -> list[Any]:
    """Whole numbers, as their differences along the last axis: those are small, and compress well."""
    steps = np.rint(values.clip(-LARGEST, LARGEST)).astype(np.int64)
    for _ in range(order):
        steps[..., 1:] = steps[..., 1:] - steps[..., :-1]
    return list(steps.tolist())


def _switches(flags: Flags) -> list[list[int]]:
    """For each row, the frames in which its flag changes, from off."""
    switches: list[list[int]] = [[] for _ in flags]
    for row, frame in np.argwhere(np.diff(flags, prepend=False)).tolist():
        switches[row].append(frame)
    return switches


def _rounded(values: Floats | None) -> list[float] | None:
    return None if values is None else values.round(2).tolist()


def _packed(content: dict[str, Any]) -> str:
    return base64.b64encode(zlib.compress(to_json(content), 4)).decode()
