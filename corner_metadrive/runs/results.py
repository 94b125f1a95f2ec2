"""What a worker hands back for an episode."""

from dataclasses import dataclass
from typing import Any

from corner_metadrive.scene import Scenario
from corner_metadrive.sim import outcome

TIMING_COLUMNS = ("planner_step_ms", "planner_max_step_ms")  # the only ones that differ when a run is repeated


@dataclass
class Result:
    """One episode, driven or failed."""

    row: dict[str, Any]
    driven: outcome.Outcome | None = None  # for its tracks
    traceback: str | None = None
    aimed: Scenario | None = None  # replaces the scenario that was handed out


@dataclass(frozen=True)
class Failure:
    """Why some episodes could not be driven."""

    status: str  # error, bad_action, timeout or crashed
    error: str  # one line
    traceback: str
    aimed: Scenario | None = None  # the candidate that the planner failed on

    def result(self, scenario: Scenario) -> Result:
        row = outcome.request_columns(self.aimed or scenario) | {"status": self.status, "error": self.error}
        return Result(row, traceback=self.traceback, aimed=self.aimed)
