"""The options that every kind of run takes. A field added here is a keyword in Python and a flag of each command."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from corner_metadrive.equipment import EQUIPMENT, PERFECT_SENSORS, RECORDED_EGO, Sensors, Vehicle
from corner_metadrive.errors import InputError, check_choice, check_count

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

MAX_WORKERS = 4096
# What an option decides. A run stores both kinds, and resumes only while they are the same.
WORLD = "world"  # what the planner meets: suites set these, and runs compare only if they agree
ROWS = "rows"  # anything else in an episode's row


class Option(NamedTuple):
    help: str = ""  # without it, the command line has no such flag
    kind: Any = str  # what the command line parses; with `bool`, the flag takes no value
    metavar: str = ""
    choices: tuple[str, ...] = ()
    decides: str = ""


@dataclass(frozen=True)
class RunOptions:
    """`sweep`, `run_suite`, `search` and `estimate` take these as keywords. From there they travel as one object."""

    planner_args: Annotated[
        dict[str, Any] | None,
        Option("An argument of the planner's constructor: JSON, or else text. Repeatable.", list[str], "NAME=VALUE"),
    ] = None
    data: Annotated[
        "str | Path | Library | None",
        Option("A library, or recordings (fitted once, then cached). The bundled traffic by default.", Path, "D"),
    ] = None
    models: Annotated[
        str | Path | None,
        Option("Run the recordings under this library's models. Percentiles are uncalibrated.", Path, "LIBRARY"),
    ] = None
    split: Annotated[str, Option("The pool that histories come from.", choices=("test", "dev"))] = "test"
    device: Annotated[str, Option("Where the networks run: cpu, or cuda.", metavar="NAME")] = "cpu"
    sim: Annotated[
        str,
        Option("Drive in MetaDrive, or by the same rules without it.", choices=("metadrive", "batched"), decides=ROWS),
    ] = "metadrive"
    traffic: Annotated[
        str, Option("Reactive vehicles brake for the ego.", choices=("scripted", "reactive"), decides=WORLD)
    ] = "scripted"
    physics: Annotated[
        str, Option("What moves the ego. Bullet needs MetaDrive.", choices=("kinematic", "bullet"), decides=WORLD)
    ] = "kinematic"
    ego: Annotated[
        Vehicle,
        Option("Your vehicle, such as length=4.9,max_braking=7,delay=0.1.", list[str], "NAME=VALUE,...", decides=WORLD),
    ] = RECORDED_EGO
    sensors: Annotated[
        Sensors,
        Option("Its sensors, such as range=80,latency=0.2,occlusion=true.", list[str], "NAME=VALUE,...", decides=WORLD),
    ] = PERFECT_SENSORS
    # Whose encounter is to meet the request. Only a sweep can aim at the planner.
    aim: Annotated[str, Option(choices=("generated", "planner"), decides=ROWS)] = "generated"
    timeout: Annotated[float, Option("The time that one episode may take.", float, "SECONDS", decides=ROWS)] = 60.0
    seed: Annotated[int, Option("Seeds every random choice; in a suite, the planner's.", int, "N", decides=ROWS)] = 0
    # Past the script's end, until the encounter is over. Suites set it.
    drive_on: Annotated[bool, Option(decides=ROWS)] = False
    workers: Annotated[
        int | None, Option("Processes, one planner each. One per core by default, two at most.", int, "N")
    ] = None
    ray: Annotated[str | None, Option("Run the workers on this Ray cluster.", metavar="ADDRESS")] = None
    # From Python, a run without a folder lasts until the interpreter exits.
    out: Annotated[str | Path | None, Option("The folder to write; by default under runs/.", Path, "DIR")] = None
    overwrite: Annotated[bool, Option("Replace what an earlier command of this kind left in the folder.", bool)] = False
    resume: Annotated[
        bool, Option("Keep the folder's finished episodes, even if the planner is not known to be the same.", bool)
    ] = False
    progress: Annotated[bool, Option()] = True

    def __post_init__(self) -> None:
        check_options(**vars(self))
        if not isinstance(self.timeout, Real) or not 0 < float(self.timeout) < math.inf:
            raise InputError(f"timeout must be a positive number of seconds an episode, not {self.timeout!r}.")
        if self.sim == "batched" and self.physics == "bullet":
            raise InputError("Bullet physics needs the engine. Use --sim metadrive.")
        if self.aim == "planner" and self.drive_on:
            raise InputError("Aiming is about the script alone, so its episodes cannot drive on. Leave one out.")
        if self.overwrite and self.resume:
            raise InputError("--overwrite drops the finished episodes, and --resume keeps them. Give only one.")
        if self.workers is not None:
            check_count("workers", self.workers, most=MAX_WORKERS)
        for name, kind in EQUIPMENT.items():
            object.__setattr__(self, name, kind.of(getattr(self, name)))
        object.__setattr__(self, "timeout", float(self.timeout))
        object.__setattr__(self, "seed", check_count("seed", self.seed, 0))

    @classmethod
    def of(cls, given: dict[str, Any], **fixed: Any) -> Self:
        """From a user's keywords, where None is the default. `fixed` are those that this kind of run sets itself."""
        given = {name: value for name, value in given.items() if value is not None or name not in OPTIONS}
        for name, value in fixed.items():
            if given.get(name, value) != value:
                raise InputError(f"This kind of run has {name}={value!r}. Leave it out.")
        return cls(**given | fixed)

    def values(self, names: list[str]) -> dict[str, Any]:
        """As they are stored: a vehicle and sensors are tables of what is not the default."""
        return {name: getattr(self, name).changed() if name in EQUIPMENT else getattr(self, name) for name in names}


OPTIONS: dict[str, Option] = {each.name: each.type.__metadata__[0] for each in fields(RunOptions)}  # type: ignore[union-attr]
WORLD_OPTIONS = [name for name, option in OPTIONS.items() if option.decides == WORLD]
STORED_OPTIONS = [name for name, option in OPTIONS.items() if option.decides]


def check_options(**given: object) -> None:
    """Refuse a value that is not among its option's choices."""
    for name, value in given.items():
        if OPTIONS[name].choices:
            check_choice(name, value, OPTIONS[name].choices)
