"""Supervisors as actors on a Ray cluster. Results come back through Ray, so only the sweep's own machine writes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from corner_metadrive.errors import InputError
from corner_metadrive.workers.job import Job
from corner_metadrive.workers.supervisor import CLOSING, GRACE, Supervisor

try:
    import ray
except ImportError:
    raise InputError("--ray needs Ray, here and on the cluster: pip install 'corner-metadrive[ray]'.") from None

RETRIES = 3  # of a call whose actor or node was lost. A planner's crash does not reach the actor.


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Yields the number of free cores. A connection that the caller already has is used, and left open."""
    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`.") from None
    try:
        yield max(int(ray.available_resources().get("CPU", 0)), 1)
    finally:
        if ours:
            ray.shutdown()


class RemoteSupervisor:
    def __init__(self, job: Job) -> None:
        options = {"num_cpus": 1, "max_restarts": -1, "max_task_retries": RETRIES}
        self._actor: Any = ray.remote(Supervisor).options(**options).remote(job)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def close(self, patiently: bool) -> None:
        if patiently:
            with suppress(ray.exceptions.RayError):
                ray.get(self._actor.close.remote(True), timeout=CLOSING + GRACE)
        ray.kill(self._actor)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return ray.get(getattr(self._actor, method).remote(*arguments))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise OSError(f"The Ray cluster lost a worker for good: {error}") from None
