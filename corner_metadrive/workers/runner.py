"""The one way in which a run is made: store the scenarios, drive those that are left, write the folder."""

import atexit
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from corner_metadrive.errors import InputError
from corner_metadrive.options import STORED_OPTIONS, RunOptions
from corner_metadrive.planning.loading import BUILT_IN, PlannerSpec
from corner_metadrive.progress import tracked
from corner_metadrive.request import RequestGrid
from corner_metadrive.runs import folder as run_folder
from corner_metadrive.runs.inputs import PLACE, UNSEEN, Input, read_now
from corner_metadrive.runs.journal import Journal, open_journal
from corner_metadrive.runs.rows import full_row
from corner_metadrive.runs.run import JOURNAL, MANIFEST, Run
from corner_metadrive.scenario_store import StoredPart, read_scenarios, write_scenarios
from corner_metadrive.scene import History, Scenario
from corner_metadrive.sim.resizing import resized
from corner_metadrive.storage import write_whole
from corner_metadrive.workers.job import Job, make_job
from corner_metadrive.workers.pool import Finished, Workers, start_workers

if TYPE_CHECKING:
    import polars as pl

    from corner_metadrive.library.library import Library

ANNOUNCED_FAILURES = 3  # as they happen: nobody should wait for a thousand timeouts


@dataclass(frozen=True)
class Content:
    """What a run holds, in parts: requests for the library, and then frozen scenarios."""

    notices: Sequence[str]
    settings: dict[str, Any]  # with the planner's and the options, they tell this run from any other
    frozen: Sequence[Sequence[Scenario] | StoredPart] = ()
    requested: Sequence[Sequence[RequestGrid]] = ()
    label: Callable[[Scenario], str] = Scenario.label
    # Further requests, from the table of those. It must answer alike each time, so that a run can resume.
    then: Callable[["pl.DataFrame"], Sequence[Sequence[RequestGrid]]] | None = None

    @property
    def sizes(self) -> list[int]:
        return [sum(map(len, part)) for part in self.requested] + [len(part) for part in self.frozen]


