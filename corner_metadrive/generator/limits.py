"""What every generated future keeps to: acceleration, no reversing or sliding, the road, and no overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.generator.basis import LOCAL_MODES
from corner_metadrive.generator.lanes import keeping_lane
from corner_metadrive.generator.projection import Freedom, Move, keeps_to, least_move
from corner_metadrive.risk.conditions import COLUMNS, GROUND, LEAD, REAR, SPAN, put, slack, table, with_room
from corner_metadrive.scene import STEPS, Floats, History, to_frames

BRAKING, SPEEDING_UP, SIDEWAYS = 7.0, 4.0, 3.0  # m/s²: together they stay under 8
STEEPEST = 0.35  # lateral over longitudinal speed
CLEARANCE = 0.1  # m between boxes (paper Eq. 20)
ROAD_MARGIN = 0.002  # m
NEAR = 25.0  # m: a pair with more room than this needs no condition
DEEP = 0.4  # m: a side overlap beyond this is a lane change into someone, not wander
LEEWAY = 0.02  # m/s over 0.2 s, by which clipping may take a vehicle past its acceleration limit
ROAD_FRAMES = np.arange(to_frames(0.48), STEPS + 1, to_frames(0.24))  # no smooth move helps sooner, so that is clipped
NO_CONDITIONS = np.empty((0, COLUMNS))


@dataclass(frozen=True)
class Limits:
    """The limits of one history's futures. Tracks x and y are each (vehicles, frames)."""

    history: History
    along: Freedom
    across: Freedom
    first: int = 0  # the vehicles from this one on are kept apart

    @classmethod
    def of(cls, history: History, modes: Floats, ego_mobility: float, accelerations: Floats | None = None) -> "Limits":
        """`modes` are those along the road. `accelerations` (vehicles, 2) replace its usual limits."""
        mobility, unit = np.ones(history.vehicles), np.ones((history.vehicles, 1))
        mobility[0] = ego_mobility
        along = unit * (-BRAKING, SPEEDING_UP) if accelerations is None else accelerations
        across = Freedom(LOCAL_MODES, mobility, unit * (-SIDEWAYS, SIDEWAYS), False)
        return cls(history, Freedom(modes, mobility, along, True), across)

    @cached_property
    def sizes(self) -> tuple[Floats, Floats]:
        """Lengths and widths."""
        return self.history.sizes[:, 0].copy(), self.history.sizes[:, 1].copy()

    @cached_property
    def road(self) -> tuple[Floats, Floats]:
        """Each vehicle's least and greatest y. One that starts beyond an edge may stay that far beyond it."""
        start, edges = self.history.positions[:, -1:, 1], self.history.road.lane_edges
        inset = self.history.sizes[:, 1:] / 2 + ROAD_MARGIN
        return np.minimum(edges[0] + inset, start), np.maximum(edges[-1] - inset, start)

    def repaired(self, x: Floats, y: Floats) -> tuple[Move, Floats, Floats] | None:
        """The least change that keeps to the limits: the move along x, y, and the conditions that x must still meet."""
        x, y = drivable(x, y)
        if (mended := self._lateral(x, y)) is not y:
            y = drivable(x, mended)[1]
        apart = _apart(x, y, *self.sizes, self.first, CLEARANCE, False)
        move = least_move(x, apart, self.along)
        return move and (move, y, apart)

    def kept_by(self, x: Floats, y: Floats) -> bool:
        """Whether drivable tracks, on the road already, keep to the other limits."""
        apart = _apart(x, y, *self.sizes, self.first, CLEARANCE / 2, False)
        return keeps_to(x, apart, self.along, LEEWAY) and keeps_to(y, NO_CONDITIONS, self.across, LEEWAY)

    def _lateral(self, x: Floats, y: Floats) -> Floats:
        (lengths, widths), (lowest, highest), free = self.sizes, self.road, self.across.mobility > 0
        rows = _apart(y, x, widths, lengths, self.first, CLEARANCE, True)
        if len(rows) and (deep := slack(y, rows) < -DEEP).any():
            pairs = rows[deep][:, [LEAD, REAR]].astype(int)
            roaming = np.abs(y - y[:, :1]).max(axis=1) * free
            y = keeping_lane(self.history, y, np.unique(pairs[np.arange(len(pairs)), roaming[pairs].argmax(axis=1)]))
            rows = _apart(y, x, widths, lengths, self.first, CLEARANCE, True)
        off_road = (free & ((y.min(axis=1) < lowest[:, 0]) | (y.max(axis=1) > highest[:, 0]))).nonzero()[0][:, None]
        if len(off_road):
            right = table(off_road, ROAD_FRAMES, GROUND, 0, 1.0, 0.0, lowest[off_road, 0])
            left = table(GROUND, 0, off_road, ROAD_FRAMES, 1.0, 0.0, -highest[off_road, 0])
            rows = np.concatenate([rows, right, left])
        move = least_move(y, rows, self.across)
        if not len(off_road) and (move is None or move.tracks is y):
            return y
        return np.where(free[:, None], np.clip(move.tracks if move else y, lowest, highest), y)


