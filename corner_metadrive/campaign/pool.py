"""Spreads generating and driving over supervised workers, here or on a Ray cluster."""

import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import Empty, Queue
from typing import Any, NamedTuple

from corner_metadrive.campaign.inputs import Input
from corner_metadrive.campaign.job import Job
from corner_metadrive.campaign.requests import Requests, check_count
from corner_metadrive.campaign.rows import Failure, Result
from corner_metadrive.campaign.supervisor import POLL, Supervisor
from corner_metadrive.scene import Scenario

MAX_WORKERS = 4096
PER_CORE = 2  # workers at most: more only take memory, and slow each other into timeouts
BACKLOG = 16  # answers that may wait to be stored


class Driven(NamedTuple):
    """Some episodes of one part."""

    part: int
    scenarios: dict[int, Scenario]  # by place in the part
    results: list[Result]
    inputs: Sequence[Input] = ()  # what the planner read meanwhile
    notice: str | None = None


@contextmanager
def open_pool(job: Job, episodes: int, workers: int | None, ray: str | None) -> Iterator["Pool"]:
    """Workers whose planners have loaded. No process outlives the block."""
    with ExitStack() as stack:
        make: Callable[[Job], Any] = Supervisor
        if ray is None:
            from joblib import cpu_count  # it knows a container's share

            count = cpu_count() if workers is None else check_count("workers", workers, most=MAX_WORKERS)
            if min(count, episodes) > (most := PER_CORE * cpu_count()):
                print(f"Using {most} workers, not {count}: that is {PER_CORE} for each core here.", file=sys.stderr)
                count = most
        else:
            from corner_metadrive.campaign.cluster import RemoteSupervisor, connected

            make, cores = RemoteSupervisor, stack.enter_context(connected(ray))
            count = cores if workers is None else min(check_count("workers", workers, most=MAX_WORKERS), cores)
        pool = Pool([make(job) for _ in range(min(count, episodes))], job.library.get("device", "cpu"))
        stack.callback(pool.close, patiently=False)
        pool.prepare()
        yield pool
        pool.close(patiently=True)


class Pool:
    """Answers come in any order. The work is cut up beforehand, so none depends on which worker gave it."""

    def __init__(self, workers: Sequence[Supervisor], device: str) -> None:
        self._workers = workers
        self._generators = workers if device == "cpu" else workers[:1]  # one context on an accelerator
        self._batched = False
        self.as_imported = True  # see `Prepared`
        self.inputs: list[Input] = []  # what the planners read while they loaded

    def prepare(self) -> None:
        ready = self._spread([(worker, iter([None])) for worker in self._workers], lambda worker, _: [worker.prepare()])
        for (self._batched, self.as_imported), inputs in ready:
            self.inputs += inputs

    def generate(self, parts: Iterable[tuple[int, Sequence[Requests]]]) -> Generator[tuple[int, bytes], None, None]:
        """The content of each part's scenario file, with the part's number."""
        tasks = iter(parts)
        return self._spread(
            [(worker, tasks) for worker in self._generators], lambda worker, task: [(task[0], worker.generate(task[1]))]
        )

    def stop_generating(self) -> None:
        """Free the generators' memory."""
        for worker in self._generators:
            worker.stop_generating()

    def drive(self, parts: Iterable[tuple[int, dict[int, Scenario]]]) -> Generator[Driven, None, None]:
        """Drive the scenarios of numbered parts, which are taken only as they are needed."""
        singly = ((part, {place: each}) for part, scenarios in parts for place, each in scenarios.items())
        tasks = iter(parts) if self._batched else singly
        return self._spread([(worker, tasks) for worker in self._workers], lambda worker, task: _drive(worker, *task))

    def close(self, patiently: bool) -> None:
        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(lambda worker: worker.close(patiently), self._workers))

    def _spread(self, shares: list[tuple[Supervisor, Iterator]], work: Callable[[Any, Any], Iterable]) -> Generator:
        """A thread for each worker takes tasks from its iterator, which others may share, and passes on the answers."""
        answers: Queue = Queue(BACKLOG)
        lock, ended = threading.Lock(), object()

        def serve(worker: Supervisor, tasks: Iterator) -> None:
            try:
                while True:
                    with lock:
                        task = next(tasks, ended)
                    if task is ended:
                        break
                    for answer in work(worker, task):
                        answers.put(answer)
            except BaseException as error:
                answers.put(error)
            finally:
                answers.put(ended)

        for share in shares:
            threading.Thread(target=serve, args=share, daemon=True).start()
        running = len(shares)
        try:
            while running:
                try:
                    answer = answers.get(timeout=POLL)  # once polars is imported, Ctrl-C does not end an endless wait
                except Empty:
                    continue
                if answer is ended:
                    running -= 1
                elif isinstance(answer, BaseException):
                    raise answer
                else:
                    yield answer
        finally:
            if running:  # what the threads still say is no result: they see their workers being killed
                self.close(patiently=False)
            while running:
                running -= answers.get() is ended


def _drive(worker: Supervisor, part: int, scenarios: dict[int, Scenario]) -> Iterator[Driven]:
    """A batch that fails is driven again an episode at a time, to find those that are to blame."""
    answer, inputs = worker.drive(list(scenarios.values()))
    if not isinstance(answer, Failure):
        yield Driven(part, scenarios, answer, inputs)
    elif len(scenarios) == 1:
        yield Driven(part, scenarios, [answer.result(*scenarios.values())], inputs)
    else:
        yield Driven(part, {}, [], inputs)
        blamed = False
        for place, scenario in scenarios.items():
            for alone in _drive(worker, part, {place: scenario}):
                blamed = blamed or alone.results[0].row["status"] != "ok"
                yield alone
        if not blamed:
            notice = f"A batch failed, though each of its episodes then ran alone: {answer.error}"
            yield Driven(part, {}, [], notice=notice)
