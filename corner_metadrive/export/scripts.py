"""What every simulator's export says about a scenario, whatever its format."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

import numpy as np

from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.scene import DT, Floats, Scenario
from corner_metadrive.sim.outcome import request_columns
from corner_metadrive.sim.poses import COLUMNS, VX, write_script

ROAD_BEHIND = 50.0  # m behind the last vehicle
ROAD_AHEAD = 150.0  # m beyond the furthest that any gets, for an ego that speeds up
REQUEST = [
    "episode_id", "kind", "name", "family", "parameters", "history", "p", "target", "draw", "risk",
    "requested_encounter", "request_met", "generated_value", "generated_percentile", "requested_rarity",
    "requested_demand", "demand", "rarity", "rarity_is_bound", "threat",
]  # fmt: skip


def one_line(text: str) -> str:
    """Users' text as XML can hold it."""
    return "".join(c if c.isprintable() else " " for c in text)


@dataclass(frozen=True, eq=False)
class Script:
    episode_id: str
    scenario: Scenario
    notice: str
    ego: Vehicle = RECORDED_EGO

    @property
    def file_stem(self) -> str:
        """Letters of any script stay as they are: escaped, a name in Chinese would be too long for a file."""
        return "".join(c if c.isalnum() else quote(c, safe="=+") for c in self.episode_id)

    @property
    def title(self) -> str:
        return one_line(f"Episode {self.episode_id}. {self.notice}".strip())

    @cached_property
    def vehicles(self) -> list[dict[str, float]]:
        """The ego's figures as it was driven, then typical ones for each other vehicle's size."""
        ego, *others = self.scenario.sizes.tolist()
        return [vars(self.ego.in_place_of(*ego)), *(vars(RECORDED_EGO.in_place_of(*size)) for size in others)]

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
        unbraked = x[0, 0] + self.states[0, 0, VX] * self.scenario.duration  # the scripted ego may stop far sooner
        return float(np.floor(x.min() - ROAD_BEHIND)), float(np.ceil(max(x.max(), unbraked) + ROAD_AHEAD))

    @property
    def request(self) -> dict[str, str | int | float]:
        """What was asked for and what was generated, under the episode table's names. Null values are left out."""
        row = request_columns(self.scenario) | {"episode_id": self.episode_id}
        return {name: np.asarray(row[name]).item() for name in REQUEST if row[name] is not None}
