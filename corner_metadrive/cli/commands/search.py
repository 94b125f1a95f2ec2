import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from corner_metadrive.cli import options

FAILURE_HELP = (
    "fault (an avoidable at-fault collision, or leaving the road), collision, rear_collision, at_fault, avoidable, "
    "off_road, hard_brake or pet_under_1s."
)


def search(
    planner: options.Planner = "idm-mobil",
    planner_arg: options.PlannerArgs = None,
    failure: Annotated[str, Option(metavar="EVENT", help=FAILURE_HELP)] = "fault",
    data: options.Data = None,
    models: options.Models = None,
    risk: options.Risk = "pet",
    encounter: options.Encounter = None,
    histories: options.Histories = None,
    draws: options.Draws = 3,
    split: options.Split = "test",
    seed: options.Seed = 0,
    traffic: options.Traffic = "scripted",
    sim: options.Sim = "metadrive",
    physics: options.Physics = "kinematic",
    timeout: options.Timeout = 60.0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    device: options.Device = "cpu",
    out: Annotated[Path | None, Option("--out", "-o", metavar="SUITE", help="The suite's folder to write.")] = None,
) -> None:
    """Find each history's lowest p at which a planner fails, and save those scenarios as a suite."""
    from corner_metadrive.campaign.search import search

    with options.run_folder(out, "search") as folder:
        found = search(
            planner,
            planner_args=options.planner_arguments(planner_arg),
            failure=failure,
            data=data,
            models=models,
            risk=risk,
            encounter=encounter,
            histories=histories,
            draws=draws,
            split=split,
            seed=seed,
            traffic=traffic,
            sim=sim,
            physics=physics,
            timeout=timeout,
            workers=workers,
            ray=ray,
            device=device,
            out=folder,
        )
    print(found)
    if found.suite:
        print(f"Test a fix:       corner test {shlex.quote(str(found.suite))} --planner P")
        print(f"Whole ranking:    {found.suite / 'ranking.parquet'}")
