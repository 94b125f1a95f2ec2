"""A designed scenario from a user's own tracks."""

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.errors import InputError, printable
from corner_metadrive.recordings.arrays import check_motion, checked_arrays, history_of
from corner_metadrive.recordings.checks import MAX_INTERVAL
from corner_metadrive.recordings.clipset import PAST
from corner_metadrive.recordings.resampling import VELOCITY_WINDOW, resample
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, DURATIONS, Floats, Scenario

ORIGIN = "scenario_from_arrays"


def scenario_from_arrays(
    name: str, times: ArrayLike, positions: ArrayLike, sizes: ArrayLike, lane_edges: ArrayLike
) -> Scenario:
    """The planner takes over at time 0. The ego's track from there on only says how much progress is expected.

    Args:
        name: what every output calls it.
        times: (samples,) in seconds, ascending, at any rate from 2 Hz, from 0 or before until 1 to 30 s. Where they
            begin later than -0.96 s, the vehicles held their first velocity before that.
        positions: (vehicles, samples, 2) box centres in metres, the ego first. x is along the road, y to the left.
        sizes: (vehicles, 2) length and width in metres.
        lane_edges: the y of the markings, both road edges included.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{ORIGIN} takes the scenario's name first, such as 'truck cuts in', not {name!r:.60}.")
    name = printable(name)
    t, xy, boxes, edges = checked_arrays(times, positions, sizes, lane_edges, ORIGIN)
    steps = np.diff(t)
    if not (len(steps) and ((steps > 0) & (steps <= MAX_INTERVAL + 1e-9)).all() and t[0] <= 1e-9):
        raise InputError(f"{ORIGIN}: times must be ascending seconds, at least two a second, from 0 or before.")
    frames = int(t[-1] / DT + 1e-6)
    if not DURATIONS[0] <= round(frames * DT, 9) <= DURATIONS[1]:
        raise InputError("{}: times must end between {:g} and {:g} s, not at {:g}.".format(ORIGIN, *DURATIONS, t[-1]))
    check_motion(t, xy, boxes, boxes[0], ORIGIN)
    states = np.array([_states(t, path, frames) for path in xy])
    history, shift = history_of(states[:, : PAST + 1], boxes, edges, ORIGIN, cluster=name)
    future = states[:, PAST:, :2] - shift
    return Scenario(history, future, None, min_pet(future, history.sizes).value, name=name)


def _states(times: Floats, path: Floats, frames: int) -> Floats:
    """x, y, vx and vy in every frame of the history and the script."""
    first = max(int(np.ceil(times[0] / DT - 1e-6)), -PAST)
    known = resample(times / DT - first, path, frames - first + 1)
    if 1 - first >= VELOCITY_WINDOW:  # so that the history's velocities tell nothing of the future
        known[: 1 - first] = resample(times / DT - first, path, 1 - first)
    before = np.tile(known[0], (PAST + first, 1))
    before[:, :2] += np.outer(np.arange(-len(before), 0) * DT, known[0, 2:])
    return np.concatenate([before, known])
