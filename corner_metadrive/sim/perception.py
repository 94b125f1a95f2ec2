"""What imperfect sensors show of the other vehicles, in a batch of episodes.

Their errors are drawn beforehand from the scenario alone, so every planner meets the same ones.
"""

import hashlib
import math
from dataclasses import replace

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.equipment import Sensors
from corner_metadrive.scene import (
    DT,
    HISTORY_STATES,
    HISTORY_STRIDE,
    MAX_VEHICLES,
    Flags,
    Floats,
    History,
    Ints,
    Scenario,
)
from corner_metadrive.sim.contact import Box, box_of
from corner_metadrive.sim.observation import ROW_LENGTH, ROW_WIDTH
from corner_metadrive.sim.poses import COLUMNS, HEADING, VX, VY, X, Y

PAST = (HISTORY_STATES - 1) * HISTORY_STRIDE  # frames that a history spans
RANGE, LATE, OCCLUSION = range(3)  # the figures that the kernel reads; LATE is in frames
MISSED = 4  # the column of an error that follows those of x, y, vx and vy
SIGHTED = ((0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))  # a vehicle's centre and corners, of which one must be in view


class Perception:
    def __init__(self, sensors: Sensors, episodes: int) -> None:
        late, self._sensors = round(sensors.latency / DT, 9), sensors
        self._figures = np.array([sensors.range or math.inf, late, sensors.occlusion])
        self._past = np.zeros((episodes, PAST + math.ceil(late) + 1, 0, COLUMNS))  # true states, up to the anchor
        self._errors = np.zeros((episodes, 0, 0, MISSED + 1))  # from the history's first frame
        self._scene = np.empty((MAX_VEHICLES, COLUMNS))

    def make_room(self, frames: int, vehicles: int) -> None:
        longer, wider = max(PAST + frames - self._errors.shape[1], 0), max(vehicles - self._errors.shape[2], 0)
        if longer or wider:
            self._past = np.pad(self._past, ((0, 0), (0, 0), (0, wider), (0, 0)))
            self._errors = np.pad(self._errors, ((0, 0), (0, longer), (0, wider), (0, 0)))

    def load(self, episode: int, scenario: Scenario, start: Floats, frames: int) -> None:
        """`start` are the vehicles' states in frame 0. The errors of the first frames do not depend on `frames`."""
        history, sensors = scenario.history, self._sensors
        self.make_room(frames, history.vehicles)
        frames, vehicles = PAST + frames, history.vehicles
        past, errors = self._past[episode, :, :vehicles], self._errors[episode, :frames, :vehicles]
        past[..., :HEADING], past[..., HEADING] = _every_frame(history, len(past)), start[:vehicles, HEADING]
        if sensors.position_noise or sensors.velocity_noise:
            spread = np.repeat([sensors.position_noise, sensors.velocity_noise], 2)
            drawn = _stream(scenario, 0).standard_normal((frames, vehicles, MISSED))
            for column in range(MISSED):  # NumPy is slow along so short an axis
                np.multiply(drawn[..., column], spread[column], out=errors[..., column])
        if sensors.dropout:
            errors[..., MISSED] = _stream(scenario, 1).random((frames, vehicles)) < sensors.dropout

    def show(self, others: Floats, valid: Flags, states: Floats, sizes: Floats, vehicles: Ints, frames: Ints) -> None:
        """Write what is seen now into zeroed `others` (B, 191, 7) and `valid` (B, 191)."""
        _sense(others, valid, self._past, states, sizes, vehicles, frames, self._errors, self._figures, self._scene)

    def history(self, episode: int, history: History) -> History:
        """As it was seen. What was missed is zero, as in an observation."""
        count, one = history.vehicles, slice(episode, episode + 1)
        others, seen = np.zeros((HISTORY_STATES, 1, count - 1, 7)), np.zeros((HISTORY_STATES, 1, count - 1), bool)
        past, errors, sizes = self._past[one], self._errors[one], history.sizes[None].copy()
        anchor, vehicles = past[:, -1:].copy(), np.array([count])
        for state, frame in enumerate(np.arange(-PAST, 1, HISTORY_STRIDE)[:, None]):
            _sense(others[state], seen[state], past, anchor, sizes, vehicles, frame, errors, self._figures, self._scene)
        rows, valid = others[:, 0].swapaxes(0, 1), np.vstack([np.ones(HISTORY_STATES, bool), seen[:, 0].T])
        return replace(
            history,
            positions=np.concatenate([history.positions[:1], rows[..., X : Y + 1]]),
            velocities=np.concatenate([history.velocities[:1], rows[..., VX : VY + 1]]),
            sizes=history.sizes * valid.any(axis=1, keepdims=True),
            sensed=valid,
        )


