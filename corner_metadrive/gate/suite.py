"""Suite files: which scenarios to drive, and what counts as worse."""

import json
import math
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from corner_metadrive.designed.grids import Grid, check_combinations
from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.errors import InputError, check_names
from corner_metadrive.gate.metrics import COUNTS, LIMITS, MARGINS, METRICS
from corner_metadrive.options import WORLD_OPTIONS, RunOptions, check_options
from corner_metadrive.request import RequestGrid, checked_grids
from corner_metadrive.risk.measures import RISKS, risk_named
from corner_metadrive.scene import BY_DEMAND, DEFAULT_RISK
from corner_metadrive.storage import FORMATS

FORMAT = FORMATS["suite"]
BUILT_IN = Path(__file__).with_name("suites")
FILE = "suite.toml"  # in a frozen suite's folder
MAX_DRAWS = 1000
# What `frozen` replaces.
CHOICE = ("data", "split", "seed", "histories", "scale", "draws", "filter", "requests", "designed")

Amount = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Draws = Annotated[int, Field(ge=1, le=MAX_DRAWS)]
Values = Annotated[
    list[Amount], Field(min_length=1), BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


def _check_names(given: dict[str, Any], known: list[str]) -> None:
    if misplaced := [name for name in given if name not in known and name in Suite.model_fields]:
        raise InputError(f"unknown key {misplaced[0]!r}. It belongs at the top of the file, above the first [table].")
    check_names(given, known, "unknown key")


class Table(BaseModel):
    # Strict, and with no unknown keys: a misspelt limit must not leave a gate open.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        if isinstance(content, dict):
            _check_names(content, cls.known_keys())
        return content

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)


class Filter(Table):
    """Which histories may be chosen. Every bound is inclusive."""

    min_vehicles: Count | None = None
    max_vehicles: Count | None = None
    min_lanes: Count | None = None
    max_lanes: Count | None = None
    min_speed: Amount | None = None  # m/s, the ego's at the anchor
    max_speed: Amount | None = None
    min_target: Amount | None = None  # s, for every request of the block that has a target
    max_target: Amount | None = None


