"""Videos and the report, each on a small and a large input.

Videos are timed by the wall clock, since the encoder uses the second core: run this on a quiet machine.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.speed.rows import Row
from corner_metadrive.report.page import write_report
from corner_metadrive.report.video import render_video
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import HORIZON
from corner_metadrive.studies.sweep import sweep

LARGE = 100_000  # episodes


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run = sweep(sim="batched", out=Path(folder, "run"), progress=False)
        return [*video_rows(run), *report_rows(run)]


def video_rows(run: Run) -> list[Row]:
    whole = run.episodes.filter(pl.col("duration") == round(HORIZON, 2)).sort("vehicles")
    render_video(run, run.path / "warm.png")
    result = []
    for view, size, row in (("chase", "1280x720", 0), ("chase", "1280x720", -1), ("top", "1280x360", -1)):
        seconds, _ = timed(render_video, run, episode=whole["episode_id"][row], view=view)
        name = f"{view} video, {size}, {whole['vehicles'][row]} vehicles, encoding included"
        result.append(Row(name, seconds, "s", None, HORIZON))
    return result


def report_rows(run: Run) -> list[Row]:
    result = []
    for each, target in ((run, 5.0), (enlarged(run), None)):
        seconds, path = timed(write_report, each)
        name = f"report of {len(each.episodes):,} episodes"
        result += [Row(name, seconds, "s", None, target), Row(name, path.stat().st_size / 1e6, "MB", None, target)]
    return result


def enlarged(run: Run) -> Run:
    """The run with its table repeated to 100,000 rows. A repeat plays the tracks of its original."""
    large, rows = Run.open(run.path), pl.int_range(LARGE, eager=True)
    repeats = run.episodes[rows % len(run.episodes)]
    large.episodes = repeats.with_columns(episode_id=pl.format("{}-n{}", "episode_id", rows))
    large.played_at = lambda row: run.played_at(row % len(run.episodes))
    return large


def timed(function: Callable[..., Path], *arguments: object, **options: object) -> tuple[float, Path]:
    start = time.perf_counter()
    path = function(*arguments, **options)
    return time.perf_counter() - start, path


if __name__ == "__main__":
    print(*rows(0.0), sep="\n")
