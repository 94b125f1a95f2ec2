import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from corner_metadrive.errors import printable

Data = Annotated[
    Path | None,
    Argument(metavar="D", help="Recordings (a folder, zip or file) or a library. The bundled library by default."),
]


def inspect(data: Data = None) -> None:
    """Show what is in some recordings or a library, and what was dropped and why."""
    from corner_metadrive.library.library import Library
    from corner_metadrive.recordings.summary import describe_recordings

    if data is None or Library.is_library(data):
        print(Library.open(data).describe())
    else:
        print(printable(describe_recordings(data, progress=sys.stderr.isatty())))
