"""How `corner test` and `corner compare` end."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Exit, Option

if TYPE_CHECKING:
    from corner_metadrive.campaign.gate_verdict import Comparison
    from corner_metadrive.campaign.run import Run

Junit = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write the verdict as JUnit XML.")]


def conclude(run: "Run", comparison: "Comparison", junit: Path | None) -> NoReturn:
    from corner_metadrive.campaign.gate_output import SUMMARY, as_text, write_verdict
    from corner_metadrive.report.page import write_report

    print(as_text(comparison))
    write_verdict(comparison, run.path, junit)
    print(f"Summary: {run.path / SUMMARY}\nReport:  {write_report(run, comparison)}")
    raise Exit(comparison.exit_code)
