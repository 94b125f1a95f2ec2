# ruff: noqa: PT028  # `test` is the name of a command here
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corner_metadrive.cli import options
from corner_metadrive.cli.verdicts import Junit, conclude


def test(
    suite: Annotated[
        str, Argument(metavar="SUITE", help="smoke, paper, regression, a TOML file, a frozen suite or a run.")
    ],
    planner: options.Planner = "idm-mobil",
    planner_arg: options.PlannerArgs = None,
    baseline: Annotated[
        Path | None, Option(metavar="RUN", help="An earlier run of the suite, whose scenarios are driven again.")
    ] = None,
    junit: Junit = None,
    data: options.Data = None,
    split: Annotated[str | None, Option(metavar="test|dev", help="In place of the suite's pool.")] = None,
    scale: Annotated[int | None, Option(metavar="N", help="Take N times the suite's histories.")] = None,
    margin: options.Margin = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the planner. The suite's seed chooses the histories.")] = 0,
    sim: options.Sim = "metadrive",
    timeout: options.Timeout = 60.0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    device: options.Device = "cpu",
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Gate a release: drive a suite, and judge the planner.

    With --baseline, it must be no worse than that run by more than the suite's margins. Without, the suite's absolute
    limits decide. Exits with 0 on pass, 1 on fail, 2 on bad input and 3 if inconclusive.
    """
    from corner_metadrive.campaign.gate import run_suite

    with options.run_folder(out, "test") as folder:
        run, comparison = run_suite(
            suite,
            planner,
            planner_args=options.planner_arguments(planner_arg),
            baseline=baseline,
            data=data,
            split=split,
            scale=scale,
            margin=options.margins(margin),
            seed=seed,
            sim=sim,
            timeout=timeout,
            workers=workers,
            ray=ray,
            device=device,
            out=folder,
            overwrite=overwrite,
            resume=resume,
        )
    conclude(run, comparison, junit)