@kernel
def drivable(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Tracks that stand where these would reverse, and move sideways only while they roll."""
    wanted_x, wanted_y, x, y = x, y, np.empty_like(x), np.empty_like(y)
    for vehicle in range(len(x)):
        x[vehicle, 0], y[vehicle, 0], held_back = wanted_x[vehicle, 0], wanted_y[vehicle, 0], 0.0
        for frame in range(1, STEPS + 1):
            held_back += max(wanted_x[vehicle, frame - 1] - wanted_x[vehicle, frame], 0.0)
            x[vehicle, frame] = max(wanted_x[vehicle, frame] + held_back, x[vehicle, frame - 1])
            before, most = y[vehicle, frame - 1], STEEPEST * (x[vehicle, frame] - x[vehicle, frame - 1])
            y[vehicle, frame] = min(max(wanted_y[vehicle, frame], before - most), before + most)
    return x, y


@kernel
def _apart(
    along: Floats, across: Floats, extents: Floats, breadths: Floats, first: int, clearance: float, only_clean: bool
) -> Floats:
    """While two boxes are level on one axis, they keep their order on the other (paper Eq. 20).

    With `only_clean`, a spell that begins with the boxes overlapping is left to the other axis.
    """
    rows, count = np.empty((512, COLUMNS)), 0
    for a in range(first, len(along)):
        for b in range(a + 1, len(along)):
            extent, breadth = (extents[a] + extents[b]) / 2, (breadths[a] + breadths[b]) / 2
            # A pair that starts closer than the clearance is not asked for more than it has.
            room, side_room = abs(along[a, 0] - along[b, 0]) - extent, abs(across[a, 0] - across[b, 0]) - breadth
            least = extent + (min(clearance, room / 2) if room > 0 else clearance)
            level = breadth + (min(clearance, side_room) / 4 if side_room > 0 else 0.0)
            if not (_ever_within(across, a, b, level) and _ever_within(along, a, b, least + NEAR)):
                continue
            rows = with_room(rows, count, STEPS + 1)
            lead, rear, was_level, skipped = a, b, False, False
            for frame in range(STEPS + 1):
                is_level = abs(across[a, frame] - across[b, frame]) <= level
                if is_level and not was_level:
                    lead, rear = (a, b) if along[a, frame] > along[b, frame] else (b, a)
                    skipped = only_clean and along[lead, frame] - along[rear, frame] < extent
                due = is_level != was_level or (is_level and (frame % SPAN == 0 or frame == STEPS))
                if due and frame > 0 and not skipped and along[lead, frame] - along[rear, frame] < least + NEAR:
                    count = put(rows, count, lead, float(frame), rear, float(frame), least, 0.0)
                was_level = is_level
    return rows[:count]


@helper
def _ever_within(tracks: Floats, a: int, b: int, distance: float) -> bool:
    within = 0
    for frame in range(STEPS + 1):  # with no early exit, the compiler takes several frames at once
        within += abs(tracks[a, frame] - tracks[b, frame]) <= distance
    return within > 0
