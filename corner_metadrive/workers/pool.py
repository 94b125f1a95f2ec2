"""Spreads generating and driving over supervised workers, here or on a Ray cluster."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import Any, NamedTuple

from corner_metadrive.request import RequestGrid
from corner_metadrive.runs.inputs import Input
from corner_metadrive.runs.results import Failure, Result
from corner_metadrive.scene import Scenario
from corner_metadrive.workers.job import Job
from corner_metadrive.workers.supervisor import POLL, Supervisor

PER_CORE = 2  # workers at most: more only take memory, and slow each other into timeouts
QUEUED = 2  # tasks for each worker, so that none waits while an answer is stored

Part = tuple[int, dict[int, Scenario]]  # a part's number, and some of its scenarios by their place in it


class Finished(NamedTuple):
    """Some episodes of one part."""

    part: int
    scenarios: dict[int, Scenario]
    results: list[Result]
    inputs: Sequence[Input] = ()  # what the planner read meanwhile
    notice: str | None = None


@contextmanager
def start_workers(job: Job, episodes: int) -> Iterator["Workers"]:
    """Workers whose planners have loaded. No process outlives the block."""
    with ExitStack() as stack:
        make: Callable[[Job], Any] = Supervisor
        if job.options.ray is None:
            from joblib import cpu_count  # it knows a container's share

            count = job.options.workers or cpu_count()
            if min(count, episodes) > (most := PER_CORE * cpu_count()):
                print(f"Using {most} workers, not {count}: that is {PER_CORE} for each core here.", file=sys.stderr)
                count = most
        else:
            from corner_metadrive.workers.cluster import RemoteSupervisor, connected

            make, cores = RemoteSupervisor, stack.enter_context(connected(job.options.ray))
            count = min(job.options.workers or cores, cores)
        workers = Workers([make(job) for _ in range(min(count, episodes))], job.options.device)
        stack.callback(workers.close, patiently=False)
        workers.prepare()
        yield workers
        workers.close(patiently=True)


class Workers:
    """Answers come in any order. The work is cut up beforehand, so none depends on which worker gave it."""

    def __init__(self, supervisors: Sequence[Supervisor], device: str) -> None:
        self._supervisors, self._threads = supervisors, ThreadPoolExecutor(len(supervisors))
        self._drivers = _queue_of(supervisors)  # those that are idle
        self._generators = _queue_of(supervisors if device == "cpu" else supervisors[:1])  # one context on a GPU
        self._batched = False
        self.as_imported = True  # see `Prepared`
        self.inputs: list[Input] = []  # all that the planners have read

    def prepare(self) -> None:
        ready = self._spread(self._drivers, self._supervisors, lambda _, each: each.prepare())
        for _, ((self._batched, self.as_imported), inputs) in ready:
            self.inputs += inputs

    def generate(self, parts: Iterable[tuple[int, Sequence[RequestGrid]]]) -> Generator[tuple[int, bytes], None, None]:
        """The content of each part's scenario file, with the part's number."""
        with closing(self._spread(self._generators, parts, lambda worker, part: worker.generate(part[1]))) as files:
            yield from ((number, file) for (number, _), file in files)

    def stop_generating(self) -> None:
        """Free the generators' memory."""
        for supervisor in self._supervisors:
            supervisor.stop_generating()

    def drive(self, parts: Iterable[Part], singly: bool = False) -> Generator[Finished, None, None]:
        """The parts are taken only as they are needed."""
        if singly or not self._batched:
            parts = ((part, {place: each}) for part, scenarios in parts for place, each in scenarios.items())
        answers = self._spread(self._drivers, parts, lambda worker, part: worker.drive(list(part[1].values())))
        with closing(answers):
            for (part, scenarios), (answer, inputs) in answers:
                self.inputs += inputs
                if not isinstance(answer, Failure):
                    yield Finished(part, scenarios, answer, inputs)
                elif len(scenarios) == 1:
                    yield Finished(part, scenarios, [answer.result(*scenarios.values())], inputs)
                else:
                    yield Finished(part, {}, [], inputs)
                    yield from self._find_blame((part, scenarios), answer)

    def close(self, patiently: bool) -> None:
        with ThreadPoolExecutor(len(self._supervisors)) as threads:
            list(threads.map(lambda supervisor: supervisor.close(patiently), self._supervisors))
        self._threads.shutdown(cancel_futures=True)

    def _find_blame(self, batch: Part, failure: Failure) -> Iterator[Finished]:
        """A batch that failed is driven again an episode at a time."""
        blamed = False
        for alone in self.drive([batch], singly=True):
            blamed = blamed or alone.results[0].row["status"] != "ok"
            yield alone
        if not blamed:
            notice = f"A batch failed, though each of its episodes then ran alone: {failure.error}"
            yield Finished(batch[0], {}, [], notice=notice)

    def _spread(self, idle: SimpleQueue, tasks: Iterable, work: Callable[[Supervisor, Any], Any]) -> Generator:
        """Each task with its answer, from whichever worker is idle."""

        def serve(task: Any) -> tuple[Any, Any]:
            supervisor = idle.get()
            try:
                return task, work(supervisor, task)
            finally:
                idle.put(supervisor)

        tasks, most, running = iter(tasks), QUEUED * len(self._supervisors), set[Future]()
        try:
            while running := running | {self._threads.submit(serve, t) for t in islice(tasks, most - len(running))}:
                # Once polars is imported, Ctrl-C does not end an endless wait.
                done, running = wait(running, POLL, FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            if running:  # what these still say is no result: they see their workers being killed
                self.close(patiently=False)


def _queue_of(supervisors: Sequence[Supervisor]) -> SimpleQueue:
    queue: SimpleQueue = SimpleQueue()
    for supervisor in supervisors:
        queue.put(supervisor)
    return queue
