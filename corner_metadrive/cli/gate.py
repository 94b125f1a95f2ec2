# ruff: noqa: PT028  # `test` is the name of a command here
"""The commands that give a verdict. They import the heavy parts only when called."""

import errno
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option, Typer
from typer.main import get_command

from corner_metadrive.cli.flags import RUN_FLAGS, takes

if TYPE_CHECKING:
    from corner_metadrive.gate.verdict import Comparison
    from corner_metadrive.runs.run import Run

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)
FOLDER_PARAMETER = {"test": "out", "compare": "candidate"}  # of the run that gets the verdict

Junit = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write the verdict as JUnit XML.")]


@takes("baseline", "scale", "margin", "unlike", *RUN_FLAGS)
def test(
    suite: Annotated[str, Argument(metavar="SUITE", help="smoke, paper, regression, r157, a TOML file, or a folder.")],
    junit: Junit = None,
    **options: Any,
) -> None:
    """Gate a release: drive a suite, and judge the planner.

    With --baseline, it must be no worse than that run by more than the suite's margins. Without, the suite's absolute
    limits decide. Exits with 0 on pass, 1 on fail, 2 on bad input and 3 if inconclusive.

    The suite has its own defaults for --data, --split, --traffic, --physics, --ego and --sensors.
    """
    from corner_metadrive.gate.run_suite import run_suite

    _conclude(*run_suite(suite, **options), junit)


@takes("margin", "unlike")
def compare(
    baseline: Annotated[Path, Argument(metavar="RUN_A", help="The baseline.")],
    candidate: Annotated[Path, Argument(metavar="RUN_B", help="The run to judge. Its folder gets the verdict.")],
    margins: Annotated[
        str | None, Option(metavar="SUITE", help="Use this suite's margins, not those that the runs were made with.")
    ] = None,
    junit: Junit = None,
    **options: Any,
) -> None:
    """Is RUN_B worse than RUN_A? Both must have driven the same scenarios.

    Exits with 0 on pass, 1 on fail, 2 on bad input and 3 if inconclusive.
    """
    from corner_metadrive.gate.compare import compare
    from corner_metadrive.runs.run import Run

    run = Run.open(candidate)
    _conclude(run, compare(baseline, run, margins, **options), junit)


def _conclude(run: "Run", comparison: "Comparison", junit: Path | None) -> NoReturn:
    """The files come first, so that no verdict is printed which the exit code then contradicts."""
    from corner_metadrive.gate.output import as_text, write_junit, write_verdict
    from corner_metadrive.report.page import write_report
    from corner_metadrive.runs.folder import SUMMARY, holds_our_summary

    try:
        report = write_report(run, comparison)
        write_verdict(comparison, run.path)
        where = f"Summary: {run.path / SUMMARY}\n" * holds_our_summary(run.path) + f"Report:  {report}"
    except OSError as error:
        if error.errno not in READ_ONLY:
            raise
        where = f"{run.path} is read-only, so the verdict is not stored there."
    if junit is not None:
        write_junit(comparison, junit)
    print(as_text(comparison), where, sep="\n")
    raise Exit(comparison.exit_code)


def withdraw(app: Typer, arguments: list[str], reason: str) -> None:
    """If these arguments ask for a verdict, make its files say that there is none. They need not be valid."""
    if not arguments or arguments[0] not in FOLDER_PARAMETER or "--help" in arguments:
        return
    from corner_metadrive.gate.output import withdraw_verdict

    command = get_command(app).commands[arguments[0]]  # type: ignore[attr-defined]
    lenient = {"resilient_parsing": True, "ignore_unknown_options": True, "allow_extra_args": True}
    given = command.make_context(arguments[0], arguments[1:], **lenient).params
    folder, junit = (
        Path(path) if (path := given.get(name)) else None for name in (FOLDER_PARAMETER[arguments[0]], "junit")
    )
    withdraw_verdict(folder, junit, reason)
