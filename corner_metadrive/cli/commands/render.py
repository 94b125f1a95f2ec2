import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from corner_metadrive.cli.options import Episode, RunFolder, numbers
from corner_metadrive.errors import InputError


def render(
    run: RunFolder,
    episode: Episode = None,
    view: Annotated[str, Option(metavar="chase|top", help="From behind the ego in 3D, or from above.")] = "chase",
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A .mp4, .gif or .png. By default in RUN/videos.")
    ] = None,
    p: Annotated[
        str | None, Option("--p", metavar="0.1,0.5,0.9", help="Side by side: the episode's history at these requests.")
    ] = None,
    versus: Annotated[
        Path | None, Option(metavar="RUN", help="Side by side: the same scenario in another planner's run.")
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Pixels of each panel, such as 1920x1080.")] = None,
    time: Annotated[float | None, Option(metavar="SECONDS", help="A PNG's moment. The encounter by default.")] = None,
) -> None:
    """Make a video or a still of a stored episode."""
    from corner_metadrive.report import video
    from corner_metadrive.runs.run import Run

    stored, other = Run.open(run), Run.open(versus) if versus else None
    requests, pixels = numbers(p, "--p"), _pixels(size)
    path = video.render_video(
        stored, out, episode=episode, view=view, p=requests, versus=other, size=pixels, time=time, progress=True
    )
    print(*stored.notices, sep="\n", file=sys.stderr)
    print(path)


def _pixels(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})x(\d{1,9})", size)):
        raise InputError(f"--size takes a width and a height in pixels, such as 1280x720; not {size!r}.")
    return int(match[1]), int(match[2])
