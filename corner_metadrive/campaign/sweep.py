"""Sweeps: one planner, driven through many requested futures."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corner_metadrive.campaign.conduct import Plan, conduct
from corner_metadrive.campaign.job import Driving, make_job
from corner_metadrive.campaign.requests import (
    PART,
    Requests,
    check_count,
    check_episodes,
    choose_histories,
    in_parts,
    pieces,
)
from corner_metadrive.campaign.run import Run
from corner_metadrive.errors import InputError
from corner_metadrive.library.card import uncalibrated
from corner_metadrive.library.library import Library
from corner_metadrive.library.requests import Asked
from corner_metadrive.library.scenario_store import content_hash
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.scene import History, Scenario

PAPER_REQUESTS = (0.1, 0.3, 0.5, 0.7, 0.9)

Values = float | Sequence[float] | None


def sweep(
    planner: Any = "idm-mobil",
    *,
    data: str | Path | Library | None = None,
    models: str | Path | None = None,
    p: Values = None,
    pet: Values = None,
    ttc: Values = None,
    histories: int | Sequence[int | History] | None = None,
    draws: int = 3,
    split: str = "test",
    seed: int = 0,
    risk: str | None = None,
    encounter: str | None = None,
    aim: str = "generated",
    traffic: str = "scripted",
    sim: str = "metadrive",
    physics: str = "kinematic",
    timeout: float = Driving.timeout,
    planner_args: dict[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "cpu",
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Run:
    """Drive a planner through the recorded future of each history, then through `draws` futures for each request.

    planner: a name as on the command line, a class, an instance or a function. It runs in worker processes.
    p, pet, ttc: the requests, as percentiles or in seconds. Without any, p is 0.1, 0.3, 0.5, 0.7 and 0.9.
    histories: how many to sample (96 by default), or the histories themselves, or their ids.
    aim: "planner" moves the other vehicles until the encounter that this planner meets is the requested one.
    out: the run's folder, in which an interrupted sweep resumes. Without it, the run lasts until Python exits.
    resume: keep the finished episodes in `out`, even if the planner is not known to be the same.
    progress: show progress, and print the summary.
    """
    spec, driving = PlannerSpec(planner, planner_args), Driving(sim, traffic, physics, aim, timeout, seed)
    risk, asked = _asked(risk, encounter, p=p, pet=pet, ttc=ttc)
    draws = check_count("draws", draws)
    spec.fingerprint()  # a mistyped file is refused before any fitting
    library = Library.open(data, device=device, models=models)
    chosen = choose_histories(library, histories, split, driving.seed, risk=risk, encounter=encounter)

    requests = [Requests([history for history in chosen if history.id >= 0], risk=risk)]
    requests += [Requests(chosen, by, values, range(draws), risk, encounter) for by, values in asked.items()]
    settings = sample_settings(library, chosen, split) | asked | {"draws": draws, "risk": risk, "encounter": encounter}
    notices = notices_of(library, asked.get("p", ()), risk)
    if any(history.id < 0 for history in chosen):
        notices.append(uncalibrated(library.source.name))
    plan = Plan(notices, settings, requested=in_parts(requests))
    job = make_job(spec, driving, library, device)
    run = conduct(
        plan,
        spec,
        job,
        out=out,
        overwrite=overwrite,
        resume=resume,
        workers=workers,
        ray=ray,
        progress=progress,
        reuse=True,
    )
    if progress:
        print(run)
    return run


def run_scenarios(
    planner: Any,
    scenarios: Sequence[Scenario],
    *,
    notices: Sequence[str] = (),
    settings: dict[str, Any] | None = None,
    seed: int = 0,
    traffic: str = "scripted",
    sim: str = "metadrive",
    physics: str = "kinematic",
    timeout: float = Driving.timeout,
    drive_on: bool = False,
    planner_args: dict[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Run:
    """Drive a planner through frozen scenarios, a row each, in their order. The run keeps `settings` and `notices`."""
    spec = PlannerSpec(planner, planner_args)
    driving = Driving(sim, traffic, physics, timeout=timeout, seed=seed, drive_on=drive_on)
    check_episodes(len(scenarios))
    plan = Plan(notices, {**(settings or {}), "frozen_hash": content_hash(scenarios)}, frozen=pieces(scenarios, PART))
    job = make_job(spec, driving)
    return conduct(
        plan, spec, job, out=out, overwrite=overwrite, resume=resume, workers=workers, ray=ray, progress=progress
    )


def sample_settings(library: Library, histories: Sequence[History], split: str) -> dict[str, Any]:
    """What a run records of where its histories came from."""
    keys = hashlib.sha256(repr([history.key for history in histories]).encode()).hexdigest()[:16]
    origin = {"source": library.source.name, "library": library.id, "split": split}
    return origin | {"histories": len(histories), "history_hash": keys}


def notices_of(library: Library, requests: Sequence[float], risk: str) -> list[str]:
    return [*library.notices, *filter(None, (library.tail_notice(p, risk) for p in requests))]


def _asked(risk: str | None, encounter: str | None, **given: Values) -> tuple[str, dict[str, list[float]]]:
    """The risk measure, and the distinct values of each kind of request that was given."""
    given = {by: values for by, values in given.items() if values is not None} or {"p": PAPER_REQUESTS}
    measures = {risk, *given} - {None, "p"}
    if len(measures) > 1:
        raise InputError("A sweep has one risk measure. Give --pet with --risk pet, or --ttc with --risk ttc.")
    risk, asked = str(measures.pop()) if measures else "pet", {}
    for by, values in given.items():
        if numbers := Asked.of(**{"p": None, by: values}, draws=1, risk=risk, encounter=encounter).numbers:
            asked[by] = list(dict.fromkeys(numbers))
    return risk, asked
