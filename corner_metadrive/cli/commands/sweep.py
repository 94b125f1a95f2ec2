from typing import Annotated

from typer import Option

from corner_metadrive.cli import options


def sweep(
    planner: options.Planner = "idm-mobil",
    planner_arg: options.PlannerArgs = None,
    data: options.Data = None,
    models: options.Models = None,
    p: options.P = None,
    pet: Annotated[str | None, Option(metavar="0.5,1", help="Request these PETs in seconds.")] = None,
    ttc: Annotated[str | None, Option(metavar="3,5", help="Request these TTCs in seconds.")] = None,
    risk: Annotated[str | None, Option(metavar="pet|ttc", help="The risk measure. PET by default.")] = None,
    encounter: options.Encounter = None,
    histories: options.Histories = None,
    draws: options.Draws = 3,
    split: options.Split = "test",
    seed: options.Seed = 0,
    aim: Annotated[
        str, Option(metavar="generated|planner", help="Whose encounter meets the request. planner: search for it.")
    ] = "generated",
    traffic: options.Traffic = "scripted",
    sim: options.Sim = "metadrive",
    physics: options.Physics = "kinematic",
    timeout: options.Timeout = 60.0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    device: options.Device = "cpu",
    videos: Annotated[int, Option(min=0, metavar="N", help="Render the N worst episodes.")] = 0,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Drive a planner through futures requested by percentile.

    Without options, these are the paper's requests on the bundled, simulated traffic: 96 histories, five values of p
    from 0.1 to 0.9, three draws. To resume an interrupted sweep, repeat the command with its folder as -o.
    """
    from corner_metadrive.campaign.sweep import sweep

    with options.run_folder(out, "sweep") as folder:
        run = sweep(
            planner,
            planner_args=options.planner_arguments(planner_arg),
            data=data,
            models=models,
            p=options.numbers(p, "--p"),
            pet=options.numbers(pet, "--pet"),
            ttc=options.numbers(ttc, "--ttc"),
            risk=risk,
            encounter=encounter,
            histories=histories,
            draws=draws,
            split=split,
            seed=seed,
            aim=aim,
            traffic=traffic,
            sim=sim,
            physics=physics,
            timeout=timeout,
            workers=workers,
            ray=ray,
            device=device,
            out=folder,
            overwrite=overwrite,
            resume=resume,
        )

    from corner_metadrive.report.page import write_report

    print(f"\nEpisodes: {run.path / 'episodes.parquet'}\nReport:   {write_report(run)}")
    if videos:
        from corner_metadrive.report.video import render_worst

        for video in render_worst(run, videos):
            print(f"Video:    {video}")
