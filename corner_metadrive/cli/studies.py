"""The commands that drive a planner and give no verdict. They import the heavy parts only when called."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from corner_metadrive.cli.flags import RUN_FLAGS, RunFolder, takes
from corner_metadrive.errors import InputError


@takes("p", "rarity", "demand", "pet", "ttc", "risk", "encounter", "histories", "draws", "aim", *RUN_FLAGS)
def sweep(
    videos: Annotated[int, Option(min=0, metavar="N", help="Render the N worst episodes.")] = 0, **options: Any
) -> None:
    """Drive a planner through futures requested by percentile, rarity or demand.

    Without options, these are the paper's requests on the bundled, simulated traffic: 96 histories, five values of p
    from 0.1 to 0.9, three draws. To resume an interrupted sweep, repeat the command with its folder as -o.
    """
    from corner_metadrive.report.page import write_report
    from corner_metadrive.studies.sweep import sweep

    run = sweep(**options)
    print(f"\nEpisodes: {run.path / 'episodes.parquet'}\nReport:   {write_report(run)}")
    if videos:
        from corner_metadrive.report.video import render_worst

        for video in render_worst(run, videos):
            print(f"Video:    {video}")


@takes("by", "failure", "tolerance", "risk", "encounter", "histories", "draws", *RUN_FLAGS)
def search(**options: Any) -> None:
    """Find the demand up to which a planner copes, and save the scenarios in which it failed as a suite.

    Without options, it drives 200 moments at each of about 15 levels. With --by p, it finds the lowest failing
    percentile of each of 96 histories. It resumes as a sweep does.
    """
    from corner_metadrive.studies.search import RANKING, search

    print(found := search(**options))
    if found.suite:
        print(f"Test a fix:       corner test {shlex.quote(str(found.suite))} --planner P")
        print(f"Whole ranking:    {found.suite / RANKING}")


@takes("histories", "failure", "tolerance", *RUN_FLAGS)
def estimate(**options: Any) -> None:
    """Estimate how often a planner would crash in natural traffic, by episode and by distance.

    Drives 4,000 recorded moments, most of them dangerous, and weighs each by how often the traffic has its like.
    """
    from corner_metadrive.studies.estimate import RATES, estimate

    found = estimate(**options)
    print(f"{found}\n\nRates: {found.run.path / RATES}")


@takes("episode", "planner_args")
def replay(
    run: RunFolder,
    planner: Annotated[
        str | None, Option(metavar="P", help="The planner to drive. Code that a run names is never loaded unasked.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="The run's own by default.")] = None,
    debug: Annotated[bool, Option("--debug", help="Drive in this process, so that breakpoints work.")] = False,
    out: Annotated[Path | None, Option("--out", "-o", metavar="RUN", help="Keep the replay, to render it.")] = None,
    within: Annotated[
        Path | None,
        Option("--in", metavar="FOLDER", exists=True, file_okay=False, help="Find and run the planner there."),
    ] = None,
    **options: Any,
) -> None:
    """Drive one episode of a run again, and show it beside the stored result."""
    from corner_metadrive.planning.loading import BUILT_IN, PlannerSpec
    from corner_metadrive.runs.run import Run
    from corner_metadrive.studies import replay as replays

    stored, arguments = Run.open(run), options.get("planner_args", {})
    if within is not None:
        out = out and out.expanduser().absolute()
        os.chdir(within)
    episode = options.get("episode") or next(iter(stored.worst(1)), stored.episodes["episode_id"][0])
    rows, traceback = {"stored": stored.row(episode)}, stored.traceback(episode)
    if planner is None and stored.settings["planner_command"] in BUILT_IN:
        planner, arguments = stored.settings["planner_command"], stored.settings["planner_args"] | arguments
    if planner is None and (arguments or debug or out):
        raise InputError(f"Name the planner with --planner. This run's was {stored.planner}.")
    if debug and out:
        raise InputError("--debug keeps nothing. Leave out either it or --out.")

    print(*stored.notices, f"Episode {episode} of {stored.planner}\n", sep="\n")
    if planner is None:
        print(f"This is the stored result. To drive it again, add --planner; this run's was {stored.planner}.\n")
    elif debug:
        rows["replayed"], traceback = replays.replay_here(stored, episode, PlannerSpec(planner, arguments)), None
    else:
        again = replays.replay(stored, episode, PlannerSpec(planner, arguments), timeout=timeout, out=out)
        rows["replayed"] = again.episodes.row(0, named=True)
        traceback = again.traceback(rows["replayed"]["episode_id"])
    print(replays.side_by_side(rows))
    if traceback:
        print("", [*rows.values()][-1]["error"], traceback.rstrip(), sep="\n")
