"""Sweeps: one planner, driven through many requested futures."""

from collections.abc import Iterable, Sequence
from typing import Any

from corner_metadrive.errors import InputError, check_count
from corner_metadrive.library.card import uncalibrated
from corner_metadrive.options import RunOptions
from corner_metadrive.request import PAPER_REQUESTS, RequestGrid, check_episodes, checked_grids, in_parts, pieces
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import content_hash
from corner_metadrive.scene import History, Scenario
from corner_metadrive.workers.runner import Content, Runner

PAPER_HISTORIES = 96

Histories = int | Sequence[int | History] | None


def sweep(
    planner: Any = "idm-mobil",
    *,
    p: float | Sequence[float] | None = None,
    risk: str | None = None,
    encounter: str | None = None,
    histories: Histories = None,
    draws: int = 3,
    **options: Any,
) -> Run:
    """Drive a planner through the recorded future of each history, then through `draws` futures for each request.

    planner: a name as on the command line, a class, an instance or a function. It runs in worker processes.
    p: the percentiles; or give seconds by the name of a measure, as in `pet=[0.5, 1]`. By default, the paper's five.
    histories: how many to sample (96 by default), or the histories themselves, or their ids.
    options: those of `RunOptions`.
    """
    seconds = {name: values for name in RISKS if (values := options.pop(name, None)) is not None}
    asked = {"p": PAPER_REQUESTS if p is None and not seconds else p, **seconds}
    grids = checked_grids(asked, check_count("draws", draws), risk, encounter)
    risk = grids[0].risk
    with Runner(planner, RunOptions.of(options)) as runner:
        library, chosen = runner.library, choose_histories(runner, histories, grids[0])
        grids, own = [grid.over(chosen) for grid in grids], [history for history in chosen if history.id >= 0]
        asked = {grid.by: grid.values for grid in grids if grid.values}
        settings = runner.origin(chosen) | asked | {"draws": int(draws), "risk": risk, "encounter": encounter}
        notices = library.notices + library.tail_notices(asked.get("p", ()), risk)
        notices += [uncalibrated(library.source.name)] * (len(own) < len(chosen))
        content = Content(notices, settings, requested=in_parts([RequestGrid(own, risk=risk), *grids]))
        run = runner.run(content, reuse=True)
    if runner.options.progress:
        print(run)
    return run


def run_scenarios(planner: Any, scenarios: Sequence[Scenario], *, notices: Sequence[str] = (), **options: Any) -> Run:
    """Drive a planner through frozen scenarios, a row each, in their order. `options` are those of `RunOptions`."""
    check_episodes(len(scenarios))
    with Runner(planner, RunOptions.of(options, aim="generated")) as runner:
        return runner.run(Content(notices, {"frozen_hash": content_hash(scenarios)}, frozen=pieces(scenarios)))


def choose_histories(runner: Runner, histories: Histories, kind: RequestGrid) -> list[History]:
    """A balanced sample of so many, or the ones that are named. None: the paper's 96, or all if there are fewer."""
    library, options = runner.library, runner.options
    if isinstance(histories, Iterable) and not isinstance(histories, str):
        return [each if isinstance(each, History) else library.history(each) for each in histories]
    count = PAPER_HISTORIES if histories is None else check_count("histories", histories)
    try:
        return library.sample(count, options.split, options.seed, risk=kind.risk, encounter=kind.encounter)
    except InputError:
        if histories is not None:
            raise
        return library.sample(None, options.split, options.seed, risk=kind.risk, encounter=kind.encounter)
