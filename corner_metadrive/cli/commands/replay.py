from pathlib import Path
from typing import Annotated, Any

from typer import Option

from corner_metadrive.cli.options import Episode, RunFolder, takes
from corner_metadrive.errors import InputError


@takes("planner_args")
def replay(
    run: RunFolder,
    episode: Episode = None,
    planner: Annotated[
        str | None, Option(metavar="P", help="The planner to drive. Code that a run names is never loaded unasked.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="The run's own by default.")] = None,
    debug: Annotated[bool, Option("--debug", help="Drive in this process, so that breakpoints work.")] = False,
    out: Annotated[Path | None, Option("--out", "-o", metavar="RUN", help="Keep the replay, to render it.")] = None,
    **options: Any,
) -> None:
    """Drive one episode of a run again, and show it beside the stored result."""
    from corner_metadrive.planning.loading import BUILT_IN, PlannerSpec
    from corner_metadrive.runs.run import Run
    from corner_metadrive.studies import replay as replays

    stored, arguments = Run.open(run), options.get("planner_args", {})
    episode = episode or next(iter(stored.worst(1)), stored.episodes["episode_id"][0])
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
