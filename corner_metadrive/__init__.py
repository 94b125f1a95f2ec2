"""Test a driving planner on highway corner cases, requested by risk percentile or by rarity.

Importing this package registers ``CornerPercentile-v0``. Everything else loads on first use.
"""

import sys
from importlib import import_module
from typing import Any

import gymnasium

if sys.version_info >= (3, 12):  # uv installs past an upper bound on Python
    raise ImportError(
        "corner-metadrive needs Python 3.11, because MetaDrive 0.4.3 runs on nothing newer. "
        "Make an environment with `python3.11 -m venv .venv` or `uv venv --python 3.11`, and install it there."
    )

_NAMES = {
    "InputError": "errors",
    "Distribution": "distribution",
    "Clip": "scene",
    "History": "scene",
    "Road": "scene",
    "Scenario": "scene",
    "Vehicle": "equipment",
    "Sensors": "equipment",
    "Request": "request",
    "RunOptions": "options",
    "Comparison": "gate.verdict",
    "min_pet": "risk.pet",
    "demand": "risk.demand",
    "read_clips": "recordings.clips",
    "history_from_arrays": "recordings.arrays",
    "design": "designed.grids",
    "scenario_from_arrays": "designed.own",
    "fit": "library.fitting",
    "evaluate": "library.evaluation",
    "Library": "library.library",
    "IDMMobil": "planning.idm_mobil",
    "CarefulDriver": "sim.careful",
    "log": "planning.logbook",
    "Flat": "planning.flat",
    "Run": "runs.run",
    "sweep": "studies.sweep",
    "run_scenarios": "studies.sweep",
    "search": "studies.search",
    "estimate": "studies.estimate",
    "compare": "gate.compare",
    "run_suite": "gate.run_suite",
    "check_suite": "gate.run_suite",
    "plot_reference": "report.plots",
    "plot_scenario": "report.plots",
    "render_video": "report.video",
    "write_report": "report.page",
}
_MODULES = {"plugin": "plugin", "adapting": "planning.adapting"}
__all__ = [*_NAMES]


class UsualLength(int):
    """The spec's step limit. It is stated but not enforced, since every episode ends by itself, and some are longer.

    Gymnasium takes the limit from the registry before it knows the scenarios, and asks `steps >= limit`.
    """

    def __le__(self, steps: object) -> bool:
        return False


gymnasium.register(
    "CornerPercentile-v0",
    entry_point="corner_metadrive.envs.single:CornerPercentileEnv",
    vector_entry_point="corner_metadrive.envs.vector:CornerPercentileVectorEnv",
    max_episode_steps=UsualLength(174),  # scene.STEPS, spelled out so that importing loads nothing else
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_NAMES, *_MODULES]