class Runner(ExitStack):
    """Makes runs of one planner under one set of options. Its workers last until its `with` block ends."""

    def __init__(self, planner: Any, options: RunOptions) -> None:
        super().__init__()
        self.planner, self.options = PlannerSpec(planner, options.planner_args), options
        self._fingerprint = self.planner.fingerprint()  # now, so that a mistyped file is refused before any fitting
        self._job: Job | None = None
        self._workers: Workers | None = None

    @cached_property
    def library(self) -> "Library":
        from corner_metadrive.library.library import Library

        return Library.open(self.options.data, device=self.options.device, models=self.options.models)

    @cached_property
    def folder(self) -> Path:
        if self.options.out is not None:
            return Path(self.options.out).expanduser()
        scratch = tempfile.mkdtemp(prefix="corner-run-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return Path(scratch)

    def origin(self, histories: Iterable[History]) -> dict[str, Any]:
        """What a run's settings say of where its histories came from."""
        keys = [history.key for history in histories]
        origin = {"source": self.library.source.name, "library": self.library.id, "split": self.options.split}
        return origin | {"histories": len(keys), "history_hash": hashlib.sha256(repr(keys).encode()).hexdigest()[:16]}

    def run(
        self, content: Content, *, reuse: bool = False, step: str = "", clear: Callable[[], None] | None = None
    ) -> Run:
        """Make the run, or the rest of it. With `reuse`, a folder that holds it finished is returned and not refused.

        `step` names a subfolder, for a run that is one of several. `clear` is called where `overwrite` takes effect.
        """
        job = self._job = self._job or make_job(self.planner, self.options, self.library if content.requested else None)
        folder, settings = self.folder / step, self._settings(content, job)
        run_folder.require_ours(folder)
        if (folder / MANIFEST).exists() and not self.options.overwrite:
            return self._finished(Run.open(folder), settings, reuse)
        if self.options.ego.length or self.options.ego.width:
            for scenario in chain.from_iterable(part for part in content.frozen if not self._is_ready(part)):
                resized(scenario, self.options.ego)  # an ego that does not fit is refused now, and no planner's fault
        try:
            workers = self._workers = self._workers or self.enter_context(start_workers(job, sum(content.sizes)))
            if not workers.as_imported:
                settings["planner_command"] = None  # its name would load another planner
            with ExitStack() as stack:
                generated = None
                if self.options.overwrite and content.requested:  # the old run stays until the new requests work
                    parts = stack.enter_context(closing(workers.generate(enumerate(content.requested))))
                    generated = chain([next(parts)], parts)
                    if clear:
                        clear()
                journal = stack.enter_context(open_journal(folder, settings, self.options))
                journal.add_inputs([*workers.inputs, *self._inputs_known_here(job)])
                self._store_scenarios(content, workers, journal, generated)
                if content.then:
                    self._drive(content, workers, journal)
                    further = content.then(journal.table(len(content.sizes)))
                    content = replace(content, requested=[*content.requested, *further])
                    self._store_scenarios(content, workers, journal, None)
                if not step:
                    workers.stop_generating()
                self._drive(content, workers, journal, announce=content.then is None)
                journal.finish(len(content.sizes), content.notices, self.planner.folder)
        except (KeyboardInterrupt, OSError):
            if self.options.out is not None and (folder / JOURNAL).exists():
                again = f"The same command with -o {self.folder}, and no --overwrite, resumes"
                print(f"Stopped. {again}; it asks for --resume if the planner may have changed.", file=sys.stderr)
            raise
        return Run.open(folder)

    def _settings(self, content: Content, job: Job) -> dict[str, Any]:
        planner = self.planner
        try:
            arguments, command = json.loads(json.dumps(planner.arguments)), planner.command_name
        except (TypeError, ValueError):  # no command line could give such arguments
            arguments, command = {name: type(value).__name__ for name, value in planner.arguments.items()}, None
        settings = {"planner": planner.name, "planner_command": command, "planner_args": arguments}
        settings[run_folder.FINGERPRINT] = f"{self._fingerprint}-{job.state.digest}"
        settings |= self.options.values(STORED_OPTIONS) | content.settings | {"version": version("corner-metadrive")}
        return dict(json.loads(json.dumps(settings)))

    def _finished(self, run: Run, settings: dict[str, Any], reuse: bool) -> Run:
        run_folder.require_same_run(run.path, run.settings, settings)
        again = f"{run.path} holds this run already. To drive it again, give --overwrite."
        if not self.options.resume:
            if not reuse:
                raise InputError(again)
            if doubts := run_folder.planner_doubts(run.settings, settings, run.planner_inputs):
                raise run_folder.refuse_reuse(run.path, len(run.episodes), doubts)
        print(f"Nothing was driven: {again}" if run.path == self.folder else f"Kept {run.path}.", file=sys.stderr)
        return run

    def _inputs_known_here(self, job: Job) -> list[Input]:
        """What a worker cannot record."""
        packages = [*job.state.unseen_readers, *self.planner.installed_packages()]
        reasons = ["is a program"] * self.planner.is_program + [f"uses {package}" for package in packages]
        place = [] if self.planner.name in BUILT_IN else [read_now(PLACE, "")]
        return [Input(UNSEEN, reason) for reason in reasons] + place

    def _is_ready(self, part: Sequence[Scenario] | StoredPart) -> TypeGuard[StoredPart]:
        """Whether it is a file that this ego has driven before, and so needs neither checking nor writing anew."""
        return isinstance(part, StoredPart) and part.ego == self.options.ego

    def _store_scenarios(
        self, content: Content, workers: Workers, journal: Journal, generated: Iterator[tuple[int, bytes]] | None
    ) -> None:
        """`generated` are the missing parts, if they have been asked for already."""
        missing = [part for part in range(len(content.sizes)) if not journal.scenario_file(part).exists()]
        for part in (part for part in missing if part >= len(content.requested)):
            if self._is_ready(frozen := content.frozen[part - len(content.requested)]):
                write_whole(journal.scenario_file(part), frozen.file.read_bytes())
            else:
                write_scenarios(journal.scenario_file(part), frozen)
        if missing := [part for part in missing if part < len(content.requested)]:
            with closing(workers.generate((part, content.requested[part]) for part in missing)) as afresh:
                for part, file in tracked(generated or afresh, "Generating", len(missing), self.options.progress):
                    write_whole(journal.scenario_file(part), file)

    def _drive(self, content: Content, workers: Workers, journal: Journal, announce: bool = True) -> None:
        finished, sizes, progress = journal.finished(), content.sizes, self.options.progress
        done = sum(len(places) for part, places in finished.items() if part < len(sizes))
        if done and progress and announce:
            print(f"Resuming: {done} of {sum(sizes)} episodes are finished.", file=sys.stderr)

        def left() -> Iterator[tuple[int, dict[int, Scenario]]]:
            for part, size in enumerate(sizes):
                if len(skip := finished.get(part, ())) < size:
                    scenarios = read_scenarios(journal.scenario_file(part))
                    yield part, {place: each for place, each in enumerate(scenarios) if place not in skip}

        failures = 0
        with closing(workers.drive(left())) as driven:
            rows = (row for some in driven for row in _record(some, content, journal))
            for row in tracked(rows, "Driving", sum(sizes) - done, progress and done < sum(sizes)):
                if row["status"] != "ok" and progress and (failures := failures + 1) <= ANNOUNCED_FAILURES:
                    print(f"{row['episode_id']}: {row['error']}", file=sys.stderr)


def _record(some: Finished, content: Content, journal: Journal) -> list[dict[str, Any]]:
    for scenario, result in zip(some.scenarios.values(), some.results, strict=True):
        result.row = full_row(result, scenario, content.label(scenario))
    if some.inputs:  # first, so that no episode is ever stored without what it depends on
        journal.add_inputs(some.inputs)
    journal.add(some.part, zip(some.scenarios, some.results, strict=True))
    if some.notice:
        journal.add_notice(some.notice)
    return [result.row for result in some.results]
