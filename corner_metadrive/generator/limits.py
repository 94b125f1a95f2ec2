"""What every generated future keeps to: acceleration, no reversing or sliding, the road, and no overlap."""

import copy
from functools import lru_cache

import numpy as np

from corner_metadrive.compiled import kernel
from corner_metadrive.generator.lanes import keeping_lane
from corner_metadrive.generator.projection import Freedom, Move, least_move
from corner_metadrive.risk.conditions import COLUMNS, GROUND, LEAD, REAR, SPAN, SPAN_STARTS, put, slack, table
from corner_metadrive.scene import DT, STEPS, Floats, History

BRAKING, SPEEDING_UP, SIDEWAYS = 7.0, 4.0, 3.0  # m/s²: together they stay under 8
STEEPEST = 0.35  # lateral over longitudinal speed
CLEARANCE = 0.1  # m between boxes (paper Eq. 20)
ROAD_MARGIN = 0.002  # m
SLOW = 8.0  # m/s: a faster vehicle is too far from reversing to need conditions against it
NEAR = 25.0  # m: a pair with more room than this needs no condition
DEEP = 0.4  # m: a side overlap beyond this is a lane change into someone, not wander
ROAD_FRAMES = np.arange(12, STEPS + 1, 6)  # earlier frames are beyond help from a smooth move, and are clipped


def acceleration_conditions(vehicles: np.ndarray, braking: Floats | float, speeding_up: Floats | float) -> Floats:
    """Limits on the acceleration of these vehicles, measured on a 0.2 s grid. Limits are numbers or columns."""
    who, early, late = vehicles[:, None], SPAN_STARTS[:-1] + SPAN / 2, SPAN_STARTS[1:] + SPAN / 2
    seconds = (late - early) * DT
    slowing, gaining = (late, early, -braking * seconds), (early, late, -speeding_up * seconds)
    return np.vstack([table(who, lead, who, rear, 0.0, 1.0, least) for lead, rear, least in (slowing, gaining)])


@lru_cache(maxsize=128)
def _usual_conditions(vehicles: int, braking: float, speeding_up: float) -> Floats:
    return acceleration_conditions(np.arange(vehicles), braking, speeding_up)


class Limits:
    """The limits of one history's futures. Tracks x and y are each (vehicles, frames)."""

    def __init__(
        self, history: History, along: Freedom, across: Freedom, *, ego_may_touch: bool = False,
        accelerations: Floats | None = None,
    ) -> None:  # fmt: skip
        self.history, self.along, self.across = history, along, across
        self.lengths, self.widths = history.sizes.T.copy()
        self.first = int(ego_may_touch)  # the vehicles from this one on are kept apart
        self.accelerations = (
            _usual_conditions(history.vehicles, BRAKING, SPEEDING_UP) if accelerations is None else accelerations
        )
        # A vehicle that starts beyond an edge may stay that far beyond it.
        start, edges = history.positions[:, -1, 1], history.road.lane_edges
        self.lowest = np.minimum(edges[0] + self.widths / 2 + ROAD_MARGIN, start)[:, None]
        self.highest = np.maximum(edges[-1] - self.widths / 2 - ROAD_MARGIN, start)[:, None]

    def without_separation(self) -> "Limits":
        loose = copy.copy(self)
        loose.first = self.history.vehicles
        return loose

    def repaired(self, x: Floats, y: Floats) -> tuple[Move, Floats, Floats] | None:
        """The least change that keeps to the limits: the move along x, y, and the conditions that x must still meet."""
        x, y = drivable(x, y)
        y = drivable(x, self._lateral(x, y))[1]
        rows = [self.accelerations, _apart(x, y, self.lengths, self.widths, self.first, CLEARANCE, False)]
        slow = np.flatnonzero((x[:, SPAN::SPAN] - x[:, :-SPAN:SPAN]).min(axis=1) < SLOW * SPAN * DT)[:, None]
        if len(slow):
            rows.append(table(slow, np.arange(1, STEPS + 1), slow, np.arange(STEPS), 1.0, 0.0, 0.0))
        conditions = np.concatenate(rows)
        move = least_move(x, conditions, self.along)
        return move and (move, y, conditions)

    def kept_by(self, x: Floats, y: Floats) -> bool:
        """Whether drivable tracks, on the road already, keep to the other limits."""
        apart = _apart(x, y, self.lengths, self.widths, self.first, CLEARANCE / 4, False)
        sideways = _usual_conditions(len(y), SIDEWAYS, SIDEWAYS)
        own = min(slack(x, self.accelerations).min(), slack(y, sideways).min())
        return bool(slack(x, apart).min(initial=0.0) >= 0 and own > -0.02)

    def _lateral(self, x: Floats, y: Floats) -> Floats:
        beside = _apart(y, x, self.widths, self.lengths, self.first, CLEARANCE, True)
        if len(beside) and (deep := slack(y, beside) < -DEEP).any():
            pairs = np.unique(beside[deep][:, [LEAD, REAR]], axis=0).astype(int)
            roaming = np.abs(y - y[:, :1]).max(axis=1) * (self.across.mobility > 0)
            y = keeping_lane(self.history, y, np.unique(pairs[np.arange(len(pairs)), roaming[pairs].argmax(axis=1)]))
            beside = _apart(y, x, self.widths, self.lengths, self.first, CLEARANCE, True)
        rows = np.concatenate([_usual_conditions(len(y), SIDEWAYS, SIDEWAYS), beside])
        off_road = np.flatnonzero(((y < self.lowest) | (y > self.highest)).any(axis=1))[:, None]
        if len(off_road):
            right = table(off_road, ROAD_FRAMES, GROUND, 0, 1.0, 0.0, self.lowest[off_road, 0])
            left = table(GROUND, 0, off_road, ROAD_FRAMES, 1.0, 0.0, -self.highest[off_road, 0])
            rows = np.concatenate([rows, right, left])
        move = least_move(y, rows, self.across)
        return np.clip(move.tracks if move else y, self.lowest, self.highest)


