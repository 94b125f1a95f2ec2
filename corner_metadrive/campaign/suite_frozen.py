"""Finding a suite by its name, and suites whose scenarios are stored: frozen folders, and runs."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from corner_metadrive.campaign.requests import PART, pieces
from corner_metadrive.campaign.run import JOURNAL, MANIFEST, Run, part_name
from corner_metadrive.campaign.suite import BUILT_IN, FILE, FORMAT, Suite, built_in_names, parse_suite, read_suite
from corner_metadrive.errors import InputError
from corner_metadrive.library.scenario_store import (
    FORMATS,
    content_hash,
    read_scenarios,
    stored_scenarios,
    write_scenarios,
)
from corner_metadrive.scene import Scenario
from corner_metadrive.storage import atomic, read_manifest, require_vacant, verified, write_manifest

TEMPLATE = """\
# The scenarios in this folder are frozen. The limits, margins and planner arguments here are yours to edit.
format = {format}
description = {description}
frozen = "."
traffic = "{traffic}"
physics = "{physics}"

[limits]
{limits}"""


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


def save_suite(
    folder: str | Path,
    scenarios: Sequence[Scenario],
    *,
    notices: Sequence[str],
    traffic: str = "scripted",
    physics: str = "kinematic",
    description: str = "",
    limits: dict[str, float] | None = None,
) -> Path:
    """Freeze scenarios as a folder that `corner test` and the env's `suite=` take. `limits` join the default ones."""
    folder = Path(folder)
    require_vacant(folder)
    if not scenarios:
        raise InputError("A suite needs at least one scenario.")
    suite = parse_suite(
        {"frozen": ".", "traffic": traffic, "physics": physics, "limits": limits or {}}, "The suite to save"
    )
    quoted = json.dumps(description.replace("\x7f", ""), ensure_ascii=False)  # JSON's strings are TOML's, DEL aside
    lines = "".join(f"{name} = {limit}\n" for name, limit in suite.all_limits.items())
    text = TEMPLATE.format(format=FORMAT, description=quoted, traffic=traffic, physics=physics, limits=lines)
    with atomic(folder) as scratch:
        write_scenarios(scratch / "scenarios.parquet", scenarios)
        (scratch / FILE).write_text(text, encoding="utf-8")
        content = {"notices": list(notices), "scenario_hash": _hash_of(scenarios)}
        write_manifest(scratch, "suite", FORMATS["suite"], content, ["scenarios.parquet"])
    return folder


def joint_hash(hashes: Iterable[str]) -> str:
    """The content hash of a suite, from those of its scenarios."""
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Frozen:
    """The scenarios of a run or of a frozen suite, ready to be driven again."""

    parts: Sequence[Any]  # each has a length, and yields scenarios
    notices: list[str]
    hash: str

    @classmethod
    def open(cls, folder: Path) -> Self:
        if is_run(folder):
            run, manifest = Run.open(folder), read_manifest(folder, "run", FORMATS["run"], verify=False)
            files = [verified(folder, manifest, part_name("scenarios", part)) for part in range(len(manifest["parts"]))]
            parts = [_Part(file, size) for file, size in zip(files, manifest["parts"], strict=True)]
            return cls(parts, run.notices, joint_hash(run.episodes["scenario_hash"]))
        scenarios = stored_scenarios(folder)
        notices = read_manifest(folder, "suite", FORMATS["suite"], verify=False).get("notices", [])
        return cls(pieces(scenarios, PART), notices, _hash_of(scenarios))


@dataclass(frozen=True)
class _Part:
    """Read only when it is needed, so that a large baseline is never in memory at once."""

    file: Path
    size: int

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Scenario]:
        return iter(read_scenarios(self.file))


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / JOURNAL).is_file()


def _hash_of(scenarios: Sequence[Scenario]) -> str:
    return joint_hash(content_hash([scenario])[:16] for scenario in scenarios)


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
    content = {name: run.settings[name] for name in ("traffic", "physics")}
    for part in ("limits", "margins"):
        content[part] = {name: math.inf if amount is None else amount for name, amount in record.get(part, {}).items()}
    content["planner_args"] = record.get("planner_args", {})
    return parse_suite({**content, "format": record.get("format", FORMAT), "frozen": str(run.path)}, str(run.path))
