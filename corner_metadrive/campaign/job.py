"""How episodes are driven, and everything else that a worker is told when it starts."""

import math
import pickle
import sys
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from corner_metadrive.campaign.requests import check_count
from corner_metadrive.episode.batch import TRAFFIC
from corner_metadrive.errors import InputError
from corner_metadrive.planning.live_state import LiveState, by_value, capture
from corner_metadrive.planning.loading import PlannerSpec

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

CHOICES = {
    "sim": ("metadrive", "batched"),
    "traffic": TRAFFIC,
    "physics": ("kinematic", "bullet"),
    "aim": ("generated", "planner"),
}
# A worker's environment, over the caller's.
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX")
}


@dataclass(frozen=True)
class Driving:
    """Beside the planner and the scenario, these decide an episode's row."""

    sim: str = "metadrive"
    traffic: str = "scripted"
    physics: str = "kinematic"
    aim: str = "generated"  # whose encounter is to meet the request: the generated ego's, or the planner's
    timeout: float = 60.0  # s an episode
    seed: int = 0
    drive_on: bool = False  # past the script's end, until the encounter is over

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be {' or '.join(choices)}, not {getattr(self, name)!r}.")
        if not isinstance(self.timeout, Real) or not 0 < float(self.timeout) < math.inf:
            raise InputError(f"timeout must be a positive number of seconds an episode, not {self.timeout!r}.")
        if self.sim == "batched" and self.physics == "bullet":
            raise InputError("Bullet physics needs the engine. Use --sim metadrive.")
        object.__setattr__(self, "timeout", float(self.timeout))
        object.__setattr__(self, "seed", check_count("seed", self.seed, 0, sys.maxsize))


@dataclass(frozen=True)
class Job:
    planner: bytes  # a pickled PlannerSpec, which only the supervised process opens
    state: LiveState
    driving: Driving
    library: dict[str, Any] = field(default_factory=dict)  # arguments of Library.open
    folder: Path = field(default_factory=Path.cwd)
    import_path: list[str] = field(default_factory=lambda: [str(Path(entry).resolve()) for entry in sys.path])


def make_job(planner: PlannerSpec, driving: Driving, library: "Library | None" = None, device: str = "cpu") -> Job:
    state = capture(planner.in_this_process(), planner.arguments)
    try:
        with by_value(state.unimportable):
            pickled = cloudpickle.dumps(planner)
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The planner {planner.name} cannot be sent to a worker process ({error}). "
            "Pass its class, and open files, sockets and locks in __init__."
        ) from None
    return Job(pickled, state, driving, {} if library is None else {"data": library.path, "device": device})
