"""What to do about an inconclusive verdict, as commands that can be run."""

import json
import math
import shlex

from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.gate.frozen import suite_of_run
from corner_metadrive.gate.verdict import Advice, Comparison
from corner_metadrive.options import OPTIONS, STORED_OPTIONS, WORLD_OPTIONS, RunOptions
from corner_metadrive.runs.run import Run


def advise(comparison: Comparison, baseline: Run, run: Run, margins: dict[str, float]) -> tuple[Advice, ...]:
    recorded = suite_of_run(run if "suite" in run.settings else baseline).all_margins
    restated = {name: margin for name, margin in margins.items() if margin != recorded[name]}
    advice = [_larger_suite(comparison, baseline, run, restated), _wider_margins(comparison, baseline, run, restated)]
    return tuple(filter(None, advice))


def _larger_suite(comparison: Comparison, baseline: Run, run: Run, margins: dict[str, float]) -> Advice | None:
    record, more = run.settings.get("suite", {}), comparison.more_histories
    if not (more and record.get("source")) or comparison.histories + more > record.get("pool", math.inf):
        return None
    scale = record["recipe"].get("scale", 1) * math.ceil(1 + more / comparison.histories)
    need = f"About {more:,} more histories should settle it, if the estimates hold."
    if not all(each.settings["planner_command"] for each in (baseline, run)):
        return Advice(f"{need} Make both runs again, with scale={scale}.")
    words = ["corner", "test", record["source"], "--scale", str(scale), "--split", record["recipe"]["split"]]
    words += ["--data", record["data"]] if record["data"] else []
    for name in (name for name in STORED_OPTIONS if OPTIONS[name].help and name not in EQUIPMENT):
        if name in WORLD_OPTIONS or run.settings[name] != getattr(RunOptions, name):  # a suite has defaults of its own
            words += [f"--{name}", str(run.settings[name])]
    first, second = (f"{run.path.resolve()}-x{scale}{ending}" for ending in ("-baseline", ""))
    judging = [*_judging_options(baseline, run, margins), "--baseline", first]
    commands = (
        [*words, *baseline.planner_options, *_equipment(baseline, run), "-o", first],
        [*words, *run.planner_options, *_equipment(run, baseline), *judging, "-o", second],
    )
    order = "Drive a larger suite: first with the baseline's version of the planner in place, then with this one."
    return Advice(f"{need} {order}", tuple(map(shlex.join, commands)))


def _wider_margins(comparison: Comparison, baseline: Run, run: Run, margins: dict[str, float]) -> Advice | None:
    unsettled = [check for check in comparison.checks if check.verdict == "inconclusive"]
    if not all(check.interval and check.name in (*margins, *suite_of_run(run).all_margins) for check in unsettled):
        return None
    needed = {check.name: _rounded_up(check.interval[1], check.unit) for check in unsettled if check.interval}
    command = ["corner", "compare", str(baseline.path), str(run.path)]
    command += _judging_options(baseline, run, margins | needed)
    text = "These episodes support the margins below, and no tighter ones. If you accept those, judge the run by them."
    return Advice(text, (shlex.join(command),))


def _equipment(run: Run, other: Run) -> list[str]:
    """The flags that give a run's vehicle and sensors. They name the other's figures too, which may be the suite's."""
    words = []
    for name, kind in EQUIPMENT.items():
        figures = vars(kind.of(run.settings[name]))
        if named := run.settings[name] | other.settings[name]:
            words += [f"--{name}", ",".join(f"{figure}={json.dumps(figures[figure])}" for figure in named)]
    return words


def _rounded_up(bound: float, unit: str) -> float:
    if math.isinf(bound) or (unit == "%" and bound > 0.999):
        return math.inf
    return math.ceil(bound * 1000) / 1000


def _judging_options(baseline: Run, run: Run, margins: dict[str, float]) -> list[str]:
    words = ["--unlike"] * ((baseline.ego, baseline.sensors) != (run.ego, run.sensors))
    return words + [word for name, margin in margins.items() for word in ("--margin", f"{name}={margin:g}")]
