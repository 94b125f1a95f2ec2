"""Per history, the lowest percentile at which a planner fails."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.gate.frozen import SCENARIOS, save_suite
from corner_metadrive.gate.suite import FILE
from corner_metadrive.options import WORLD_OPTIONS, RunOptions
from corner_metadrive.request import checked_grids, in_parts
from corner_metadrive.runs import folder as run_folder
from corner_metadrive.runs.events import AVOIDABLE_AT_FAULT, BROKEN, CUT_SHORT, EVENTS, OFF_ROAD
from corner_metadrive.runs.inputs import short_hash
from corner_metadrive.runs.rows import episode_table
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import Scenario
from corner_metadrive.sim.outcome import describe_collision
from corner_metadrive.storage import require_vacant
from corner_metadrive.studies.sweep import Histories, choose_histories, run_scenarios
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.runner import Content, Runner

GRID = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
ROUNDS = 2  # of refinement
CUTS = 4  # that each round cuts the gap below the lowest failure into
SHOWN = 20  # lines of the ranking
RANKING, RUN = "ranking.parquet", "run"
UNFINISHED = "unfinished-search"  # holds a run for each round, so that a search resumes as a sweep does
FAILURES = {"fault": AVOIDABLE_AT_FAULT | OFF_ROAD, **EVENTS}  # an episode that cannot be driven always fails
FAILURES["pet_under_1s"] |= CUT_SHORT
# For each event, the suite's metric that it raises above zero.
GATED_BY = dict.fromkeys(EVENTS, "collision") | {name: name for name in ("at_fault", "off_road", "hard_brake")}
GATED_BY["pet_under_1s"] = "pet_shortfall"

# Takes the percentiles to try, by history; gives the scenarios in which the planner failed.
Trial = Callable[[dict[int, Sequence[float]]], Iterable[tuple[int, Scenario]]]


@dataclass(frozen=True)
class Search:
    """`ranking` has a row per history that failed, the lowest p first: `run`'s row, and `passed_below`."""

    ranking: pl.DataFrame
    run: Run | None  # of the failing scenarios
    suite: Path | None
    histories: int
    failure: str
    notices: Sequence[str]

    def __str__(self) -> str:
        found = f"The planner failed ({self.failure}) in {len(self.ranking)} of {self.histories} histories"
        lines = [*self.notices, f"{found}, at p from {GRID[0]} to {GRID[-1]}."]
        if self.run is None:
            return "\n".join([*lines, "There is no suite to save."])
        headings = ["Episode", "Fails\nat p", "Passed\nat p", "Target\ns", "Request\nmet", "What\nhappened"]
        lines += ["", text_table(headings, map(_cells, self.ranking.head(SHOWN).iter_rows(named=True))), ""]
        if flaky := int((~self.ranking["reproduced"]).sum()):
            lines += [f"{flaky} of these did not fail when driven again: the planner does not repeat itself."]
        return "\n".join([*lines, f"Replay the first: {self.run.replay_command(self.ranking['episode_id'][0])}"])


