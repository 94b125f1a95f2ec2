"""One worker process, watched from outside: whatever the planner does to it costs one call."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from corner_metadrive.errors import InputError
from corner_metadrive.request import RequestGrid
from corner_metadrive.runs.inputs import UNSEEN, Input
from corner_metadrive.runs.results import Failure, Result
from corner_metadrive.scene import Scenario
from corner_metadrive.workers.driver import Prepared
from corner_metadrive.workers.job import ONE_THREAD, Job
from corner_metadrive.workers.worker import Reply, send

# A fresh interpreter that does not import `__main__`, so scripts need no guard.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); files = int(sys.argv.pop()), int(sys.argv.pop()); "
    f"from {Reply.__module__} import serve; serve(*files)"
)
# It shares the worker's process group, and kills that when its input ends: when we die, by whatever signal.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")
POLL = 0.25  # s between checks that a silent worker is alive
GRACE = 2.0  # s for a hung worker to write its stack
CLOSING = 10.0  # s for the planner's `close`
WARM_UP = 60.0  # s, beyond the timeout, for a planner's first episode


class Supervisor:
    """Has the `Driver`'s methods. It starts a process when it needs one.

    Scenarios are generated in a process of their own, where nothing that a planner's import sets can change them.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._processes: dict[str, _Process] = {}  # by role: "planner" or "generator"
        self._closed = False
        self._lock = threading.Lock()  # `close` comes from another thread than the calls
        self._warm_up = WARM_UP
        self._has_driven = False

    def prepare(self) -> tuple[Prepared, Sequence[Input]]:
        answer, inputs = self._call("planner", "prepare")
        if isinstance(answer, Failure):
            cause = "It did not finish loading; a larger --timeout allows more." if answer.status == "timeout" else ""
            raise InputError(f"The planner did not start. {cause or answer.error}\n{answer.traceback}".strip())
        return answer, inputs

    def generate(self, part: Sequence[RequestGrid]) -> bytes:
        answer, _ = self._call("generator", "generate", part)
        if isinstance(answer, Failure):
            raise OSError(f"Scenarios could not be generated. {answer.error} If memory ran out, use fewer --workers.")
        return bytes(answer)

    def stop_generating(self) -> None:
        if process := self._processes.pop("generator", None):
            process.end(patiently=False)

    def drive(self, scenarios: Sequence[Scenario]) -> tuple[list[Result] | Failure, Sequence[Input]]:
        start = time.monotonic()
        answer, inputs = self._call("planner", "drive", scenarios, self._warm_up)
        # Every hang builds a new planner, so its allowance shrinks to what warming up has been seen to take.
        if not self._has_driven and not isinstance(answer, Failure):
            self._has_driven, self._warm_up = True, min(2 * (time.monotonic() - start) + 1, WARM_UP)
        elif not self._has_driven and answer.status == "timeout":
            self._warm_up /= 8
        return answer, inputs

    def close(self, patiently: bool) -> None:
        with self._lock:
            self._closed = True
        for role, process in list(self._processes.items()):
            process.end(patiently and role == "planner")

    def _call(self, role: str, method: str, *arguments: Any) -> tuple[Any, Sequence[Input]]:
        with self._lock:
            if self._closed:
                raise InterruptedError("The sweep has stopped.")
            process = self._processes[role] = self._processes.get(role) or _Process(self._job)
        answer = process.call(method, arguments)
        if isinstance(answer, Failure):
            del self._processes[role]
            return answer, [Input(UNSEEN, "has crashed or hung")]
        if answer.error:
            raise answer.error
        return answer.value, answer.inputs


class _Process:
    def __init__(self, job: Job) -> None:
        ours, theirs = socket.socketpair()
        self._stack = tempfile.TemporaryFile()  # noqa: SIM115
        self._connection = Connection(ours.detach())
        self._timeout = job.options.timeout
        with theirs:
            files = (self._stack.fileno(), theirs.fileno())
            # In a group of its own: Ctrl-C must not look like a crash, and the planner's children must die with it.
            self._worker = subprocess.Popen(
                [sys.executable, "-uP", "-c", _START, *map(str, files), json.dumps(job.import_path + _own_path(job))],
                stdin=subprocess.DEVNULL,
                cwd=job.folder if job.folder.is_dir() else None,  # a node of a cluster may lack it
                env=os.environ | ONE_THREAD,
                pass_fds=files,
                process_group=0,
            )
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=self._worker.pid)
        self._outbox: list[Any] = [job]

    def call(self, method: str, arguments: tuple) -> Reply | Failure:
        """The worker's reply; or a failure, after which the process is gone."""
        candidate, limit = None, None
        messages, self._outbox = [*self._outbox, (method, arguments)], []
        try:
            for message in messages:
                send(self._connection, message)
            while not isinstance(message := self._receive(limit), Reply):
                if isinstance(message, Scenario):
                    candidate = message
                else:
                    limit = message
            return message
        except TimeoutError:
            self._worker.terminate()
            status, error = "timeout", f"The episode took more than the timeout of {self._timeout:g} s."
        except (EOFError, OSError):
            status, error = "crashed", ""
        with suppress(subprocess.TimeoutExpired):
            self._worker.wait(GRACE)
        self.end(patiently=False)
        error = error or f"The worker process {_ending(self._worker.returncode)}."
        self._stack.seek(0)
        with self._stack, self._connection:
            return Failure(status, error, self._stack.read().decode(errors="replace") or error, candidate)

    def end(self, patiently: bool) -> None:
        """Only an idle worker can be ended patiently."""
        try:
            if patiently:
                self._connection.close()
                self._stack.close()
                with suppress(subprocess.TimeoutExpired):
                    self._worker.wait(CLOSING)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if self._guard.returncode is None:  # until it is reaped, the group's id cannot be another's
                    os.killpg(self._worker.pid, signal.SIGKILL)
            self._worker.kill()  # in case it left its group
            self._worker.wait()
            self._guard.communicate()

    def _receive(self, limit: float | None) -> Any:
        start = time.monotonic()
        while not self._connection.poll(POLL if limit is None else min(max(limit, 0), POLL)):
            if self._worker.poll() is not None:  # a child that it forked may hold the socket open
                raise EOFError
            if limit is not None and time.monotonic() - start >= limit:
                raise TimeoutError
        return self._connection.recv()


def _own_path(job: Job) -> list[str]:
    """On a node of a cluster, packages may lie elsewhere than where the sweep was started."""
    return [str(entry) for entry in sys.path if entry and entry not in job.import_path]


def _ending(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
