"""Minimum PET as a risk measure."""

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.risk.conditions import COLUMNS, put, range_of, sample, with_room
from corner_metadrive.risk.encounter import ENCOUNTERS
from corner_metadrive.risk.kinematics import Kinematics, time_to_cover
from corner_metadrive.risk.measures import Risk, register
from corner_metadrive.risk.pet import PET_CAP, scene_pet
from corner_metadrive.scene import DT, STEPS, Floats, History

EARLY_BRAKING = 4.0  # m/s²: the most that the bound lets the rear vehicle brake from the anchor on
EARLY_SWERVE = 1.5  # m/s²: likewise sideways
CAP_MARGIN = 0.01  # s aimed beyond the cap, which must be reached and not merely neared
FAR = 60.0  # m: a condition with more room than this is left out
SPARE = 1e-6  # m by which a shortcut's test must hold, so that rounding cannot matter
STRICT = 0.01  # m kept where touching would give less than the target


@register
class PetRisk(Risk):
    name = "pet"
    cap = PET_CAP
    encounters = ENCOUNTERS

    def measure(self, history: History, positions: Floats) -> float:
        return scene_pet(np.array(positions, order="C"), np.array(history.sizes))[0]

    def by_vehicle(self, history: History, positions: Floats) -> Floats:
        pairs = ([0, other] for other in range(1, history.vehicles))
        return np.array([self.cap, *(scene_pet(positions[pair], history.sizes[pair])[0] for pair in pairs)])

    def anchors(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """The time gap at the start, at the end, when the lanes first meet or part, and two vaguer guesses."""
        gap, speed, acceleration = kinematics.rear
        start = np.maximum(time_to_cover(gap, speed, 0.8 * acceleration), 0.05)
        lags = np.abs(kinematics.lags)
        crossing = np.abs(kinematics.side_clearance).argmin(axis=-1)[..., None]
        at_crossing = np.take_along_axis(lags[:, :, 1], crossing, axis=-1)[..., 0]
        guesses = np.stack([start, lags[:, :, 1, -1], at_crossing, lags[:, :, 0, -1], lags[:, :, 1, 3]], axis=-1)
        guesses[..., 1:] = np.maximum(guesses[..., 1:], 0.2)
        errors = np.full_like(guesses, (0.0, 0.08, 0.2, 0.3, 0.1))
        # The first gap is nearly settled by the history: it moves only by what the rear vehicle does while covering it.
        errors[..., 0] = np.minimum(0.06 * start / np.maximum(speed, 1.0) + 2e-4 / start, 0.3)
        return guesses, errors

    def limits(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """PET cannot exceed the time that a vehicle, braking, takes to reach where the one ahead of it starts."""
        gap, speed, acceleration = kinematics.rear
        arrival = time_to_cover(gap, speed, np.minimum(-EARLY_BRAKING, acceleration - 1.0))
        sideways = np.maximum(np.abs(kinematics.vy), np.abs(kinematics.vy[:, :1]))
        bound = kinematics.side_clearance[..., 0] + sideways * arrival + EARLY_SWERVE * arrival**2 / 2 < 0
        least = np.where(bound & (gap > 0), arrival, self.cap)[:, 1:].min(axis=1)
        return np.full_like(least, self.cap), least

    def conditions(self, history: History, x: Floats, y: Floats, target: float) -> Floats:
        lag = (target + CAP_MARGIN if target >= self.cap else target) / DT
        return _encroachments(x, y, np.array(history.sizes), lag)


@kernel
def _encroachments(x: Floats, y: Floats, sizes: Floats, lag: float) -> Floats:
    """Wherever one of a pair has been, the other stays out for `lag` frames. Who is first is taken from `x`."""
    rows, count = np.empty((4 * STEPS, COLUMNS)), 0
    extremes, (ego_low, ego_high) = np.empty((4, STEPS + 1)), range_of(y, 0)
    for other in range(1, len(x)):
        length, width = (sizes[0, 0] + sizes[other, 0]) / 2, (sizes[0, 1] + sizes[other, 1]) / 2
        low, high = range_of(y, other)
        if max(low - ego_high, ego_low - high) > width:
            continue
        for first, second in ((0, other), (other, 0)):  # either may be at a spot before the other
            if not _may_follow(x, first, second, lag, length):
                continue
            before = False
            rows = with_room(rows, count, 6 * STEPS)
            _fill_extremes(extremes, y, second)
            for frame in range(STEPS + 1):
                # The corners of the forbidden region lie on frames, where the lanes meet or part, and at the end.
                level = _level(y, first, second, float(frame), lag, width)
                meeting = _meeting(y, first, second, frame, lag, width, level) if frame and level != before else -1.0
                for corner in range(3 if frame == 0 else 2):
                    time = float(frame) if corner == 0 else meeting if corner == 1 else STEPS - lag
                    if 0 <= time <= STEPS and count < len(rows) - STEPS:
                        count = _keep_out(rows, count, x, y, first, second, time, lag, length, width, extremes)
                before = level
    return rows[:count]


@helper
def _may_follow(x: Floats, first: int, second: int, lag: float, length: float) -> bool:
    """Not if `second` stays wholly ahead, or far behind. It errs towards yes."""
    ever_behind = ever_near = False
    for frame in range(STEPS + 1):
        ever_behind |= x[first, frame] - x[second, frame] > -length - SPARE
        ever_near |= x[first, frame] - x[second, min(frame + int(lag) + 2, STEPS)] < FAR + lag + SPARE
    return ever_behind and ever_near


@helper
def _fill_extremes(extremes: Floats, y: Floats, vehicle: int) -> None:
    """Its least and greatest y up to each frame, and then from each frame on."""
    low, high, later_low, later_high = np.inf, -np.inf, np.inf, -np.inf
    for frame in range(STEPS + 1):
        early, late = y[vehicle, frame], y[vehicle, STEPS - frame]
        low, high, later_low, later_high = (
            min(low, early),
            max(high, early),
            min(later_low, late),
            max(later_high, late),
        )
        extremes[0, frame], extremes[1, frame] = low, high
        extremes[2, STEPS - frame], extremes[3, STEPS - frame] = later_low, later_high


@helper
def _level(y: Floats, first: int, second: int, time: float, lag: float, width: float) -> bool:
    return abs(sample(y, first, time) - sample(y, second, min(time + lag, STEPS))) <= width - 1e-12


@helper
def _meeting(y: Floats, first: int, second: int, frame: int, lag: float, width: float, level: bool) -> float:
    """Where, in the step up to `frame`, being level begins or ends: just on the level side."""
    inside, outside = frame - 1.0 + level, frame - 1.0 * level
    for _ in range(24):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if _level(y, first, second, middle, lag, width) else (inside, middle)
    return inside


@helper
def _keep_out(
    rows: Floats, count: int, x: Floats, y: Floats, first: int, second: int,
    time: float, lag: float, length: float, width: float, extremes: Floats,
) -> int:  # fmt: skip
    """Add a condition for each spell, within `lag` of `time`, that `second` is level with where `first` then was."""
    spot_x, spot_y = sample(x, first, time), sample(y, first, time)
    if not -length < spot_x - sample(x, second, time) or spot_x - sample(x, second, min(time + lag, STEPS)) > FAR + lag:
        return count
    end = min(time + lag, STEPS)
    now, room = time, abs(sample(y, second, time) - spot_y) - width
    entered, start, stop = time, int(time), min(int(end) + 1, STEPS)
    low, high = max(extremes[0, stop], extremes[2, start]) - spot_y, min(extremes[1, stop], extremes[3, start]) - spot_y
    steady = max(high, -low) < width - SPARE or max(low, -high) > width + SPARE  # level throughout, or never
    while True:
        later = end if steady else min(int(now) + 1.0, end)
        later_room = abs(sample(y, second, later) - spot_y) - width
        left = later if later == end and later_room <= 0 else -1.0
        if (room <= 0) != (later_room <= 0):
            crossing = now + (later - now) * room / (room - later_room)
            entered, left = (crossing, left) if later_room <= 0 else (entered, crossing)
        if left >= 0 and sample(x, second, entered) < spot_x:
            short = time + lag - left
            # Behind a vehicle that hardly moves, arriving on time would mean touching it.
            decisive = short < 1e-9 and (lag == 0 or sample(x, first, left) - spot_x > 0.15)
            count = put(rows, count, first, time, second, left, length + min(STRICT, STRICT * short), 1.0 * decisive)
        elif left >= 0 and entered > time:
            count = put(rows, count, second, entered, first, time, length + STRICT, 0.0)
        if later == end:
            return count
        now, room = later, later_room
