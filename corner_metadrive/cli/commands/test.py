# ruff: noqa: PT028  # `test` is the name of a command here
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from corner_metadrive.cli.options import RUN_OPTIONS, Margin, Planner, margins, takes
from corner_metadrive.cli.verdicts import Junit, conclude


@takes(*RUN_OPTIONS)
def test(
    suite: Annotated[str, Argument(metavar="SUITE", help="smoke, paper, regression, a TOML file, or a folder.")],
    planner: Planner = "idm-mobil",
    baseline: Annotated[
        Path | None, Option(metavar="RUN", help="An earlier run of the suite, whose scenarios are driven again.")
    ] = None,
    junit: Junit = None,
    scale: Annotated[int | None, Option(metavar="N", help="Take N times the suite's histories.")] = None,
    margin: Margin = None,
    **options: Any,
) -> None:
    """Gate a release: drive a suite, and judge the planner.

    With --baseline, it must be no worse than that run by more than the suite's margins. Without, the suite's absolute
    limits decide. Exits with 0 on pass, 1 on fail, 2 on bad input and 3 if inconclusive.

    The suite has its own defaults for --data, --split, --traffic and --physics.
    """
    from corner_metadrive.gate.run_suite import run_suite

    run, comparison = run_suite(suite, planner, baseline=baseline, scale=scale, margin=margins(margin), **options)
    conclude(run, comparison, junit)
