"""corner evaluate"""

from corner_metadrive.cli.options import Data, Device, Draws, Histories, Models, Out, Seed, Split, run_folder


def evaluate(
    data: Data = None,
    models: Models = None,
    split: Split = "test",
    histories: Histories = 96,
    draws: Draws = 3,
    seed: Seed = 0,
    device: Device = "cpu",
    out: Out = None,
) -> None:
    """Print and store the paper's quality tables for a library."""
    from pydantic_core import to_json

    from corner_metadrive.library import evaluation
    from corner_metadrive.library.library import Library
    from corner_metadrive.report.evaluation import describe
    from corner_metadrive.storage import atomic, require_vacant

    with run_folder(out, "evaluate") as chosen:
        require_vacant(chosen)
        library = Library.open(data, device=device, models=models)
        figures = evaluation.evaluate(library, split=split, histories=histories, draws=draws, seed=seed, progress=True)
        text = "\n".join([*library.notices, "", describe(figures)])
        print(text)
        settings = {"library": library.id, "split": split, "histories": histories, "draws": draws, "seed": seed}
        with atomic(chosen) as folder:
            folder.mkdir()
            content = {"notices": library.notices, "settings": settings, "tables": figures}
            (folder / "evaluation.json").write_bytes(to_json(content, indent=1, inf_nan_mode="null"))
            (folder / "evaluation.txt").write_text(text + "\n", encoding="utf-8")
    print(f"\nWrote {chosen}")
