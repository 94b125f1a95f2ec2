"""The flags that commands hand on to the Python API as keywords. A default stands only in the function that has it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from corner_metadrive.errors import InputError
from corner_metadrive.options import OPTIONS, Option, RunOptions

FLAGS = OPTIONS | {
    "planner": Option(
        "idm-mobil (the default), careful-driver, file.py:Name, package.module:Name or exec:COMMAND.", metavar="P"
    ),
    "p": Option("Percentiles; higher is more critical.", metavar="0.1,0.5,0.9"),
    "rarity": Option("Request moments that 1 in so many of this traffic's equals in demand.", metavar="100,1000"),
    "demand": Option("Request moments that ask for this much braking, in m/s².", metavar="3,5"),
    "pet": Option("Request these PETs in seconds.", metavar="0.5,1"),
    "ttc": Option("Request these TTCs in seconds.", metavar="3,5"),
    "risk": Option("The measure that percentiles refer to. PET by default.", metavar="pet|ttc"),
    "encounter": Option("One kind: cut_in, lead_brake, follower; by demand also slow_leader.", metavar="KIND"),
    "histories": Option("How many histories to sample.", int, "N"),
    "draws": Option("Futures per history and request.", int, "N"),
    "aim": OPTIONS["aim"]._replace(help="Whose encounter meets the request. planner: search for it."),
    "failure": Option("fault (avoidable and at fault, or off the road), or such as hard_brake.", metavar="EVENT"),
    "by": Option("The scale to search. Demand by default; p with --risk.", metavar="demand|p"),
    "tolerance": Option("The share of failures up to which a planner copes.", float, "SHARE"),
    "baseline": Option("An earlier run of the suite, whose scenarios are driven again.", Path, "RUN"),
    "scale": Option("Take N times the suite's histories.", int, "N"),
    "margin": Option("In place of the suite's margin. Repeatable.", list[str], "NAME=VALUE"),
    "unlike": Option("The vehicle and sensors may differ from the baseline's, to see what that costs.", bool),
    "episode": Option("An episode_id of the run. The worst by default.", metavar="ID"),
    "view": Option("From behind the ego in 3D (the default), or from above.", metavar="chase|top"),
    "versus": Option("Side by side: the same scenario in another planner's run.", Path, "RUN"),
    "size": Option("Pixels of each panel, such as 1920x1080.", metavar="WxH"),
    "time": Option("A PNG's moment. The encounter by default.", float, "SECONDS"),
}
RUN_FLAGS = ["planner", *(name for name, option in OPTIONS.items() if option.help)]
SPELLINGS = {"planner_args": ["--planner-arg"], "out": ["--out", "-o"]}

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that a sweep or a test wrote.")]


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags beside its own parameters. It gets, as keywords, those that the user has given.

    It always gets `out`, if it takes it: without the flag, that is a new folder under runs/.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_flags(**values: Any) -> None:
            given = {name: value for name in names if (value := values.pop(name)) is not None}
            given |= {name: PARSERS[name](value) for name, value in given.items() if name in PARSERS}
            if "out" not in names:
                return command(**values, **given)
            with run_folder(given.pop("out", None), command.__name__) as out:
                return command(**values, **given, out=out)

        *own, _ = (each for name, each in signature(command).parameters.items() if name not in names)
        with_flags.__signature__ = Signature([*own, *map(_parameter, names)])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {}  # typer would prefer the command's own to those of the signature
        return with_flags

    return decorate


def _parameter(name: str) -> Parameter:
    option, default = FLAGS[name], getattr(RunOptions, name, None)
    text = (
        option.help if default is None or option.kind in (bool, list[str]) else f"{option.help}  [default: {default}]"
    )
    spellings = SPELLINGS.get(name, [f"--{name.replace('_', '-')}"])
    flag = typer.Option(*spellings, metavar="|".join(option.choices) or option.metavar or None, help=text)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[option.kind | None, flag])


def numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{flag} takes numbers with commas between them, such as 0.1,0.9; not {text!r}.") from None


def pixels(size: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})x(\d{1,9})", size)):
        raise InputError(f"--size takes a width and a height in pixels, such as 1280x720; not {size!r}.")
    return int(match[1]), int(match[2])


def named_values(flag: str, example: str, pairs: list[str]) -> dict[str, Any]:
    arguments = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.isidentifier():
            raise InputError(f"--{flag} takes NAME=VALUE, such as {example}; not {pair!r}.")
        try:
            # Python's spelling is accepted too: as text, "False" would count as true.
            arguments[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            arguments[name] = text
    return arguments


def figures(flag: str, example: str, lists: list[str]) -> dict[str, Any]:
    pairs = [re.sub(r"\s", "", pair) for text in lists for pair in text.split(",")]
    given = named_values(flag, example, pairs)
    for name in (name for name, value in given.items() if isinstance(value, str)):
        with suppress(ValueError):  # such as .2 and inf, which are no JSON
            given[name] = float(given[name])
    return given


def margins(pairs: list[str]) -> dict[str, float]:
    try:
        return {name: float(text) for name, _, text in (pair.partition("=") for pair in pairs)}
    except ValueError:
        raise InputError(f"--margin takes NAME=VALUE, such as hard_brake=0.05; not {pairs}.") from None


PARSERS: dict[str, Callable[[Any], Any]] = {
    "planner_args": partial(named_values, "planner-arg", "time_gap=1.2"),
    "ego": partial(figures, "ego", "length=4.9,delay=0.1"),
    "sensors": partial(figures, "sensors", "range=80,latency=0.2"),
    "margin": margins,
    "size": pixels,
}
PARSERS |= {flag: partial(numbers, flag) for flag in ("p", "rarity", "demand", "pet", "ttc")}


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
