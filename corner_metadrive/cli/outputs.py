"""The commands that make something of a finished run. They import the heavy parts only when called."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from corner_metadrive.cli.flags import RunFolder, takes
from corner_metadrive.errors import InputError


@takes("episode", "view", "p", "versus", "size", "time")
def render(
    run: RunFolder,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A .mp4, .gif or .png. By default in RUN/videos.")
    ] = None,
    **options: Any,
) -> None:
    """Make a video or a still of a stored episode. With --p, its history at those requests stands side by side."""
    from corner_metadrive.report.video import render_video
    from corner_metadrive.runs.run import Run

    stored = Run.open(run)
    path = render_video(stored, out, progress=True, **options)
    print(*stored.notices, sep="\n", file=sys.stderr)
    print(path)


def report(run: RunFolder) -> None:
    """Write RUN/report.html: the verdict, tables, charts and the worst episodes to play."""
    from corner_metadrive.report.page import write_report

    print(write_report(run))


def export(
    run: RunFolder,
    format: Annotated[str, Option("--format", metavar="NAME", help="scenarionet, openscenario, commonroad or csv.")],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="A new folder. RUN-FORMAT, beside the run, by default.")
    ] = None,
    episode: Annotated[list[str] | None, Option(metavar="ID", help="Only this episode_id. Repeatable.")] = None,
    worst: Annotated[int | None, Option(metavar="N", min=1, help="Only the N worst episodes.")] = None,
) -> None:
    """Write a run's scenarios for another simulator, or its episode table as CSV."""
    from corner_metadrive.export.folder import export_run
    from corner_metadrive.runs.run import Run

    if episode and worst:
        raise InputError("Give --episode or --worst, not both.")
    opened = Run.open(run)
    chosen = opened.worst(worst) if worst else episode or None
    folder = export_run(opened, format, out or f"{opened.path.resolve()}-{format}", episodes=chosen, progress=True)
    print(*opened.notices, f"Wrote {folder}", sep="\n")
