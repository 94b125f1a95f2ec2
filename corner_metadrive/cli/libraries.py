"""The commands about recordings and libraries. They import the heavy parts only when called."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from corner_metadrive.cli.flags import takes
from corner_metadrive.errors import InputError, printable
from corner_metadrive.options import RunOptions


@takes("seed", "device")
def fit(
    data: Annotated[Path, Argument(metavar="D", help="A folder, zip or file of recordings.")],
    out: Annotated[Path, Option("--out", "-o", metavar="LIBRARY", help="The folder to write.")],
    split: Annotated[str, Option(metavar="auto|paper", help="paper: the paper's recordings of highD.")] = "auto",
    recipe: Annotated[str, Option(metavar="default|paper", help="paper: its reference and sampler; slow.")] = "default",
    **options: Any,
) -> None:
    """Fit a library on recordings: reference, generator, held-out histories and a quality card."""
    from corner_metadrive.library import fitting
    from corner_metadrive.library.library import Library

    folder = fitting.fit(data, out, split=split, recipe=recipe, **options)
    print(Library.open(folder).describe())
    print(f"Wrote {folder}")


def inspect(
    data: Annotated[
        Path | None, Argument(metavar="D", help="Recordings or a library. The bundled one by default.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.png", help="Also draw the recordings' roads and tracks there.")
    ] = None,
) -> None:
    """Show what is in some recordings or a library, and what was dropped or mended and why."""
    from corner_metadrive.library.library import Library
    from corner_metadrive.recordings.summary import survey
    from corner_metadrive.storage import atomic

    if data is None or Library.is_library(data):
        if out:
            raise InputError("--out draws recordings, and a library holds only clips. Give its recordings.")
        print(Library.open(data).describe())
        return
    if out and (out.suffix.lower() != ".png" or out.exists()):
        raise InputError(f"--out must name a .png file that does not exist yet, and not {out}.")
    found = survey(data, progress=sys.stderr.isatty())
    print(printable(found.text))
    if out:
        from corner_metadrive.report.roads import draw_roads

        if not found.carriageways:
            raise InputError(f"{data} has no usable track to draw.")
        with atomic(out) as file:
            draw_roads(found, file)
        print(f"\nWrote {out}")


@takes("histories", "draws", "data", "models", "split", "seed", "device", "out")
def evaluate(out: Path, histories: int = 96, draws: int = 3, **options: Any) -> None:
    """Print and store the paper's quality tables for a library, from 96 histories with three draws by default."""
    from pydantic_core import to_json

    from corner_metadrive.library import evaluation
    from corner_metadrive.library.library import Library
    from corner_metadrive.report.evaluation import describe
    from corner_metadrive.storage import atomic, require_vacant

    require_vacant(out)
    given = RunOptions(**options)
    library = Library.open(given.data, device=given.device, models=given.models)
    settings: dict[str, Any] = {"split": given.split, "histories": histories, "draws": draws, "seed": given.seed}
    figures = evaluation.evaluate(library, **settings, progress=True)
    print(text := "\n".join([*library.notices, "", describe(figures)]))
    with atomic(out) as folder:
        folder.mkdir()
        content = {"notices": library.notices, "settings": {"library": library.id, **settings}, "tables": figures}
        (folder / "evaluation.json").write_bytes(to_json(content, indent=1, inf_nan_mode="null"))
        (folder / "evaluation.txt").write_text(text + "\n", encoding="utf-8")
    print(f"\nWrote {out}")
