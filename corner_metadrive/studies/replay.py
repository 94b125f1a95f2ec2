"""Drive one stored episode again, under the settings of its run."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from corner_metadrive.options import STORED_OPTIONS, RunOptions
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.runs.run import Run
from corner_metadrive.studies.sweep import run_scenarios
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.driver import Driver
from corner_metadrive.workers.job import make_job

SHOWN = (
    "status", "duration", "collision", "contact_time", "impact_speed", "at_fault", "fault_rule", "avoidable", "escape",
    "careful_driver_avoids", "careful_driver_got_past", "off_road", "hard_brake", "min_acceleration", "pet",
    "percentile", "min_ttc", "min_gap", "encounter", "progress",
)  # fmt: skip


def replay(
    run: Run, episode_id: str, planner: PlannerSpec, *, timeout: float | None = None, out: Path | None = None
) -> Run:
    """A run of that one episode. It is supervised as in a sweep, so hangs and crashes are reported."""
    settings: dict[str, Any] = _kept(run) | ({} if timeout is None else {"timeout": timeout})
    scenarios = [run.scenario(episode_id)]
    return run_scenarios(planner, scenarios, notices=run.notices, out=out, workers=1, progress=False, **settings)


def replay_here(run: Run, episode_id: str, planner: PlannerSpec) -> dict[str, Any]:
    """The episode's row, driven in this process, untimed: breakpoints work, and exceptions come through."""
    with closing(Driver(make_job(planner, RunOptions(**_kept(run))))) as driver:
        driver.prepare()
        return driver.roll_out([run.scenario(episode_id)])[0].metrics


def side_by_side(rows: Mapping[str, dict[str, Any]]) -> str:
    """The columns that tell what happened, for rows of the episode table by heading."""
    lines = [[name, *(_cell(row[name]) for row in rows.values())] for name in SHOWN]
    return text_table(["", *rows], [line for line in lines if set(line[1:]) != {"-"}])


def _kept(run: Run) -> dict[str, Any]:
    return {name: run.settings[name] for name in STORED_OPTIONS if name != "aim"}  # its scenarios are aimed already


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