class Block(Table):
    """One `[[requests]]` block. What it leaves out comes from the top of the file."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Values]  # seconds, by the name of a measure

    p: Values | None = None
    rarity: Values | None = None
    demand: Values | None = None
    recorded: bool = False
    risk: str | None = None
    encounter: str | None = None
    histories: Count | None = None
    draws: Draws | None = None
    filter: Filter = Filter()

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*cls.model_fields, *RISKS]

    def _asked(self) -> dict[str, list[float]]:
        return {by: values for by in ("p", *BY_DEMAND) if (values := getattr(self, by))} | self.__pydantic_extra__

    def grid(self) -> RequestGrid:
        """What it asks for, of no histories yet."""
        if self.recorded:
            return RequestGrid((), risk=risk_named(self.risk or DEFAULT_RISK).name)
        return checked_grids(self._asked(), self.draws or 1, self.risk, self.encounter)[0]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self._asked()) + self.recorded != 1:
            kinds = ", ".join(["p", *BY_DEMAND, *RISKS])
            raise InputError(f"give exactly one of {kinds} and recorded = true; use a block for each")
        if self.recorded and (self.encounter is not None or self.draws):
            raise InputError("a recorded future has no encounter to ask for, and no draws")
        self.grid()
        return self


class Designed(BaseModel):
    """One `[[designed]]` block: a family, and its parameters."""

    model_config = ConfigDict(extra="allow", strict=True, frozen=True)

    family: str = ""

    def grid(self) -> Grid:
        return Grid.of(self.family, self.model_extra or {})

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.grid()
        return self


class Suite(Table):
    format: int = FORMAT
    description: str = ""
    data: str | None = None
    frozen: str | None = None  # a run or a frozen suite, whose scenarios stand in for data and requests
    split: str = RunOptions.split
    seed: Annotated[int, Field(ge=0)] = 0
    histories: Count = 400  # the default margins need some 300
    scale: Count = 1  # times the histories of every block
    draws: Draws = 1
    filter: Filter = Filter()
    requests: list[Block] = []
    designed: list[Designed] = []
    traffic: str = RunOptions.traffic
    physics: str = RunOptions.physics
    ego: dict[str, Any] = {}  # these two hold only what is not the default
    sensors: dict[str, Any] = {}
    planner_args: dict[str, Any] = {}
    limits: dict[str, Amount] = {}
    margins: dict[str, Amount] = {}

    @field_validator(*EQUIPMENT)
    @classmethod
    def _check_equipment(cls, figures: dict[str, Any], info: Any) -> dict[str, Any]:
        return EQUIPMENT[info.field_name].of(figures).changed()

    @field_validator("limits", "margins")
    @classmethod
    def _check_amounts(cls, amounts: dict[str, float], info: Any) -> dict[str, float]:
        _check_names(amounts, [*METRICS, *(COUNTS if info.field_name == "margins" else ())])
        for name, amount in amounts.items():
            if name in METRICS and METRICS[name].unit == "%" and 1 <= amount < math.inf:
                raise InputError(f"{name} is a share below 1: write {amount / 100:g} for {amount:g} %, or inf for any")
        return amounts

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_options(split=self.split, **self.world)
        if self.frozen is None and not (self.requests or self.designed):
            raise InputError("it asks for nothing. Add a [[requests]] block with, for example, p = [0.5, 0.9]")
        check_combinations(sum(block.grid().size for block in self.designed))
        if self.frozen is not None and (given := self.model_fields_set & set(CHOICE)):
            raise InputError(f"frozen scenarios are already chosen, so leave out {', '.join(sorted(given))}")
        try:
            json.dumps(self.planner_args)
        except TypeError:
            raise InputError("planner_args cannot hold dates or times: put them in quotes") from None
        return self

    @property
    def world(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in WORLD_OPTIONS}

    @property
    def all_limits(self) -> dict[str, float]:
        return LIMITS | self.limits

    @property
    def all_margins(self) -> dict[str, float]:
        return MARGINS | self.margins

    def with_keys(self, origin: str, **keys: Any) -> "Suite":
        """The suite with these keys, checked as a file's are."""
        for name in keys.keys() & EQUIPMENT:
            keys[name] = EQUIPMENT[name].of(getattr(self, name)).replaced_by(keys[name]).changed()
        return parse_suite(self.model_dump(exclude_unset=True) | keys, origin) if keys else self

    def with_margins(self, margins: dict[str, float] | None) -> "Suite":
        return self.with_keys("--margin", margins=self.margins | margins) if margins else self

    def blocks(self) -> list[Block]:
        """The requests, each completed from the top of the file."""
        completed = []
        for request in self.requests:
            bounds = self.filter.model_dump() | request.filter.model_dump(exclude_none=True)
            update = {"histories": request.histories or self.histories, "filter": Filter(**bounds)}
            update["draws"] = None if request.recorded else request.draws or self.draws
            completed.append(request.model_copy(update={**update, "risk": request.grid().risk}))
        return completed

    def recipe(self) -> dict[str, Any]:
        """All that decides the episodes, by a name for each setting. Suites with equal recipes are alike."""
        recipe = self.world
        if self.frozen is None:
            # By its name alone, since a baseline is often made in another checkout.
            recipe |= {"data": self.data and Path(self.data).name, "split": self.split, "seed": self.seed}
            recipe |= {"scale": self.scale} if self.scale > 1 else {}
        for number, block in enumerate(self.blocks(), 1):
            settings = block.model_dump(exclude_defaults=True)
            settings |= settings.pop("filter", {})
            recipe |= {f"requests[{number}].{name}": value for name, value in settings.items()}
        for number, designed in enumerate(self.designed, 1):
            settings = {"family": designed.family} | designed.grid().values
            recipe |= {f"designed[{number}].{name}": value for name, value in settings.items()}
        return recipe


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_suite(path: Path) -> Suite:
    """Read a suite file. Its `data` and `frozen` are taken from the file's own folder."""
    content = read_toml(path)
    for name in ("data", "frozen"):
        if isinstance(content.get(name), str):
            content[name] = os.path.abspath(path.parent / Path(content[name]).expanduser())  # noqa: PTH100
    return parse_suite(content, str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def parse_suite(content: dict[str, Any], origin: str) -> Suite:
    if isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(
            f"{origin} has suite format {content['format']}, and this release reads up to {FORMAT}. "
            "Upgrade corner-metadrive."
        )
    try:
        return Suite.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{origin}: {' '.join(map(_explain, error.errors()[:5]))}") from None


def _explain(problem: Any) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    text = str(problem["ctx"]["error"]) if problem["type"] == "value_error" else problem["msg"].lower()
    if place in ("requests", "designed"):
        text = f"start each block with [[{place}]], in double brackets"
    elif place in EQUIPMENT and problem["type"] == "value_error":
        return text  # it names its place
    elif problem["type"] != "value_error":
        text += f", not {problem['input']!r}"
    return f"{place}{': ' if place else ''}{text}{'' if text[-1] in '.?' else '.'}"
