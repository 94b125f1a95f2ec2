"""The flags that commands share. Those of a run come from `RunOptions`, by `@takes`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from inspect import Parameter, Signature, signature
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from corner_metadrive.errors import InputError
from corner_metadrive.options import OPTIONS, RunOptions

RUN_OPTIONS = [name for name, option in OPTIONS.items() if option.help]
SPELLINGS = {"planner_args": ["--planner-arg"], "out": ["--out", "-o"]}

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that a sweep or a test wrote.")]
Episode = Annotated[str | None, Option(metavar="ID", help="An episode_id of the run. The worst by default.")]
Planner = Annotated[str, Option(metavar="P", help="idm-mobil, file.py:Name, package.module:Name or exec:COMMAND.")]
Histories = Annotated[int | None, Option(metavar="N", help="How many histories to sample.")]
Draws = Annotated[int, Option(metavar="N", help="Futures per history and request.")]
Risk = Annotated[str | None, Option(metavar="NAME", help="What percentiles refer to: pet, the default, or ttc.")]
Encounter = Annotated[str | None, Option(metavar="KIND", help="Ask for one kind: cut_in, lead_brake or follower.")]
Margin = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="In place of the suite's margin. Repeatable.")]


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags of these run options. Those that the user gives arrive in its `**options`.

    `out` always does: without the flag, it is a new folder under runs/.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_options(**values: Any) -> None:
            values = {name: value for name, value in values.items() if value is not None or name not in names}
            if "planner_args" in values:
                values["planner_args"] = planner_arguments(values["planner_args"])
            if "out" not in names:
                return command(**values)
            with run_folder(values.pop("out", None), command.__name__) as out:
                return command(**values, out=out)

        *own, _ = signature(command).parameters.values()
        with_options.__signature__ = Signature([*own, *map(_parameter, names)])  # type: ignore[attr-defined]
        return with_options

    return decorate


def _parameter(name: str) -> Parameter:
    option, default = OPTIONS[name], getattr(RunOptions, name)
    text = option.help if default is None or option.kind is bool else f"{option.help}  [default: {default}]"
    spellings = SPELLINGS.get(name, [f"--{name.replace('_', '-')}"])
    flag = Option(*spellings, metavar="|".join(option.choices) or option.metavar or None, help=text)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[option.kind | None, flag])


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
