from typing import Annotated, Any

from typer import Option

from corner_metadrive.cli.options import RUN_OPTIONS, Draws, Encounter, Histories, Planner, Risk, numbers, takes


@takes(*RUN_OPTIONS)
def sweep(
    planner: Planner = "idm-mobil",
    p: Annotated[str | None, Option("--p", metavar="0.1,0.5,0.9", help="Percentiles; higher is more critical.")] = None,
    pet: Annotated[str | None, Option(metavar="0.5,1", help="Request these PETs in seconds.")] = None,
    ttc: Annotated[str | None, Option(metavar="3,5", help="Request these TTCs in seconds.")] = None,
    risk: Risk = None,
    encounter: Encounter = None,
    histories: Histories = None,
    draws: Draws = 3,
    aim: Annotated[str, Option(metavar="generated|planner", help="Whose encounter meets the request.")] = "generated",
    videos: Annotated[int, Option(min=0, metavar="N", help="Render the N worst episodes.")] = 0,
    **options: Any,
) -> None:
    """Drive a planner through futures requested by percentile.

    Without options, these are the paper's requests on the bundled, simulated traffic: 96 histories, five values of p
    from 0.1 to 0.9, three draws. To resume an interrupted sweep, repeat the command with its folder as -o.
    """
    from corner_metadrive.studies.sweep import sweep

    options |= {"p": numbers(p, "--p"), "pet": numbers(pet, "--pet"), "ttc": numbers(ttc, "--ttc")}
    run = sweep(planner, risk=risk, encounter=encounter, histories=histories, draws=draws, aim=aim, **options)

    from corner_metadrive.report.page import write_report

    print(f"\nEpisodes: {run.path / 'episodes.parquet'}\nReport:   {write_report(run)}")
    if videos:
        from corner_metadrive.report.video import render_worst

        for video in render_worst(run, videos):
            print(f"Video:    {video}")
