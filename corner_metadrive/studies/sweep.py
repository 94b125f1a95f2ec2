"""Sweeps: one planner, driven through many requested futures."""

from collections.abc import Iterable, Sequence
from typing import Any

from corner_metadrive.designed.notices import notices_of
from corner_metadrive.errors import InputError, check_count
from corner_metadrive.library.card import uncalibrated
from corner_metadrive.notices import Notice
from corner_metadrive.options import RunOptions
from corner_metadrive.request import PAPER_REQUESTS, RequestGrid, check_episodes, checked_grids, in_parts, pieces
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import content_hash
from corner_metadrive.scene import BY_DEMAND, DESIGNED, History, Scenario
from corner_metadrive.workers.runner import Content, Runner

PAPER_HISTORIES = 96
FOREIGN = Notice.of("Percentiles are NOT calibrated", "some histories are not from the library that ranked them.")

Histories = int | Sequence[int | History] | None


def sweep(
    planner: Any = "idm-mobil",
    *,
    p: float | Sequence[float] | None = None,
    rarity: float | Sequence[float] | None = None,
    demand: float | Sequence[float] | None = None,
    risk: str | None = None,
    encounter: str | None = None,
    histories: Histories = None,
    draws: int = 3,
    **options: Any,
) -> Run:
    """Drive a planner through the recorded future of each history, then through `draws` futures for each request.

    planner: a name as on the command line, a class, an instance or a function. It runs in worker processes.
    p: the percentiles; or give seconds by the name of a measure, as in `pet=[0.5, 1]`. By default, the paper's five.
    rarity, demand: 1 moment in so many, or a braking in m/s². Each draws its own histories, and no recorded futures.
    histories: how many to sample (96 by default), or the histories themselves, or their ids.
    options: those of `RunOptions`.
    """
    asked = {"p": p, "rarity": rarity, "demand": demand} | {name: options.pop(name, None) for name in RISKS}
    asked = asked if any(values is not None for values in asked.values()) else {"p": PAPER_REQUESTS}
    kinds = checked_grids(asked, check_count("draws", draws), risk, encounter)
    risk, given = kinds[0].risk, RunOptions.of(options)
    if given.aim == "planner" and any(kind.by in BY_DEMAND for kind in kinds):
        raise InputError("A demand is the same for every planner, so there is nothing to aim. Leave out `aim`.")
    with Runner(planner, given) as runner:
        library, grids = runner.library, [grid for kind in kinds for grid in with_histories(runner, histories, kind)]
        chosen = list(dict.fromkeys(history for grid in grids for history in grid.histories))
        on_p = next((grid.histories for grid in grids if grid.by not in BY_DEMAND), ())
        asked = {kind.by: kind.over(()).values for kind in kinds if kind.values}
        settings = runner.origin(chosen) | asked | {"draws": int(draws), "risk": risk, "encounter": encounter}
        notices = library.notices + [notice for grid in grids for notice in library.notices_for(grid)]
        notices += [uncalibrated(library.source.name)] * any(history.id < 0 for history in chosen)
        empty = (grid for grid in grids if grid.by in BY_DEMAND and not grid.histories)
        notices += [Notice(f"No history can give {grid.by} = {grid.values[0]:g}.") for grid in empty]
        recorded = RequestGrid([history for history in on_p if history.id >= 0], risk=risk)
        content = Content(notices, settings, requested=in_parts([recorded, *grids]))
        run = runner.run(content, reuse=True)
    if runner.options.progress:
        print(run)
    return run


def run_scenarios(
    planner: Any, scenarios: Iterable[Scenario] | Scenario, *, notices: Sequence[str] = (), **options: Any
) -> Run:
    """Drive a planner through any scenarios, a row each, in their order. `options` are those of `RunOptions`."""
    scenarios = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
    if strays := [each for each in scenarios if not isinstance(each, Scenario)]:
        raise InputError(
            f"Expected scenarios, such as cm.design or cm.scenario_from_arrays give, not {strays[0]!r:.60}."
        )
    check_episodes(len(scenarios))
    foreign = any(each.history.id < 0 and each.kind != DESIGNED for each in scenarios)
    notices = list(dict.fromkeys([*notices, *notices_of(scenarios), *[FOREIGN] * (foreign and not notices)]))
    with Runner(planner, RunOptions.of(options, aim="generated")) as runner:
        return runner.run(Content(notices, {"frozen_hash": content_hash(scenarios)}, frozen=pieces(scenarios)))


def with_histories(runner: Runner, histories: Histories, kind: RequestGrid, exactly: bool = True) -> list[RequestGrid]:
    """Requests over a sample of so many, or over the ones that are named. None: 96, or all if there are fewer."""
    library, options = runner.library, runner.options
    if isinstance(histories, Iterable) and not isinstance(histories, str):
        return [kind.over([each if isinstance(each, History) else library.history(each) for each in histories])]
    count = PAPER_HISTORIES if histories is None else check_count("histories", histories)
    choice = {"exactly": exactly and histories is not None, "ego": options.ego}
    grids = library.with_histories(kind, count, options.split, options.seed, **choice)
    if not any(grid.histories for grid in grids):
        raise InputError(f"No history in the {options.split} pool of {library.source.name} can give such a request.")
    return grids
