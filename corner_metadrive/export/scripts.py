"""What every simulator's export says about a scenario, whatever its format."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

import numpy as np

from corner_metadrive.scene import DT, Floats, Scenario
from corner_metadrive.sim.poses import COLUMNS, write_script

ROAD_BEHIND = 50.0  # m behind the last vehicle
ROAD_AHEAD = 150.0  # m beyond the furthest that any is scripted to get, for an ego that drives faster


@dataclass(frozen=True, eq=False)
class Script:
    episode_id: str
    scenario: Scenario
    notice: str

    @property
    def file_stem(self) -> str:
        return quote(self.episode_id, safe="=")

    @property
    def names(self) -> list[str]:
        """A vehicle's number is its row in the scenario, like the episode table's `witness`."""
        return ["Ego", *(f"Vehicle{row}" for row in range(1, self.scenario.history.vehicles))]

    @property
    def times(self) -> Floats:
        return np.arange(self.scenario.positions.shape[1], dtype=np.float64) * DT

    @cached_property
    def states(self) -> Floats:
        """(vehicles, frames, columns of `sim.poses`): as an episode shows them, the generated ego included."""
        states = np.empty((len(self.times), self.scenario.history.vehicles, COLUMNS))
        write_script(states, self.scenario)
        return states.swapaxes(0, 1)

    @cached_property
    def past(self) -> Floats:
        """(vehicles, 13, 4): the history's x, y, vx, vy."""
        return np.concatenate([self.scenario.history.positions, self.scenario.history.velocities], axis=-1)

    @property
    def road_span(self) -> tuple[float, float]:
        x = self.scenario.positions[..., 0]
        return float(np.floor(x.min() - ROAD_BEHIND)), float(np.ceil(x.max() + ROAD_AHEAD))

    @property
    def request(self) -> dict[str, str | int | float]:
        """What was asked for and what was generated, under the episode table's names. Null values are left out."""
        scenario = self.scenario
        values: dict[str, str | int | float | None] = {
            "episode_id": self.episode_id,
            "history": scenario.history.number,
            "p": scenario.p,
            "target": scenario.target,
            "draw": scenario.draw,
            "risk": scenario.risk,
            "requested_encounter": scenario.encounter,
            "request_met": None if scenario.request_met is None else bool(scenario.request_met),
            "generated_value": scenario.value,
            "generated_percentile": float(scenario.realized),
        }
        return {name: value for name, value in values.items() if value is not None}
