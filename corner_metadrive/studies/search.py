"""The demand up to which a planner copes, or each history's lowest failing percentile. The failures become a suite."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.gate.frozen import SCENARIOS, save_suite
from corner_metadrive.gate.suite import FILE
from corner_metadrive.options import WORLD_OPTIONS, RunOptions
from corner_metadrive.request import RequestGrid, checked_grids, in_parts
from corner_metadrive.runs import folder as run_folder
from corner_metadrive.runs.events import EVENTS, FAILURES
from corner_metadrive.runs.inputs import short_hash
from corner_metadrive.runs.rows import episode_table
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import Scenario
from corner_metadrive.sim.outcome import describe_collision
from corner_metadrive.storage import require_vacant
from corner_metadrive.studies.coping import TOLERANCE, Coping, check_tolerance
from corner_metadrive.studies.percentile_search import GRID, lowest_failures
from corner_metadrive.studies.sweep import Histories, run_scenarios, with_histories
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.runner import Content, Runner

LEVELS = tuple(map(float, range(11)))  # m/s², in the first round
FINER = (-0.5, -0.25, 0.25, 0.5)  # m/s² around what that finds, in the second
LEVEL_HISTORIES, PERCENTILE_DRAWS = 200, 3  # by default
SHOWN = 20  # lines of the ranking
RANKING, RUN = "ranking.parquet", "run"
UNFINISHED = "unfinished-search"  # holds a run for each round, so that a search resumes as a sweep does
# For each event, the suite's metric that it raises above zero.
GATED_BY = dict.fromkeys(EVENTS, "collision") | {"at_fault_front": "at_fault", "pet_under_1s": "pet_shortfall"}
GATED_BY |= {name: name for name in ("at_fault", "preventable", "off_road", "hard_brake")}

Failing = list[tuple[Scenario, float | None]]  # one for each history, the mildest first; with the p that passed below


@dataclass(frozen=True)
class Search:
    """`ranking` has a row per history that failed, the mildest request first: `run`'s row, and `passed_below`."""

    ranking: pl.DataFrame
    run: Run | None  # of the failing scenarios
    suite: Path | None
    histories: int
    failure: str
    notices: Sequence[str]
    coping: Coping | None = None  # of a search by demand

    def __str__(self) -> str:
        found = f"The planner failed ({self.failure}) in {len(self.ranking)} of {self.histories} histories"
        lines = [*self.notices, f"{found}, at p from {GRID[0]} to {GRID[-1]}."]
        if self.coping:
            lines[-1:] = [f"The planner {self.coping.answer}.", "", str(self.coping), "", f"{found}."]
        if self.run is None:
            return "\n".join([*lines, "There is no suite to save."])
        asked = ["Demand\nm/s²", "Threat"] if self.coping else ["Fails\nat p", "Passed\nat p", "Target\ns"]
        headings = ["Episode", *asked, "Request\nmet", "What\nhappened"]
        lines += ["", text_table(headings, map(_cells, self.ranking.head(SHOWN).iter_rows(named=True))), ""]
        if flaky := int((~self.ranking["reproduced"]).sum()):
            lines += [f"{flaky} of these did not fail when driven again: the planner does not repeat itself."]
        return "\n".join([*lines, f"Replay the first: {self.run.replay_command(self.ranking['episode_id'][0])}"])


def search(
    planner: Any = "idm-mobil",
    *,
    by: str | None = None,
    failure: str = "fault",
    tolerance: float = TOLERANCE,
    risk: str | None = None,
    encounter: str | None = None,
    histories: Histories = None,
    draws: int | None = None,
    **options: Any,
) -> Search:
    """Search, and save the failing scenarios as a suite in `out`, with their run in `out`/run.

    by: "demand", or "p". That is the default with `risk`, with named histories, and on a library that needs a refit.
    options: those of `RunOptions`.
    """
    check_choice("failure", failure, FAILURES)
    check_choice("scale", by or "demand", ["demand", "p"])
    tolerance, draws = check_tolerance(tolerance), draws if draws is None else check_count("draws", draws)
    with Runner(planner, RunOptions.of(options, aim="generated")) as runner:
        _require_ours(folder := runner.folder, runner.options.overwrite)
        existed, rounds, coping = folder.exists(), _Rounds(runner, failure), None
        on_demand = risk is None and not isinstance(histories, Iterable) and runner.library.exposure
        if (by or ("demand" if on_demand else "p")) == "demand":
            (kind,) = checked_grids({"demand": LEVELS}, draws or 1, risk, encounter)
            found, coping = _by_demand(rounds, kind, LEVEL_HISTORIES if histories is None else histories, tolerance)
        else:
            (kind,) = checked_grids({"p": GRID}, draws or PERCENTILE_DRAWS, risk, encounter)
            found = _by_percentile(rounds, kind, histories)

    scenarios, passed = [scenario for scenario, _ in found], pl.Series([p for _, p in found], dtype=pl.Float64)
    notices, searched = list(rounds.notices), len(rounds.histories)
    result = Search(episode_table([]), None, None, searched, failure, notices, coping)
    if found:
        again = vars(runner.options) | {"out": folder / RUN, "overwrite": True, "resume": False, "progress": False}
        run = run_scenarios(planner, scenarios, notices=notices, **again)
        ranking = run.episodes.with_columns(passed_below=passed, reproduced=FAILURES[failure])
        write_table(folder / RANKING, ranking)
        about = (
            f"The lowest {kind.by} at which {run.planner} fails ({failure}), in {len(found)} of {searched} histories"
        )
        limits = {GATED_BY[failure]: 0.0} if failure in GATED_BY else {}
        save_suite(folder, scenarios, notices, description=about, limits=limits, **runner.options.values(WORLD_OPTIONS))
        result = replace(result, ranking=ranking, run=run, suite=folder)
    else:
        run_folder.clear(folder / RUN)  # that of a search which was overwritten
    shutil.rmtree(folder / UNFINISHED)
    if not (existed or any(folder.iterdir())):
        folder.rmdir()
    return result


