"""How `corner test` and `corner compare` end."""

import errno
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Exit, Option, Typer
from typer.main import get_command

if TYPE_CHECKING:
    from corner_metadrive.gate.verdict import Comparison
    from corner_metadrive.runs.run import Run

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)
FOLDER_PARAMETER = {"test": "out", "compare": "candidate"}  # of the run that gets the verdict

Junit = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write the verdict as JUnit XML.")]


def conclude(run: "Run", comparison: "Comparison", junit: Path | None) -> NoReturn:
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