def search(
    planner: Any = "idm-mobil",
    *,
    failure: str = "fault",
    risk: str | None = None,
    encounter: str | None = None,
    histories: Histories = None,
    draws: int = 3,
    **options: Any,
) -> Search:
    """Search each history, and save the failing scenarios as a suite in `out`, with their run in `out`/run.

    `options` are those of `RunOptions`.
    """
    check_choice("failure", failure, FAILURES)
    fails = (FAILURES[failure] | BROKEN).fill_null(False)
    (grid,) = checked_grids({"p": GRID}, check_count("draws", draws), risk, encounter)
    with Runner(planner, RunOptions.of(options, aim="generated")) as runner:
        _require_ours(folder := runner.folder, runner.options.overwrite)
        existed = folder.exists()
        library, chosen, rounds = runner.library, choose_histories(runner, histories, grid), count(1)
        settings = runner.origin(chosen) | {"draws": int(draws), "risk": grid.risk, "encounter": encounter}
        noted: dict[str, None] = {}  # by the rounds: the library's notices, and any on kept episodes or failed batches

        def trial(asked: dict[int, Sequence[float]]) -> Iterator[tuple[int, Scenario]]:
            grids = [replace(grid, histories=[chosen[index]], values=ps) for index, ps in asked.items()]
            about = settings | {"failure": failure, "asked": short_hash(asked)}
            content = Content(library.notices, about, requested=in_parts(grids))
            step = f"{UNFINISHED}/round-{(number := next(rounds))}"
            run = runner.run(content, reuse=True, step=step, clear=partial(_clear, folder) if number == 1 else None)
            noted.update(dict.fromkeys(run.notices))
            failing = map(run.scenario, run.episodes.filter(fails)["episode_id"])
            indices = {chosen[index].key: index for index in asked}
            return ((indices[scenario.history.key], scenario) for scenario in failing)

        found = lowest_failures(len(chosen), trial)

    scenarios, passed = [scenario for scenario, _ in found], pl.Series([p for _, p in found], dtype=pl.Float64)
    # The lowest p that the data cannot support speaks for those above it.
    notices = [*noted, *library.tail_notices((each.p or 0.0 for each in scenarios), grid.risk)[:1]]
    result = Search(episode_table([]), None, None, len(chosen), failure, notices)
    if found:
        again = vars(runner.options) | {"out": folder / RUN, "overwrite": True, "resume": False, "progress": False}
        run = run_scenarios(planner, scenarios, notices=notices, **again)
        ranking = run.episodes.with_columns(passed_below=passed, reproduced=fails)
        write_table(folder / RANKING, ranking)
        about = f"The lowest p at which {run.planner} fails ({failure}), in {len(found)} of {len(chosen)} histories"
        limits = {GATED_BY[failure]: 0.0} if failure in GATED_BY else {}
        save_suite(folder, scenarios, notices, description=about, limits=limits, **runner.options.values(WORLD_OPTIONS))
        result = replace(result, ranking=ranking, run=run, suite=folder)
    else:
        run_folder.clear(folder / RUN)  # that of a search which was overwritten
    shutil.rmtree(folder / UNFINISHED)
    if not (existed or any(folder.iterdir())):
        folder.rmdir()
    return result


def _require_ours(folder: Path, overwrite: bool) -> None:
    run_folder.require_ours(folder / RUN)
    if all((folder / name).is_file() for name in ("suite.json", RANKING)):
        if not overwrite:
            raise InputError(f"{folder} holds a finished search. Choose another folder, or give --overwrite.")
    elif not (folder / UNFINISHED).is_dir():
        require_vacant(folder)


def _clear(folder: Path) -> None:
    """Delete an earlier search's suite, the manifest first, and its rounds. The folder stays known as a search's."""
    (folder / UNFINISHED).mkdir(parents=True, exist_ok=True)
    for name in ("suite.json", FILE, SCENARIOS, RANKING):
        (folder / name).unlink(missing_ok=True)
    for round_folder in list((folder / UNFINISHED).glob("round-*")):
        shutil.rmtree(round_folder)


def lowest_failures(histories: int, trial: Trial) -> list[tuple[Scenario, float | None]]:
    """Each history's failure of lowest p, with the highest p tried below it; the lowest failure first.

    Failure need not be monotone in p. So the whole grid is tried, and each refinement tries several points at once.
    """
    tried: dict[int, set[float]] = {index: set() for index in range(histories)}
    lowest: dict[int, Scenario] = {}

    def order(scenario: Scenario) -> tuple[float, int]:
        return scenario.p or 0.0, scenario.draw

    def passed_below(index: int) -> float | None:
        return max((p for p in tried[index] if p < order(lowest[index])[0]), default=None)

    def between(index: int) -> list[float]:
        return np.linspace(passed_below(index) or 0.0, order(lowest[index])[0], CUTS + 1)[1:-1].round(6).tolist()

    asked: dict[int, Sequence[float]] = dict.fromkeys(tried, GRID)
    for _ in range(1 + ROUNDS):
        for index, scenario in trial(asked) if asked else ():
            lowest[index] = min(scenario, lowest.get(index, scenario), key=order)
        for index, percentiles in asked.items():
            tried[index].update(percentiles)
        asked = {index: between(index) for index in sorted(lowest)}
    ranked = sorted(lowest, key=lambda index: (order(lowest[index])[0], index))
    return [(lowest[index], passed_below(index)) for index in ranked]


def _cells(row: dict[str, Any]) -> list[str]:
    happened = row["error"] or ("off the road" if row["off_road"] else f"PET {row['pet']:.2f} s")
    if row["collision"] not in (None, "none"):
        happened = describe_collision(row)
    met = "scripted crash" if row["scripted_crash"] else "yes" if row["request_met"] else "no"
    passed = "-" if row["passed_below"] is None else f"{row['passed_below']:g}"
    return [row["episode_id"], f"{row['p']:g}", passed, f"{row['target']:.2f}", met, happened[:50]]
