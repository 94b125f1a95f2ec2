from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from corner_metadrive.cli.options import takes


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
