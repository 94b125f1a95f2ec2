from typing import Any

from corner_metadrive.cli.options import Draws, Histories, takes
from corner_metadrive.options import RunOptions


@takes("data", "models", "split", "seed", "device", "out")
def evaluate(histories: Histories = 96, draws: Draws = 3, **options: Any) -> None:
    """Print and store the paper's quality tables for a library."""
    from pydantic_core import to_json

    from corner_metadrive.library import evaluation
    from corner_metadrive.library.library import Library
    from corner_metadrive.report.evaluation import describe
    from corner_metadrive.storage import atomic, require_vacant

    given, out = RunOptions(**options), options["out"]
    require_vacant(out)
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
