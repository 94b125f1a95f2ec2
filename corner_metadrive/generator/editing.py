"""Moving the other vehicles around an ego whose track is given: the steps from which aimed futures are searched."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from corner_metadrive.generator.basis import TIMES
from corner_metadrive.generator.guidance import Guide, Guided
from corner_metadrive.generator.lanes import glide, keeping_lane
from corner_metadrive.generator.limits import Limits
from corner_metadrive.generator.plans import cut_ins
from corner_metadrive.generator.projection import costs_alone
from corner_metadrive.risk.conditions import LEAD, REAR
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import DEFAULT_RISK, DT, HISTORY_STRIDE, Floats, Scenario

BRAKING, SPEEDING_UP = 4.0, 2.0  # m/s², unless a vehicle's history already shows more
BETWEEN_SAMPLES = 0.2  # m/s² held back, since limits are kept on a 0.2 s grid
BEYOND_HELP = 400.0  # squared surprise of a condition that only the ego could meet


@dataclass(frozen=True)
class _BestEffort(Guide):
    """The ego's track will change in answer, so what the others cannot mend now is left to it."""

    spared: tuple[int, ...] = ()  # vehicles that are not to be made the witness

    def _hit(self, value: float) -> bool:
        return True

    def _conditions(self, x: Floats, y: Floats) -> tuple[Floats, np.ndarray]:
        rows, decisive = super()._conditions(x, y)
        kept = costs_alone(x, rows, *self.limits.along[:2]) > -BEYOND_HELP
        wanted = np.isin(np.arange(len(rows)), decisive) & ~np.isin(rows[:, LEAD] + rows[:, REAR], self.spared)
        return rows[kept], np.flatnonzero(wanted[kept])


class TrafficEditor:
    """Steps for one request. Each takes positions (vehicles, frames, 2), and gives new ones or None."""

    def __init__(self, scenario: Scenario, modes: Floats) -> None:
        self.history = history = scenario.history
        shown = np.diff(history.velocities[:, ::3, 0], axis=1) / (3 * HISTORY_STRIDE * DT)
        least, most = np.minimum(shown.min(axis=1), -BRAKING), np.maximum(shown.max(axis=1), SPEEDING_UP)
        limits = Limits.of(history, modes, 0.0, np.column_stack([least + BETWEEN_SAMPLES, most - BETWEEN_SAMPLES]))
        self._guide = _BestEffort(limits, risk_named(scenario.risk), 0.0, False, scenario.encounter)
        self._without_ego = Guide(replace(limits, first=1), risk_named(DEFAULT_RISK), 0.0, False)

    def mended(self, positions: Floats) -> Floats | None:
        """Within the limits, with no regard to the ego."""
        return _positions(self._without_ego.only_repaired(*_tracks(positions)))

    def towards(self, positions: Floats, target: float, spared: tuple[int, ...] = ()) -> Floats | None:
        """With the risk at `target`, as far as the others can bring that about if the ego keeps its track."""
        guide = replace(self._guide, target=target, at_ceiling=target >= self._guide.risk.cap, spared=spared)
        return _positions(guide(*_tracks(positions)))

    def slotted(self, positions: Floats, target: float, side: int) -> Iterator[Floats | None]:
        """With a neighbour moving in at `target` ahead of the ego, or behind it for `side` -1: the likeliest first."""
        if self._guide.risk.encounters:
            for plan in sorted(cut_ins(self._guide.limits, *_tracks(positions), target, side), key=attrgetter("cost")):
                yield self.towards(np.stack([plan.x, plan.y], axis=-1), target)

    def pushed(self, positions: Floats, vehicle: int, acceleration: float, start: float, end: float) -> Floats | None:
        """With one vehicle accelerating so for a while, eased in and out, and as before for the rest."""
        share = np.clip(np.minimum(TIMES - start + 0.6 * (start == 0), end - TIMES)[1:-1] / 0.8, 0.0, 1.0)
        change = share * (acceleration - np.diff(positions[vehicle, :, 0], 2) / DT**2)
        moved = positions.copy()
        moved[vehicle, 2:, 0] += change.cumsum().cumsum() * DT**2
        return self.mended(moved)

    def relaned(self, positions: Floats, vehicle: int, lanes_left: int, start: float) -> Floats | None:
        """With one vehicle keeping its lane until `start`, and then moving over, if there is such a lane."""
        road, moved = self.history.road, positions.copy()
        lane = road.lane_of(positions[vehicle, 0, 1]) + lanes_left
        if not 0 <= lane < road.lanes:
            return None
        kept = keeping_lane(self.history, positions[..., 1], [vehicle])[vehicle]
        moved[vehicle, :, 1] = glide(kept, start, 4.0, road.lane_centres[lane])
        return self.mended(moved)


def _tracks(positions: Floats) -> tuple[Floats, Floats]:
    return positions[..., 0].copy(), positions[..., 1].copy()


def _positions(found: Guided | None) -> Floats | None:
    return found.positions if found and found.sound else None
