"""The worker process: it calls a `Driver`'s methods for its supervisor, until that hangs up."""

import faulthandler
import os
import pickle
import signal
import traceback
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from corner_metadrive.errors import InputError
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.runs.inputs import Input
from corner_metadrive.workers.driver import Driver
from corner_metadrive.workers.recorder import Recorder
from corner_metadrive.workers.rehearsal import rehearse


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None
    inputs: Sequence[Input] = ()  # what the planner has read since the last reply


def send(connection: Connection, message: Any) -> None:
    connection.send_bytes(pickle.dumps(message, protocol=5))  # older protocols make read-only arrays writable


def serve(socket: int, stack_file: int) -> None:
    # The stack at a crash, or when the supervisor ends a hang. It needs no interpreter lock.
    faulthandler.enable(stack_file)
    faulthandler.register(signal.SIGTERM, stack_file, chain=True)
    os.set_inheritable(socket, False)
    connection, recorder = Connection(socket), None
    job = connection.recv()
    RISKS.update(pickle.loads(job.risks))
    with closing(Driver(job, partial(send, connection))) as driver, suppress(EOFError, ConnectionError):
        while True:
            method, arguments = connection.recv()
            if recorder is None and method != "generate":
                recorder = Recorder()
            reply = _call(getattr(driver, method), arguments)
            send(connection, reply._replace(inputs=recorder.take()) if recorder else reply)
            if method == "prepare" and not reply.error:
                rehearse(job.options)


def _call(method: Any, arguments: tuple) -> Reply:
    try:
        return Reply(method(*arguments))
    except InputError as error:
        return Reply(error=error)
    except Exception:  # not the planner's: those come back as a `Failure`
        return Reply(error=RuntimeError(f"A worker failed:\n{traceback.format_exc()}"))
