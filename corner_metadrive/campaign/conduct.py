"""The one way in which a run is made: store the scenarios, drive those that are left, write the folder."""

import atexit
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from corner_metadrive.campaign import run_folder
from corner_metadrive.campaign.inputs import PLACE, UNSEEN, Input, read_now
from corner_metadrive.campaign.job import Job
from corner_metadrive.campaign.journal import Journal, open_journal
from corner_metadrive.campaign.pool import Driven, Pool, open_pool
from corner_metadrive.campaign.requests import Requests
from corner_metadrive.campaign.rows import full_row, request_label
from corner_metadrive.campaign.run import JOURNAL, MANIFEST, Run
from corner_metadrive.errors import InputError
from corner_metadrive.library.scenario_store import read_scenarios, write_scenarios
from corner_metadrive.planning.loading import BUILT_IN, PlannerSpec
from corner_metadrive.progress import tracked
from corner_metadrive.scene import Scenario
from corner_metadrive.storage import atomic

ANNOUNCED_FAILURES = 3  # as they happen: nobody should wait for a thousand timeouts


@dataclass(frozen=True)
class Plan:
    """What a run holds: frozen scenarios, or requests for the job's library, in parts."""

    notices: Sequence[str]
    settings: dict[str, Any]  # with the planner's and the job's, they tell this run from any other
    frozen: Sequence[Sequence[Scenario]] = ()
    requested: Sequence[Sequence[Requests]] = ()
    label: Callable[[Scenario], str] = field(default=request_label)

    @property
    def sizes(self) -> list[int]:
        return [len(part) for part in self.frozen] or [sum(map(len, part)) for part in self.requested]


def conduct(
    plan: Plan,
    planner: PlannerSpec,
    job: Job,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    reuse: bool = False,
) -> Run:
    """Make the run, or the rest of it. With `reuse`, a folder that holds it finished is returned and not refused."""
    if overwrite and resume:
        raise InputError("--overwrite drops the finished episodes, and --resume keeps them. Give only one.")
    folder, settings = folder_for(out), _settings(plan, planner, job)
    run_folder.require_ours(folder)
    if (folder / MANIFEST).exists() and not overwrite:
        return _finished(Run.open(folder), settings, reuse, resume)
    try:
        with open_pool(job, sum(plan.sizes), workers, ray) as pool, ExitStack() as stack:
            if not pool.as_imported:
                settings["planner_command"] = None  # its name would load another planner
            generated = None
            if overwrite and plan.requested:  # the old run stays until the new one's requests are known to work
                parts = stack.enter_context(closing(pool.generate(enumerate(plan.requested))))
                generated = chain([next(parts)], parts)
            journal = stack.enter_context(open_journal(folder, settings, overwrite, resume))
            journal.add_inputs([*pool.inputs, *_inputs_known_here(planner, job)])
            _store_scenarios(plan, pool, journal, generated, progress)
            _drive(plan, pool, journal, progress)
            journal.finish(len(plan.sizes), plan.notices)
    except (KeyboardInterrupt, OSError):
        if out is not None and (folder / JOURNAL).exists():
            again = f"The same command with -o {folder}, and no --overwrite, resumes"
            print(f"Stopped. {again}; it asks for --resume if the planner may have changed.", file=sys.stderr)
        raise
    return Run.open(folder)


def _finished(run: Run, settings: dict[str, Any], reuse: bool, resume: bool) -> Run:
    run_folder.require_same_run(run.path, run.settings, settings)
    again = f"{run.path} holds this run already. To drive it again, give --overwrite."
    if not (reuse or resume):
        raise InputError(again)
    if not resume and (doubts := run_folder.planner_doubts(run.settings, settings, run.planner_inputs)):
        raise run_folder.refuse_reuse(run.path, len(run.episodes), doubts)
    print(f"Nothing was driven: {again}", file=sys.stderr)
    return run


def _inputs_known_here(planner: PlannerSpec, job: Job) -> list[Input]:
    """What a worker cannot record."""
    packages = [*job.state.unseen_readers, *planner.installed_packages()]
    reasons = ["is a program"] * planner.is_program + [f"uses {package}" for package in packages]
    return [Input(UNSEEN, reason) for reason in reasons] + [read_now(PLACE, "")] * (planner.name not in BUILT_IN)


def folder_for(out: str | Path | None) -> Path:
    if out is not None:
        return Path(out).expanduser()
    scratch = tempfile.mkdtemp(prefix="corner-run-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)


def _settings(plan: Plan, planner: PlannerSpec, job: Job) -> dict[str, Any]:
    try:
        arguments, command = json.loads(json.dumps(planner.arguments)), planner.command_name
    except (TypeError, ValueError):  # no command line could give such arguments
        arguments, command = {name: type(value).__name__ for name, value in planner.arguments.items()}, None
    own = {
        "planner": planner.name,
        "planner_command": command,
        "planner_args": arguments,
        run_folder.FINGERPRINT: f"{planner.fingerprint()}-{job.state.digest}",
        **asdict(job.driving),
    }
    return dict(json.loads(json.dumps(own | plan.settings | {"version": version("corner-metadrive")})))


def _store_scenarios(
    plan: Plan, pool: Pool, journal: Journal, generated: Iterator[tuple[int, bytes]] | None, progress: bool
) -> None:
    """`generated` are the missing parts, if they have been asked for already."""
    missing = [part for part in range(len(plan.sizes)) if not journal.scenario_file(part).exists()]
    if plan.frozen:
        for part in missing:
            write_scenarios(journal.scenario_file(part), plan.frozen[part])
        return
    with closing(pool.generate((part, plan.requested[part]) for part in missing)) as afresh:
        for part, content in tracked(generated or afresh, "Generating", len(missing), progress and bool(missing)):
            with atomic(journal.scenario_file(part)) as scratch:
                scratch.write_bytes(content)
    pool.stop_generating()


def _drive(plan: Plan, pool: Pool, journal: Journal, progress: bool) -> None:
    finished, sizes = journal.finished(), plan.sizes
    done = sum(map(len, finished.values()))
    if done and progress:
        print(f"Resuming: {done} of {sum(sizes)} episodes are finished.", file=sys.stderr)

    def left() -> Iterator[tuple[int, dict[int, Scenario]]]:
        for part, size in enumerate(sizes):
            if len(skip := finished.get(part, ())) < size:
                scenarios = read_scenarios(journal.scenario_file(part))
                yield part, {place: each for place, each in enumerate(scenarios) if place not in skip}

    failures = 0
    with closing(pool.drive(left())) as driven:
        rows = (row for some in driven for row in _record(some, plan, journal))
        for row in tracked(rows, "Driving", sum(sizes) - done, progress and done < sum(sizes)):
            if row["status"] != "ok" and progress and (failures := failures + 1) <= ANNOUNCED_FAILURES:
                print(f"{row['episode_id']}: {row['error']}", file=sys.stderr)


def _record(driven: Driven, plan: Plan, journal: Journal) -> list[dict[str, Any]]:
    for scenario, result in zip(driven.scenarios.values(), driven.results, strict=True):
        result.row = full_row(result, scenario, plan.label(scenario))
    if driven.inputs:  # first, so that no episode is ever stored without what it depends on
        journal.add_inputs(driven.inputs)
    journal.add(driven.part, zip(driven.scenarios, driven.results, strict=True))
    if driven.notice:
        journal.add_notice(driven.notice)
    return [result.row for result in driven.results]