class _Rounds:
    """Drives a search's rounds, each as a run of its own."""

    def __init__(self, runner: Runner, failure: str) -> None:
        self.runner, self.failure, self._numbers = runner, failure, count(1)
        self.histories: set[int] = set()  # the keys of those that were driven
        self.notices: dict[str, None] = {}  # the library's, and any on kept episodes or failed batches

    def drive(self, grids: list[RequestGrid]) -> tuple[Run, list[Scenario]]:
        """The round's run, and the scenarios in which the planner failed."""
        runner, number, kind = self.runner, next(self._numbers), grids[0]
        histories = [history for grid in grids for history in grid.histories]
        settings = runner.origin(histories) | {"draws": len(kind.draws), "risk": kind.risk, "encounter": kind.encounter}
        settings |= {"failure": self.failure, "by": kind.by, "asked": short_hash([grid.values for grid in grids])}
        content = Content(runner.library.notices, settings, requested=in_parts(grids))
        clear = partial(_clear, runner.folder) if number == 1 else None
        run = runner.run(content, reuse=True, step=f"{UNFINISHED}/round-{number}", clear=clear)
        self.histories.update(history.key for history in histories)
        self.note(run.notices)
        return run, list(map(run.scenario, run.episodes.filter(FAILURES[self.failure])["episode_id"]))

    def note(self, notices: Iterable[str]) -> None:
        self.notices.update(dict.fromkeys(notices))


def _by_demand(rounds: _Rounds, kind: RequestGrid, histories: Histories, tolerance: float) -> tuple[Failing, Coping]:
    library, tables, failing = rounds.runner.library, [], list[Scenario]()
    every: list[RequestGrid] = []

    def drive(levels: Sequence[float]) -> Coping:
        grids = with_histories(rounds.runner, histories, replace(kind, values=levels), exactly=False)
        run, failed = rounds.drive(grids)
        columns: dict[str, Any] = {"failed": FAILURES[rounds.failure], "band": "requested_demand", "weight": 1.0}
        # A missed request has another demand than its band.
        tables.append(run.episodes.filter("request_met").select("demand", "cluster", **columns))
        if not sum(map(len, tables)):
            raise InputError("No request of the search could be met. Leave out `histories` or `encounter`.")
        failing.extend(failed)
        every.extend(grids)
        return Coping.of(pl.concat(tables), rounds.failure, tolerance, library.exposure, kind.encounter)

    coping = drive(LEVELS)
    if coping.crosses and coping.up_to:
        finer = {round(4 * coping.up_to) / 4 + step for step in (0.0, *FINER)} - set(LEVELS)
        coping = drive(sorted(level for level in finer if LEVELS[0] < level < LEVELS[-1]))
    # What is in doubt at the first level beyond the answer bears on the answer.
    beyond = [grid for grid in every if grid.histories and max(grid.values) >= coping.up_to] or every
    nearest = min(beyond, key=lambda grid: max(grid.values))
    rounds.note(library.notices_for(replace(nearest, values=[max(nearest.values)])))
    mildest = {each.history.key: each for each in sorted(failing, key=_mildness, reverse=True)}
    return [(each, None) for each in sorted(mildest.values(), key=_mildness)], coping


def _mildness(scenario: Scenario) -> tuple[float, int, int]:
    return scenario.level or 0.0, scenario.history.number, scenario.draw


def _by_percentile(rounds: _Rounds, kind: RequestGrid, histories: Histories) -> Failing:
    chosen = with_histories(rounds.runner, histories, kind)[0].histories

    def trial(asked: dict[int, Sequence[float]]) -> Iterator[tuple[int, Scenario]]:
        grids = [replace(kind, histories=[chosen[index]], values=ps) for index, ps in asked.items()]
        indices = {chosen[index].key: index for index in asked}
        return ((indices[scenario.history.key], scenario) for scenario in rounds.drive(grids)[1])

    found = lowest_failures(len(chosen), trial)
    # The lowest p that the data cannot support speaks for those above it.
    rounds.note(rounds.runner.library.tail_notices((each.p or 0.0 for each, _ in found), kind.risk)[:1])
    return found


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


def _cells(row: dict[str, Any]) -> list[str]:
    happened = row["error"] or ("off the road" if row["off_road"] else f"PET {row['pet']:.2f} s")
    if row["collision"] not in (None, "none"):
        happened = describe_collision(row)
    met = "scripted crash" if row["scripted_crash"] else "yes" if row["request_met"] else "no"
    if row["requested_demand"] is not None:
        return [row["episode_id"], f"{row['demand']:.2f}", row["threat"], met, happened[:50]]
    passed = "-" if row["passed_below"] is None else f"{row['passed_below']:g}"
    return [row["episode_id"], f"{row['p']:g}", passed, f"{row['target']:.2f}", met, happened[:50]]
