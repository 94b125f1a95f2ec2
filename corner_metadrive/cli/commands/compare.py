from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corner_metadrive.cli import options
from corner_metadrive.cli.verdicts import Junit, conclude


def compare(
    baseline: Annotated[Path, Argument(metavar="RUN_A", help="The baseline.")],
    candidate: Annotated[Path, Argument(metavar="RUN_B", help="The run to judge. Its folder gets the verdict.")],
    margins: Annotated[
        str | None, Option(metavar="SUITE", help="Use this suite's margins, not those that the runs were made with.")
    ] = None,
    margin: options.Margin = None,
    junit: Junit = None,
) -> None:
    """Is RUN_B worse than RUN_A? Both must have driven the same scenarios.

    Exits with 0 on pass, 1 on fail, 2 on bad input and 3 if inconclusive.
    """
    from corner_metadrive.gate.compare import compare
    from corner_metadrive.runs.run import Run

    run = Run.open(candidate)
    conclude(run, compare(baseline, run, margins, margin=options.margins(margin)), junit)
