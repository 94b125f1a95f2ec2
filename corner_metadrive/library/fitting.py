"""From recordings to a library folder, which appears whole or not at all."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.library.card import make_card
from corner_metadrive.library.models import Models, check_device
from corner_metadrive.library.pool import Pool
from corner_metadrive.library.recipes import Recipe, recipe_named
from corner_metadrive.library.roles import ROLES, assign_roles
from corner_metadrive.library.store import WEIGHTS
from corner_metadrive.library.training import Training, population
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.recordings.clips import read_clips
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.recordings.formats import find_recordings
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.scene import Source
from corner_metadrive.storage import atomic, read_manifest, require_vacant, write_manifest

MOST_CLIPS = 60_000  # in one fit, shared evenly among the files: this bounds its time and memory
LEAST_CARD_CLIPS = 20


@default_float_errors
def fit(
    data: str | Path, out: str | Path, *, split: str = "auto", recipe: str | Recipe = "default", seed: int = 0,
    risks: Iterable[str] = RISKS, device: str = "cpu", progress: bool = True,
) -> Path:  # fmt: skip
    """Fit a library on recordings and write it to `out`, which must not hold anything yet.

    It has a reference of PET, and of each of `risks` that has enough clips: by default, every registered measure.
    """
    out, recipe = Path(out).expanduser(), recipe if isinstance(recipe, Recipe) else recipe_named(recipe)
    require_vacant(out)
    check_device(device)
    # Made first, so that a folder that cannot be written is found out before the training.
    with atomic(out) as folder:
        folder.mkdir()
        parts = read_roles(data, split, recipe, check_count("The seed", seed, 0), progress)
        training = Training(parts["fit"], parts["stop"], parts["calibrate"], recipe, seed, device, progress)
        write_library(folder, parts, training.models(risks), {"recipe": recipe.name, "split": split, "seed": seed})
    return out


def read_roles(data: str | Path, split: str, recipe: Recipe, seed: int, progress: bool = False) -> dict[str, Clips]:
    """The clips of each role."""
    check_choice("split", split, ("auto", "paper"))
    limit = None if recipe.candidates and split == "paper" else MOST_CLIPS // len(find_recordings(data).tables) + 1
    clips = read_clips(data, limit=limit, candidates=recipe.candidates if split == "paper" else None, progress=progress)
    roles = assign_roles(clips, split, seed)
    if lost := int((roles < 0).sum()):
        clips = replace(clips, dropped={**clips.dropped, "clips whose vehicles have different roles": lost})
    return {name: clips.take(roles == role) for role, name in enumerate(ROLES)}


def write_library(folder: Path, parts: dict[str, Clips], models: Models, settings: dict[str, Any]) -> None:
    """Fill an existing folder."""
    pool, card = Pool(parts["test"], "test", 0), {}
    for name, reference in models.references.items():
        rows = np.flatnonzero(population(pool.clips, reference.risk)).tolist()
        if len(rows) >= LEAST_CARD_CLIPS:
            histories = [pool[row] for row in rows]
            values = [reference.risk.measure(pool[row], pool.clips[row].positions) for row in rows]
            card[name] = make_card(histories, reference(histories), np.array(values))
    _finish(folder, parts, {**settings, "borrowed": None, "models": models.save(folder), "card": card})


def borrow(data: Path, lender: Path, out: Path) -> None:
    """A library of these recordings' histories, all in the test pool, with the models of the library at `lender`."""
    clips = read_clips(data, progress=True)
    if not len(clips):
        raise InputError(f"{data} gives no complete clip. `corner inspect` shows what was dropped and why.")
    manifest = read_manifest(lender, "library")
    theirs = Source(**manifest["source"])
    source = replace(clips.source, redistributable=clips.source.redistributable and theirs.redistributable)
    about = {name: manifest[name] for name in ("recipe", "split", "seed", "models")}
    borrowed = manifest["borrowed"] or {"name": theirs.name, "notice": theirs.notice}
    with atomic(out) as folder:
        folder.mkdir()
        shutil.copyfile(lender / WEIGHTS, folder / WEIGHTS)
        parts = {"dev": clips.take([]), "test": replace(clips, source=source)}
        _finish(folder, parts, {**about, "borrowed": borrowed, "card": {}})


def _finish(folder: Path, parts: dict[str, Clips], about: dict[str, Any]) -> None:
    files = [name for pool in ("dev", "test") if len(parts[pool]) for name in parts[pool].save(folder, pool)]
    counts = {role: len(clips) for role, clips in parts.items()}
    content = {"source": asdict(parts["test"].source), "clips": counts, "dropped": parts["test"].dropped, **about}
    write_manifest(folder, "library", content, [WEIGHTS, *files])
