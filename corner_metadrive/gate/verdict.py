"""What a gate decided, and why."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from corner_metadrive.errors import InputError
from corner_metadrive.runs.folder import VERDICT
from corner_metadrive.runs.patterns import Pattern
from corner_metadrive.storage import write_whole

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}
DID_NOT_RUN = "did_not_run"  # the name of a check
NUMBERS = re.compile(r"0x[0-9a-f]+|[-+]?\d[\d.]*(e[-+]?\d+)?")


@dataclass(frozen=True)
class Case:
    """One episode that is worth a look."""

    episode_id: str
    what: str
    replay: str  # a shell command
    severity: float | None = None  # m/s
    driven: bool = True


def worst_first(cases: Iterable[Case]) -> tuple[Case, ...]:
    """Those that did not run, and then by severity."""
    return tuple(sorted(cases, key=lambda case: (case.driven, -(case.severity or 0.0))))


def grouped(cases: Iterable[Case]) -> list[list[Case]]:
    """Errors that differ only in their numbers go together. Every other case stands alone."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        groups.setdefault(case if case.driven else NUMBERS.sub("", case.what), []).append(case)
    return list(groups.values())


@dataclass(frozen=True)
class BaselineRun:
    """Where the report finds the baseline's tracks."""

    folder: str  # from the judged run's, so that the two may move together
    checksum: str  # of its manifest


@dataclass(frozen=True)
class Advice:
    text: str
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """One metric against its margin, or against its absolute limit if there is no baseline. Larger is worse."""

    name: str
    label: str
    unit: str  # "%" for a share, which is held as 0 to 1; "" for a count of episodes
    verdict: Verdict
    value: float  # NaN if no episode gave a measurement
    allowed: float
    baseline: float | None = None
    interval: tuple[float, float] | None = None  # of the change from the baseline, or else of the value
    more_histories: int | None = None  # that should settle an inconclusive check; None if no number would
    cases: tuple[Case, ...] = ()  # the episodes that a count counts; for a mean that did not pass, its worst one
    change: float | None = None  # the mean over the pairs of episodes that can be compared

    @property
    def difference(self) -> float:
        """What is held against `allowed`."""
        return self.value - (self.baseline or 0.0) if self.change is None else self.change

    def show(self, number: float, sign: str = "") -> str:
        if not math.isfinite(number):
            return "-" if math.isnan(number) else "?"
        if not self.unit:
            return f"{number:{sign}.0f}"
        return f"{number * 100:{sign}.2f} %" if self.unit == "%" else f"{number:{sign}.3f} {self.unit}"

    def cells(self, paired: bool) -> list[str]:
        """The check as a row of text under `Comparison.header`."""
        sign = "" if self.baseline is None else "+"
        interval = " to ".join(self.show(end, sign) for end in self.interval or ())
        values = [self.show(self.value)]
        if paired and self.baseline is None:
            values = ["", *values, ""]
        elif self.baseline is not None:
            values = [self.show(self.baseline), *values, self.show(self.difference, sign)]
        return [self.label, *values, interval, self.show(self.allowed, sign), self.verdict]


def overall(checks: Iterable[Check]) -> Verdict:
    verdicts = {check.verdict for check in checks}
    return "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"


@with_config(ConfigDict(ser_json_inf_nan="strings"))
@dataclass(frozen=True)
class Comparison:
    """A run judged against a baseline run, or, if `baseline` is None, against a suite's absolute limits."""

    patterns: tuple[Pattern, ...] = field(default=(), kw_only=True)  # of its failures, the strongest first
    planner: str
    baseline: str | None  # the baseline's planner
    suite: str
    episodes: int
    histories: int
    clusters: int
    checks: tuple[Check, ...]
    failures: tuple[Case, ...]  # episodes that did not run, then the others by severity
    fixes: tuple[Case, ...]  # failures of the baseline that are gone
    notices: tuple[str, ...]
    scenario_hash: str = ""
    advice: tuple[Advice, ...] = ()  # on an inconclusive verdict
    equipment: str = ""  # the run's vehicle and sensors, in words
    baseline_run: BaselineRun | None = None
    not_held: tuple[str, ...] = ()  # situations that the suite says nothing of

    @property
    def verdict(self) -> Verdict:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def more_histories(self) -> int | None:
        """How many more should settle an inconclusive verdict, if the estimates hold. One failing check settles it."""
        unsettled = [check for check in self.checks if check.verdict == "inconclusive"]
        if beyond := [check for check in unsettled if check.difference > check.allowed]:
            return min((check.more_histories for check in beyond if check.more_histories), default=None)
        needs = [check.more_histories for check in unsettled if check.more_histories]
        return max(needs) if needs and len(needs) == len(unsettled) else None

    @property
    def not_run(self) -> str:
        """That the planner raised, hung or died, and how; or nothing."""
        cases = next((check.cases for check in self.checks if check.name == DID_NOT_RUN), ())
        if not cases:
            return ""
        return f"{self.planner} did not run in {len(cases):,} of {self.episodes:,} episodes. The first: {cases[0].what}"

    @property
    def headline(self) -> str:
        """With the names of the deciding checks, as `--margin` takes them."""
        return self._headline(", ".join(check.name for check in self._deciding))

    @property
    def short_headline(self) -> str:
        """For a page that lists those checks."""
        count = len(self._deciding)
        return self._headline(f"{count} check{'s' * (count > 1)}" if count else "")

    @property
    def _deciding(self) -> list[Check]:
        return [check for check in self.checks if check.verdict == self.verdict and check.name != DID_NOT_RUN]

    def _headline(self, names: str) -> str:
        against = "the limits" if self.baseline is None else f"the margins against {self.baseline}"
        if self.not_run:
            also = f" It is also beyond {against} on {names}." if names else ""
            return f"FAIL: {self.not_run.removesuffix('.')}.{also}"
        if self.verdict == "pass":
            return f"PASS: {self.planner} is within {against}."
        if self.verdict == "fail":
            return f"FAIL: {self.planner} is beyond {against} on {names}."
        return f"INCONCLUSIVE: {self.planner} may or may not be within {against} on {names}."

    @property
    def extent(self) -> str:
        size = f"{self.episodes:,} episodes of {self.histories:,} histories in {self.clusters:,} clusters"
        return f"{self.suite}: {size}, content hash {self.scenario_hash}. {self.equipment}".strip()

    @property
    def header(self) -> list[str]:
        values = ["value"] if self.baseline is None else ["baseline", "value", "change"]
        return ["check", *values, "interval", "allowed", "verdict"]

    @property
    def rows(self) -> list[list[str]]:
        return [check.cells(self.baseline is not None) for check in self.checks]

    def save(self, folder: Path) -> None:
        write_whole(folder / VERDICT, TypeAdapter(Comparison).dump_json(self, indent=1))

    @staticmethod
    def load(folder: Path) -> "Comparison | None":
        """The latest verdict on the run in a folder, if it has been judged."""
        try:
            return TypeAdapter(Comparison).validate_json((folder / VERDICT).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise InputError(f"{folder / VERDICT} is damaged. Delete it, or judge the run again.") from None
