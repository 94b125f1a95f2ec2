"""What a gate decided, and why."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from corner_metadrive.errors import InputError
from corner_metadrive.storage import atomic

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}
FILE = "verdict.json"
UNPAIRED = "baseline_did_not_run"  # the name of a check


@dataclass(frozen=True)
class Case:
    """One episode that is worth a look."""

    episode_id: str
    what: str
    replay: str  # a shell command


@dataclass(frozen=True)
class Check:
    """One metric against its margin, or against its absolute limit if there is no baseline. Larger is worse."""

    name: str
    label: str
    unit: str  # "%" for a share, which is held as 0 to 1; "" for a count of episodes
    verdict: Verdict
    value: float
    allowed: float
    baseline: float | None = None
    interval: tuple[float, float] | None = None  # of the change from the baseline, or else of the value
    more_histories: int | None = None  # that should settle an inconclusive check; None if no number would
    cases: tuple[Case, ...] = ()  # the episodes that a count counts; for a mean that did not pass, its worst one

    def show(self, number: float, sign: str = "") -> str:
        if not math.isfinite(number):
            return "?"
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
            values = [self.show(self.baseline), *values, self.show(self.value - self.baseline, sign)]
        return [self.label, *values, interval, self.show(self.allowed, sign), self.verdict]


def overall(checks: Iterable[Check]) -> Verdict:
    verdicts = {check.verdict for check in checks}
    return "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"


@with_config(ConfigDict(ser_json_inf_nan="strings"))
@dataclass(frozen=True)
class Comparison:
    """A run judged against a baseline run, or, if `baseline` is None, against a suite's absolute limits."""

    planner: str
    baseline: str | None  # the baseline's planner
    suite: str
    episodes: int
    histories: int
    clusters: int
    checks: tuple[Check, ...]
    failures: tuple[Case, ...]  # episodes that did not run, then new off-road and at-fault, avoidable collisions
    fixes: tuple[Case, ...]  # failures of the baseline that are gone
    notices: tuple[str, ...]
    scenario_hash: str = ""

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
        if beyond := [check for check in unsettled if check.value - (check.baseline or 0.0) > check.allowed]:
            return min((check.more_histories for check in beyond if check.more_histories), default=None)
        needs = [check.more_histories for check in unsettled if check.more_histories]
        return max(needs) if needs and len(needs) == len(unsettled) else None

    @property
    def headline(self) -> str:
        against = "the limits" if self.baseline is None else f"the margins against {self.baseline}"
        names = ", ".join(check.name for check in self.checks if check.verdict == self.verdict)
        if self.verdict == "pass":
            return f"PASS: {self.planner} is within {against}."
        if self.verdict == "fail":
            return f"FAIL: {self.planner} is beyond {against} on {names}."
        advice = "No practical number of histories would settle it: look at the episodes, or restate the margin."
        if self.more_histories:
            advice = f"About {self.more_histories:,} more histories, from further clusters, should settle it."
        if any(check.name == UNPAIRED and check.verdict != "pass" for check in self.checks):
            advice = "Too much of the baseline did not run: make a new one, with a planner that does."
        return f"INCONCLUSIVE: {self.planner} may or may not be within {against} on {names}. {advice}"

    @property
    def extent(self) -> str:
        size = f"{self.episodes:,} episodes of {self.histories:,} histories in {self.clusters:,} clusters"
        return f"{self.suite}: {size}, content hash {self.scenario_hash}."

    @property
    def header(self) -> list[str]:
        values = ["value"] if self.baseline is None else ["baseline", "value", "change"]
        return ["check", *values, "interval", "allowed", "verdict"]

    @property
    def rows(self) -> list[list[str]]:
        return [check.cells(self.baseline is not None) for check in self.checks]

    def save(self, folder: Path) -> None:
        with atomic(folder / FILE) as scratch:
            scratch.write_bytes(TypeAdapter(Comparison).dump_json(self, indent=1))

    @staticmethod
    def load(folder: Path) -> "Comparison | None":
        """The latest verdict on the run in a folder, if it has been judged."""
        try:
            return TypeAdapter(Comparison).validate_json((folder / FILE).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise InputError(f"{folder / FILE} is damaged. Delete it, or judge the run again.") from None
