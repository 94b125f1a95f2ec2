"""Videos and stills of a stored run. Nothing is driven again."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image

from corner_metadrive.errors import InputError
from corner_metadrive.notices import caption
from corner_metadrive.progress import tracked
from corner_metadrive.render.encode import gif_frames, write_gif, write_mp4
from corner_metadrive.render.footage import Footage, reach
from corner_metadrive.render.frames import SIZES, Camera
from corner_metadrive.runs.folder import VIDEOS
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import DT
from corner_metadrive.sim.outcome import value_or_worst
from corner_metadrive.storage import atomic

SUFFIXES = (".mp4", ".gif", ".png")
MOST_PANELS = 10
MOST_PIXELS = 3840 * 2160  # in a frame, all panels together
GIF_SIZES = {"chase": (800, 450), "top": (960, 270)}
SEAM = 2  # pixels between panels


def render_video(
    run: Run | str | Path,
    out: str | Path | None = None,
    *,
    episode: str | None = None,
    view: str = "chase",
    p: Sequence[float] | None = None,
    versus: Run | str | Path | None = None,
    **picture: Any,
) -> Path:
    """Write an episode, the worst by default, as the MP4, GIF or PNG that `out` names.

    With `p`, its history and draw at each of those requests stand side by side; with `versus`, so does the same
    scenario in another run. `picture` are the `size`, `time` and `progress` of `write_video`.
    """
    run = Run.open(run)
    episode = episode or _worst(run)
    episodes = [_sibling(run, episode, request) for request in p] if p else [episode]
    other = None if versus is None else Run.open(versus)
    panels = [footage_of(run, name, other) for name in episodes]
    if other is not None:
        panels += [_same_scenario(run, other, name) for name in episodes]
    marks = {"-by-p": p, "-versus": versus, f"-{view}": view != "chase"}
    default = run.path / VIDEOS / f"{episode}{''.join(mark for mark, used in marks.items() if used)}.mp4"
    return write_video(Path(out or default), panels, view=view, **picture)


def render_worst(run: Run, n: int) -> list[Path]:
    """Chase videos of the `n` worst episodes, in RUN/videos."""
    return [render_video(run, episode=name) for name in tracked(run.worst(n), "Rendering videos")]


def write_video(
    out: Path,
    panels: Sequence[Footage],
    *,
    view: str = "chase",
    size: tuple[int, int] | None = None,
    time: float | None = None,
    progress: bool = False,
) -> Path:
    """`size` is that of one panel, and `time` a PNG's moment. A panel whose episode ends first keeps its last frame."""
    suffix, last = out.suffix.lower(), max(panel.last for panel in panels)
    if suffix not in SUFFIXES or out.is_dir():
        raise InputError(f"{out} must name a file that ends in .mp4, .gif or .png.")
    if time is not None and suffix != ".png":
        raise InputError("A time chooses a single frame. Write a .png, or leave the time out.")
    if time is not None and not 0 <= time <= last * DT + 1e-9:
        raise InputError(f"The time must lie in the episode, from 0 to {last * DT:.2f} s, not {time}.")
    if len(panels) > MOST_PANELS:
        raise InputError(f"At most {MOST_PANELS} episodes fit side by side, not {len(panels)}. Ask for fewer.")
    columns = 1 if view == "top" else len(panels) if len(panels) <= 3 else (len(panels) + 1) // 2
    rows = math.ceil(len(panels) / columns)
    if columns > 1:
        size = size or (640, 720 if rows == 1 else 480)
    size = size or (GIF_SIZES if suffix == ".gif" else SIZES).get(view)
    shown = reach(*panels)
    panels = [replace(panel, reach=shown) for panel in panels]

    with closing(Camera(view, size)) as camera:
        width, height = camera.size
        whole = (columns * (width + SEAM) - SEAM, rows * (height + SEAM) - SEAM)
        if whole[0] * whole[1] > MOST_PIXELS:
            raise InputError(f"A frame of {whole[0]}x{whole[1]} is larger than 3840x2160. Choose a smaller size.")
        if suffix == ".mp4" and (width % 2 or height % 2):
            raise InputError(f"H.264 needs an even width and height, not {width}x{height}.")

        def picture(index: int) -> Image.Image:
            pictures = [camera.picture(panel, min(index, panel.last)) for panel in panels]
            return pictures[0] if len(pictures) == 1 else _tiled(pictures, columns, whole)

        with atomic(out) as scratch:
            if suffix == ".png":
                moment = min(panels, key=lambda panel: value_or_worst(panel.met)).encounter_frame
                picture(moment if time is None else round(time / DT)).save(scratch, "PNG")
            else:
                write, frames = (write_gif, gif_frames(last)) if suffix == ".gif" else (write_mp4, range(last + 1))
                scratch.touch()  # so that a folder that cannot be written to is found before the work
                write(scratch, map(picture, tracked(frames, "Rendering", show=progress)), whole)
    return out


def _tiled(pictures: list[Image.Image], columns: int, size: tuple[int, int]) -> Image.Image:
    sheet = Image.new("RGB", size, "white")
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        sheet.paste(picture, (column * (picture.width + SEAM), row * (picture.height + SEAM)))
    return sheet


def _worst(run: Run) -> str:
    if not (worst := run.worst(1)):
        raise InputError(f"No episode of {run.path} could be driven, so there is nothing to show. See its report.")
    return worst[0]


def footage_of(run: Run, episode: str, beside: Run | None = None) -> Footage:
    outcome = run.outcome(episode)
    if outcome is None:
        reason = run.row(episode)["error"]
        raise InputError(f"{episode} of {run.path} was not driven ({reason}), so it has no track. Choose another.")
    title = f"{run.title(beside)} · {episode}"
    return Footage.of(run.scenario(episode), outcome, title=title, note=caption(run.notices), sensors=run.sensors)


def _sibling(run: Run, episode: str, p: float) -> str:
    """The episode with the same history, draw and kind of request, at another p."""
    row = run.row(episode)
    same = ["history", "draw"] + ([] if row["p"] is None else ["risk", "requested_encounter"])
    family = run.episodes.filter(*(pl.col(name).eq_missing(row[name]) for name in same)).drop_nulls("p")
    found = family.filter((pl.col("p") - p).abs() < 1e-9)
    if not len(found):
        have = ", ".join(f"{value:.10g}" for value in family["p"].unique().sort()) or "none"
        raise InputError(f"{run.path} has no episode like {episode} at p={p:g}. Its requests for that one: {have}.")
    return str(found["episode_id"][0])


def _same_scenario(run: Run, other: Run, episode: str) -> Footage:
    scenario, twin = run.row(episode)["scenario_hash"], episode
    if episode not in other.episodes["episode_id"]:  # release 0.1 spelt some ids otherwise
        twin = next(iter(other.episodes.filter(scenario_hash=scenario)["episode_id"]), episode)
    if other.row(twin)["scenario_hash"] != scenario:
        raise InputError(
            f"{episode} is not the same scenario in {run.path} and {other.path}. "
            "Run both planners on one suite, or sweep both with the same data and options."
        )
    footage = footage_of(other, twin, run)
    return replace(footage, title=f"{footage.title} · {other.path.name}") if other.planner == run.planner else footage
