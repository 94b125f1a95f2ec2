"""All that a worker is told when it starts."""

import pickle
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cloudpickle

from corner_metadrive.errors import InputError
from corner_metadrive.options import RunOptions
from corner_metadrive.planning.live_state import LiveState, by_value, capture
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.risk.measures import RISKS

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

# A worker's environment, over the caller's.
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX")
}


@dataclass(frozen=True)
class Job:
    planner: bytes  # a pickled PlannerSpec, which only the supervised process opens
    state: LiveState
    options: RunOptions  # its `data` is a library's folder
    risks: bytes  # the pickled measures that the caller has registered
    folder: Path = field(default_factory=Path.cwd)
    import_path: list[str] = field(default_factory=lambda: [str(Path(entry).resolve()) for entry in sys.path])


def make_job(planner: PlannerSpec, options: RunOptions, library: "Library | None" = None) -> Job:
    state = capture(planner.in_this_process(), planner.arguments)
    try:
        with by_value(state.unimportable):
            pickled = cloudpickle.dumps(planner)
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The planner {planner.name} cannot be sent to a worker process ({error}). "
            "Pass its class, and open files, sockets and locks in __init__."
        ) from None
    own = {name: risk for name, risk in RISKS.items() if not risk.built_in}
    with by_value(list({risk.__module__ for risk in own.values()} & sys.modules.keys())):  # with what they hold now
        risks = cloudpickle.dumps(own)
    return Job(pickled, state, replace(options, planner_args=None, data=library and library.path, models=None), risks)
