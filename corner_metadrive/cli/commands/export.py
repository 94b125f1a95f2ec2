from pathlib import Path
from typing import Annotated

from typer import Option

from corner_metadrive.cli.options import RunFolder
from corner_metadrive.errors import InputError


def export(
    run: RunFolder,
    format: Annotated[str, Option("--format", metavar="scenarionet|openscenario|csv", help="What to write.")],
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
