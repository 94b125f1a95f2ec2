"""Writes an export: a new folder that is whole or absent, and that says where its traffic came from."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.export.scripts import Script
from corner_metadrive.export.spreadsheet import write_csv
from corner_metadrive.progress import tracked
from corner_metadrive.runs.run import Run
from corner_metadrive.storage import atomic, require_vacant

FORMATS = ("scenarionet", "openscenario", "commonroad", "csv")
# The module that each format's extra brings.
EXTRAS = {"openscenario": "scenariogeneration", "commonroad": "commonroad"}


def export_run(
    run: Run, format: str, out: str | Path, *, episodes: Sequence[str] | None = None, progress: bool = False
) -> Path:
    """Export the episodes with the given ids, in that order; by default all of them."""
    out = Path(out).expanduser()
    check_choice("export format", format, FORMATS)
    if format in EXTRAS and find_spec(EXTRAS[format]) is None:
        raise InputError(f"The {format} export needs an extra: pip install 'corner-metadrive[{format}]'")
    require_vacant(out)
    table = run.episodes if episodes is None else _rows(run, episodes)
    notice = " ".join(run.notices)
    ids = tracked(table["episode_id"], "Exporting", len(table), show=progress)
    scripts = (Script(name, run.scenario(name), notice, run.ego) for name in ids)
    with atomic(out) as folder:
        folder.mkdir()
        (folder / "NOTICE.txt").write_text("".join(f"{line}\n" for line in run.notices), encoding="utf-8")
        write_csv(table.with_columns(notice=pl.lit(notice)), folder / "episodes.csv")
        if format == "scenarionet":
            from corner_metadrive.export.scenarionet import write_scenarionet

            write_scenarionet(scripts, folder)
        elif format == "openscenario":
            from corner_metadrive.export.openscenario import write_openscenario

            for script in scripts:
                write_openscenario(script, folder)
        elif format == "commonroad":
            from corner_metadrive.export.commonroad import write_commonroad

            write_commonroad(scripts, folder)
    return out


def _rows(run: Run, episodes: Sequence[str]) -> pl.DataFrame:
    if not episodes:
        raise InputError(f"No episode of {run.path} was chosen. Leave the choice out to export them all.")
    return pl.DataFrame([run.row(name) for name in dict.fromkeys(episodes)], schema=run.episodes.schema)
