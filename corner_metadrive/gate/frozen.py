"""Finding a suite by its name, and suites whose scenarios are stored: frozen folders, and runs."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.errors import InputError
from corner_metadrive.gate.suite import BUILT_IN, FILE, FORMAT, Suite, built_in_names, parse_suite, read_suite
from corner_metadrive.notices import to_manifest
from corner_metadrive.options import WORLD_OPTIONS
from corner_metadrive.request import pieces
from corner_metadrive.runs.run import JOURNAL, MANIFEST, Run
from corner_metadrive.scenario_store import (
    ScenarioFolder,
    StoredPart,
    joint_hash,
    scenario_hash,
    write_scenarios,
)
from corner_metadrive.scene import Scenario
from corner_metadrive.storage import write_manifest, write_whole
from corner_metadrive.workers.runner import Content

SCENARIOS = "scenarios.parquet"
HEADING = "# The scenarios in this folder are frozen. The limits, margins and planner arguments here are yours to edit."


def is_built_in(name: str | Path) -> bool:
    return name in built_in_names()


def suite_file(name: str | Path) -> Path:
    path = BUILT_IN / f"{name}.toml" if is_built_in(name) else Path(name).expanduser()
    return path / FILE if path.is_dir() else path


def open_suite(name: str | Path) -> Suite:
    """A built-in suite, a suite file, a frozen suite's folder, or a run, as the suite of its own scenarios."""
    if not is_built_in(name) and is_run(Path(name).expanduser()):
        return suite_of_run(Run.open(name))
    if (file := suite_file(name)).is_file():
        return read_suite(file)
    raise InputError(
        f"There is no suite {name}. Give a TOML file, the folder of a run or of a frozen suite, "
        f"or one of {', '.join(built_in_names())}."
    )


def save_suite(folder: Path, scenarios: Sequence[Scenario], notices: Sequence[str], **keys: Any) -> Path:
    """Freeze scenarios in a folder that `corner test` and the env's `suite=` take. `keys` are those of a suite file."""
    suite = parse_suite({"frozen": ".", **keys}, "The suite to save")
    top = {"format": FORMAT, "description": suite.description.replace("\x7f", ""), "frozen": ".", **suite.world}
    top |= {f"{name}.{figure}": value for name in EQUIPMENT for figure, value in top.pop(name).items()}
    # JSON's values are TOML's, DEL aside.
    lines = [HEADING, *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in top.items())]
    lines += ["", "[limits]", *(f"{name} = {limit}" for name, limit in suite.all_limits.items()), ""]
    write_scenarios(folder / SCENARIOS, scenarios)
    write_whole(folder / FILE, "\n".join(lines).encode())
    content = to_manifest(list(notices)) | {"scenario_hash": joint_hash(map(scenario_hash, scenarios))}
    write_manifest(folder, "suite", content, [SCENARIOS])
    return folder


def frozen_content(folder: Path) -> Content:
    """The scenarios of a run or of a frozen suite, ready to be driven again."""
    if not is_run(folder):
        stored = ScenarioFolder(folder)
        return Content(stored.notices, {"frozen_hash": stored.manifest["scenario_hash"]}, pieces(stored.scenarios()))
    run = Run.open(folder)
    files, ego = zip(run.scenario_files(), run.manifest["parts"], strict=True), run.ego if run.format > 1 else None
    settings = {"frozen_hash": joint_hash(run.episodes["scenario_hash"])}
    return Content(run.notices, settings, [StoredPart(file, size, ego) for file, size in files])


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / JOURNAL).is_file()


def record_of(name: str | Path, suite: Suite, recipe: dict[str, Any]) -> dict[str, Any]:
    """What a run keeps of its suite. JSON has no infinity, so null stands for it."""
    amounts = {
        part: {metric: amount if math.isfinite(amount) else None for metric, amount in getattr(suite, part).items()}
        for part in ("limits", "margins")
    }
    record = {"format": FORMAT, "name": Path(name).name, "built_in": is_built_in(name), "recipe": recipe}
    if suite.frozen is None:  # what `corner test` needs to make a larger one
        record |= {"source": name if is_built_in(name) else str(Path(name).expanduser().resolve()), "data": suite.data}
    return record | amounts | {"planner_args": suite.planner_args}


def suite_of_run(run: Run) -> Suite:
    """The run's own scenarios and rules, with the limits, margins and planner arguments of the suite that made it."""
    record = run.settings.get("suite", {})
    content = {name: run.settings[name] for name in WORLD_OPTIONS}
    for part in ("limits", "margins"):
        content[part] = {name: math.inf if amount is None else amount for name, amount in record.get(part, {}).items()}
    content["planner_args"] = record.get("planner_args", {})
    return parse_suite({**content, "format": record.get("format", FORMAT), "frozen": str(run.path)}, str(run.path))
