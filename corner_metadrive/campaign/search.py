"""Per history, the lowest percentile at which a planner fails."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.campaign.conduct import folder_for
from corner_metadrive.campaign.events import EVENTS, GATED_BY
from corner_metadrive.campaign.gate_metrics import AVOIDABLE_AT_FAULT, BROKEN, OFF_ROAD
from corner_metadrive.campaign.job import Driving, make_job
from corner_metadrive.campaign.pool import Pool, open_pool
from corner_metadrive.campaign.requests import Requests, check_count, check_episodes, choose_histories, in_parts, pieces
from corner_metadrive.campaign.rows import episode_table
from corner_metadrive.campaign.run import Run
from corner_metadrive.campaign.suite_frozen import save_suite
from corner_metadrive.campaign.summary import text_table
from corner_metadrive.campaign.sweep import notices_of, run_scenarios
from corner_metadrive.episode.outcome import describe_collision
from corner_metadrive.errors import InputError
from corner_metadrive.library.library import Library
from corner_metadrive.library.scenario_store import read_scenarios, write_table
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.progress import tracked
from corner_metadrive.scene import History, Scenario
from corner_metadrive.storage import require_vacant

GRID = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
ROUNDS = 2  # of refinement
STEPS = 4  # that each round cuts the gap below the lowest failure into
SHOWN = 20  # lines of the ranking
PARTS_AT_ONCE = 32  # held in memory
FAILURES = {"fault": AVOIDABLE_AT_FAULT | OFF_ROAD, **EVENTS}  # an episode that cannot be driven always fails
FAILURES["pet_under_1s"] |= OFF_ROAD  # it has no PET, and must not pass for safe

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
    notices: list[str]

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
    data: str | Path | Library | None = None,
    models: str | Path | None = None,
    histories: int | Sequence[int | History] | None = None,
    draws: int = 3,
    split: str = "test",
    risk: str = "pet",
    encounter: str | None = None,
    planner_args: dict[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "cpu",
    out: str | Path | None = None,
    progress: bool = True,
    **rules: Any,
) -> Search:
    """Search each history, and save the failing scenarios as a suite in `out`, with their run in `out`/run.

    `rules` are a sweep's sim, traffic, physics, timeout and seed.
    """
    if failure not in FAILURES:
        raise InputError(f"Unknown failure {failure!r}. Choose one of {', '.join(FAILURES)}.")
    spec, driving, folder = PlannerSpec(planner, planner_args), Driving(aim="generated", **rules), folder_for(out)
    fails, draws = (FAILURES[failure] | BROKEN).fill_null(False), check_count("draws", draws)
    require_vacant(folder)
    library = Library.open(data, device=device, models=models)
    chosen = choose_histories(library, histories, split, driving.seed, risk=risk, encounter=encounter)
    check_episodes(episodes := len(chosen) * len(GRID) * draws)

    with open_pool(make_job(spec, driving, library, device), episodes, workers, ray) as pool:

        def trial(asked: dict[int, Sequence[float]]) -> Iterator[tuple[int, Scenario]]:
            requests = [
                Requests([chosen[index]], "p", ps, range(draws), risk, encounter) for index, ps in asked.items()
            ]
            indices = {chosen[index].key: index for index in asked}
            return ((indices[each.history.key], each) for each in _failing(pool, requests, fails, progress))

        found = lowest_failures(len(chosen), trial)

    unsupported = [each.p for each, _ in found if each.p and library.tail_notice(each.p, risk)]
    notices = notices_of(library, unsupported[:1], risk)  # the lowest speaks for those above it
    if not found:
        return Search(episode_table([]), None, None, len(chosen), failure, notices)
    scenarios, passed = zip(*found, strict=True)
    about = f"The lowest p at which {spec.name} fails ({failure}), in {len(found)} of {len(chosen)} histories"
    limits = {GATED_BY[failure]: 0.0} if failure in GATED_BY else {}
    save_suite(
        folder,
        scenarios,
        notices=notices,
        traffic=driving.traffic,
        physics=driving.physics,
        description=about,
        limits=limits,
    )
    run = run_scenarios(
        spec, scenarios, notices=notices, out=folder / "run", workers=workers, ray=ray, progress=False, **rules
    )
    ranking = run.episodes.with_columns(passed_below=pl.Series(passed, dtype=pl.Float64), reproduced=fails)
    write_table(folder / "ranking.parquet", ranking)
    return Search(ranking, run, folder, len(chosen), failure, notices)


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
        return np.linspace(passed_below(index) or 0.0, order(lowest[index])[0], STEPS + 1)[1:-1].round(6).tolist()

    asked: dict[int, Sequence[float]] = dict.fromkeys(tried, GRID)
    for _ in range(1 + ROUNDS):
        for index, scenario in trial(asked) if asked else ():
            lowest[index] = min(scenario, lowest.get(index, scenario), key=order)
        for index, percentiles in asked.items():
            tried[index].update(percentiles)
        asked = {index: between(index) for index in sorted(lowest)}
    ranked = sorted(lowest, key=lambda index: (order(lowest[index])[0], index))
    return [(lowest[index], passed_below(index)) for index in ranked]


def _failing(pool: Pool, requests: Sequence[Requests], fails: pl.Expr, progress: bool) -> Iterator[Scenario]:
    for parts in pieces(in_parts(requests), PARTS_AT_ONCE):
        files = dict(tracked(pool.generate(enumerate(parts)), "Generating", len(parts), progress))
        stored = ((part, dict(enumerate(read_scenarios(file)))) for part, file in files.items())
        pairs = (
            pair for some in pool.drive(stored) for pair in zip(some.scenarios.values(), some.results, strict=True)
        )
        total = sum(len(requests) for part in parts for requests in part)
        scenarios, results = zip(*tracked(pairs, "Driving", total, progress), strict=True)
        yield from compress(scenarios, episode_table([result.row for result in results]).select(fails).to_series())


def _cells(row: dict[str, Any]) -> list[str]:
    happened = row["error"] or ("off the road" if row["off_road"] else f"PET {row['pet']:.2f} s")
    if row["collision"] not in (None, "none"):
        happened = describe_collision(row)
    met = "scripted crash" if row["scripted_crash"] else "yes" if row["request_met"] else "no"
    passed = "-" if row["passed_below"] is None else f"{row['passed_below']:g}"
    return [row["episode_id"], f"{row['p']:g}", passed, f"{row['target']:.2f}", met, happened[:50]]
