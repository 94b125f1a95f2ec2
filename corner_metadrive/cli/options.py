"""Options that several commands share. Each command gives the default: `planner: Planner = "idm-mobil"`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from corner_metadrive.errors import InputError


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(*name.split(), metavar=metavar, help=text)


RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that a sweep or a test wrote.")]
Episode = Annotated[str | None, _option("--episode", "ID", "An episode_id of the run. The worst by default.")]

Data = Annotated[
    Path | None,
    _option("--data", "D", "A library, or recordings (fitted once, then cached). The bundled traffic by default."),
]
Models = Annotated[
    Path | None,
    _option("--models", "LIBRARY", "Run the recordings under this library's models. Percentiles are uncalibrated."),
]
Device = Annotated[str, _option("--device", "NAME", "Where the networks run: cpu, or cuda.")]
Split = Annotated[str, _option("--split", "test|dev", "The pool that histories come from.")]
Histories = Annotated[int | None, _option("--histories", "N", "How many histories to sample.")]
Draws = Annotated[int, _option("--draws", "N", "Futures per history and request.")]
Seed = Annotated[int, _option("--seed", "N", "Seeds every random choice.")]
P = Annotated[str | None, _option("--p", "0.1,0.5,0.9", "Percentiles to request; higher is more critical.")]
Risk = Annotated[str, _option("--risk", "pet|ttc", "The risk measure that percentiles refer to.")]
Encounter = Annotated[
    str | None, _option("--encounter", "KIND", "Ask for one kind of encounter: cut_in, lead_brake or follower.")
]

Planner = Annotated[str, _option("--planner", "P", "idm-mobil, file.py:Name, package.module:Name or exec:COMMAND.")]
PlannerArgs = Annotated[
    list[str] | None,
    _option("--planner-arg", "NAME=VALUE", "An argument of the planner's constructor: JSON, or else text. Repeatable."),
]
Sim = Annotated[str, _option("--sim", "metadrive|batched", "Drive in MetaDrive, or by the same rules without it.")]
Physics = Annotated[str, _option("--physics", "kinematic|bullet", "What moves the ego. Bullet needs MetaDrive.")]
Traffic = Annotated[
    str, _option("--traffic", "scripted|reactive", "Reactive vehicles brake for an ego that leaves the script.")
]
Timeout = Annotated[float, _option("--timeout", "SECONDS", "The time that one episode may take.")]
Workers = Annotated[
    int | None, _option("--workers", "N", "Processes, one planner each. One per core by default, two at most.")
]
Ray = Annotated[str | None, _option("--ray", "ADDRESS", "Run the workers on this Ray cluster.")]

Out = Annotated[Path | None, _option("--out -o", "RUN", "The folder to write. A new one under runs/ by default.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run that the folder holds.")]
Resume = Annotated[
    bool,
    Option("--resume", help="Keep the folder's finished episodes, even if the planner is not known to be the same."),
]
Margin = Annotated[list[str] | None, _option("--margin", "NAME=VALUE", "In place of the suite's margin. Repeatable.")]


def numbers(text: str | None, option: str) -> list[float] | None:
    """The values of an option such as `--p 0.1,0.9`."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, such as 0.1,0.9; not {text!r}.") from None


def planner_arguments(pairs: list[str] | None) -> dict[str, Any]:
    """The values of `--planner-arg`, by name."""
    arguments = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals or not name.isidentifier():
            raise InputError(f"--planner-arg takes NAME=VALUE, such as time_gap=1.2; not {pair!r}.")
        try:
            # Python's spelling is accepted too: as text, "False" would count as true.
            arguments[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            arguments[name] = text
    return arguments


def margins(pairs: list[str] | None) -> dict[str, float]:
    """The values of `--margin`, by name."""
    try:
        return {name: float(text) for name, _, text in (pair.partition("=") for pair in pairs or ())}
    except ValueError:
        raise InputError(f"--margin takes NAME=VALUE, such as hard_brake=0.05; not {pairs}.") from None


@contextmanager
def run_folder(out: Path | None, command: str) -> Iterator[Path]:
    """The folder that `--out` names, or the first free one of runs/COMMAND-1, runs/COMMAND-2 and so on."""
    if out is not None:
        yield out
        return
    for number in count(1):
        with suppress(FileExistsError):  # making it is the claim, so that two commands at once get one each
            (folder := Path("runs", f"{command}-{number}")).mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if nothing was written