@kernel
def drivable(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Tracks that stand where these would reverse, and move sideways only while they roll."""
    x, y, wanted = x.copy(), y.copy(), x
    for vehicle in range(len(x)):
        held_back = 0.0
        for frame in range(1, x.shape[1]):
            held_back += max(wanted[vehicle, frame - 1] - wanted[vehicle, frame], 0.0)
            x[vehicle, frame] = max(wanted[vehicle, frame] + held_back, x[vehicle, frame - 1])
            most = STEEPEST * (x[vehicle, frame] - x[vehicle, frame - 1])
            y[vehicle, frame] = min(max(y[vehicle, frame], y[vehicle, frame - 1] - most), y[vehicle, frame - 1] + most)
    return x, y


@kernel
def _apart(
    along: Floats, across: Floats, extents: Floats, breadths: Floats, first: int, clearance: float, only_clean: bool
) -> Floats:
    """While two boxes are level on one axis, they keep their order on the other (paper Eq. 20).

    With `only_clean`, a spell that begins with the boxes overlapping is left to the other axis.
    """
    rows, count = np.empty((256, COLUMNS)), 0
    for a in range(first, len(along)):
        for b in range(a + 1, len(along)):
            extent, breadth = (extents[a] + extents[b]) / 2, (breadths[a] + breadths[b]) / 2
            # A pair that starts closer than the clearance is not asked for more than it has.
            room, side_room = abs(along[a, 0] - along[b, 0]) - extent, abs(across[a, 0] - across[b, 0]) - breadth
            least = extent + (min(clearance, room / 2) if room > 0 else clearance)
            level = breadth + (min(clearance, side_room) / 4 if side_room > 0 else 0.0)
            if len(rows) < count + STEPS + 1:
                rows = _grown(rows)
            lead, rear, was_level, skipped = a, b, False, False
            for frame in range(STEPS + 1):
                is_level = abs(across[a, frame] - across[b, frame]) <= level
                if is_level and not was_level:
                    lead, rear = (a, b) if along[a, frame] > along[b, frame] else (b, a)
                    skipped = only_clean and along[lead, frame] - along[rear, frame] < extent
                due = is_level != was_level or (is_level and (frame % SPAN == 0 or frame == STEPS))
                if due and frame > 0 and not skipped and along[lead, frame] - along[rear, frame] < least + NEAR:
                    count = put(rows, count, lead, float(frame), rear, float(frame), least, False)
                was_level = is_level
    return rows[:count]


@kernel
def _grown(rows: Floats) -> Floats:
    larger = np.empty((2 * len(rows), COLUMNS))
    for i in range(len(rows)):
        for column in range(COLUMNS):
            larger[i, column] = rows[i, column]
    return larger