def _stream(scenario: Scenario, number: int) -> np.random.Generator:
    """Each kind of error has its own, so that turning one on leaves the others as they were.

    The seed leaves out what changes with the ego's size, so that unlike vehicles meet like errors.
    """
    request = f"{scenario.label()} {scenario.name} {scenario.draw}".encode()
    seed = int.from_bytes(hashlib.blake2b(scenario.history.velocities.tobytes() + request, digest_size=8).digest())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))


def _every_frame(history: History, frames: int) -> Floats:
    """(frames, vehicles, 4): x, y, vx and vy up to the anchor. Before the history, velocities are its first."""
    states = np.concatenate([history.positions, history.velocities], axis=2).swapaxes(0, 1)
    place = (np.arange(frames) - frames + 1 + PAST) / HISTORY_STRIDE
    within = np.maximum(place, 0)
    filled: Floats = (states[np.floor(within).astype(int)] + states[np.ceil(within).astype(int)]) / 2
    filled[..., :2] += (np.minimum(place, 0) * HISTORY_STRIDE * DT)[:, None, None] * states[0, :, 2:]
    return filled


@kernel
def _sense(
    others: Floats, valid: Flags, past: Floats, states: Floats, sizes: Floats, vehicles: Ints, frames: Ints,
    errors: Floats, figures: Floats, scene: Floats,
) -> None:  # fmt: skip
    """`scene` (vehicles, 6) is room to work in."""
    whole, share = int(figures[LATE]), figures[LATE] % 1
    for episode in range(len(others)):
        count, newer = vehicles[episode], frames[episode] - whole
        after = states[episode, newer] if newer >= 0 else past[episode, newer - 1]
        older = newer - (share > 0)
        before = states[episode, older] if older >= 0 else past[episode, older - 1]
        for vehicle in range(count):
            for column in range(HEADING + 1):
                scene[vehicle, column] = after[vehicle, column] + share * (
                    before[vehicle, column] - after[vehicle, column]
                )
        for vehicle in range(1, count):
            error, row = errors[episode, PAST + frames[episode], vehicle], others[episode, vehicle - 1]
            distance = math.sqrt((scene[vehicle, X] - scene[0, X]) ** 2 + (scene[vehicle, Y] - scene[0, Y]) ** 2)
            if error[MISSED] or distance > figures[RANGE]:
                continue
            if figures[OCCLUSION] and not _in_view(scene, sizes[episode], count, vehicle):
                continue
            valid[episode, vehicle - 1] = True
            for column in range(HEADING):
                row[column] = scene[vehicle, column] + error[column]
            row[HEADING], row[ROW_LENGTH], row[ROW_WIDTH] = (
                scene[vehicle, HEADING],
                sizes[episode, vehicle, 0],
                sizes[episode, vehicle, 1],
            )


@helper
def _in_view(scene: Floats, sizes: Floats, vehicles: int, target: int) -> bool:
    x, y, heading, half_length, half_width = box_of(scene, sizes, target)
    cos, sin, hider = math.cos(heading), math.sin(heading), 1
    for ahead, left in SIGHTED:
        along, across, hidden = ahead * half_length, left * half_width, False
        point = x + along * cos - across * sin, y + along * sin + across * cos
        for turn in range(hider, hider + vehicles - 1):  # what hid the last point is likely to hide this one
            other = turn if turn < vehicles else turn - vehicles + 1
            if other != target and _crosses((scene[0, X], scene[0, Y]), point, box_of(scene, sizes, other)):
                hidden, hider = True, other
                break
        if not hidden:
            return True
    return False


@helper
def _crosses(start: tuple[float, float], end: tuple[float, float], box: Box) -> bool:
    """Whether a line of sight passes through a box: neither of the box's axes parts them, nor the line's normal."""
    x, y, heading, half_length, half_width = box
    dx, dy = (end[0] - start[0]) / 2, (end[1] - start[1]) / 2
    x, y = start[0] + dx - x, start[1] + dy - y  # of the line's middle
    # First a box along the road that holds it, which needs no sine.
    along, across = half_length + half_width * abs(heading), half_width + half_length * abs(heading)
    if (abs(x) > abs(dx) + along) | (abs(x * dy - y * dx) > along * abs(dy) + across * abs(dx)):
        return False
    cos, sin = math.cos(heading), math.sin(heading)
    x, y, dx, dy = x * cos + y * sin, y * cos - x * sin, dx * cos + dy * sin, dy * cos - dx * sin
    overlap = abs(x) < half_length + abs(dx) and abs(y) < half_width + abs(dy)
    return overlap and abs(x * dy - y * dx) < half_length * abs(dy) + half_width * abs(dx)
