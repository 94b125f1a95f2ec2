"""From recordings to a library folder, which appears whole or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from threadpoolctl import threadpool_limits

from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.library.card import make_card
from corner_metadrive.library.gathering import Gathering
from corner_metadrive.library.models import Models, check_device
from corner_metadrive.library.pool import Pool
from corner_metadrive.library.population import population
from corner_metadrive.library.provenance import provenance
from corner_metadrive.library.recipes import Recipe, recipe_named
from corner_metadrive.library.roles import CALIBRATE, DEV, PAPER_SPLIT, ROLES, STOP, assign_roles
from corner_metadrive.library.store import MOMENTS, TALLY, WEIGHTS
from corner_metadrive.library.training import Training
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.recordings.clips import cut, seed_of
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.recordings.formats import find_recordings, read_recordings
from corner_metadrive.recordings.tracks import Recording
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import Source, to_frames
from corner_metadrive.storage import atomic, read_manifest, require_vacant, write_manifest

MOST_CLIPS = 60_000  # in one fit, shared evenly among the files: this bounds its time and memory
BLOCK = to_frames(4.0)  # they are drawn in such spells of a carriageway, whose clips share most of their rows
LEAST_CARD_CLIPS = 20
CANDIDATES, FEW_CANDIDATES = 4096, 512  # that the paper draws of a recording; of one for stopping or calibration
PAPER_ROLES = {f"{number:02}": role for role, numbers in PAPER_SPLIT.items() for number in numbers}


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
    with atomic(out) as folder, nullcontext() if recipe.network == RangeQuery.kind else _one_thread():
        folder.mkdir()
        gathering = Gathering()
        parts = read_roles(data, split, check_count("The seed", seed, 0), progress, gathering)
        training = Training(parts["fit"], parts["stop"], parts["calibrate"], recipe, seed, device, progress)
        settings = {"recipe": recipe.name, "split": split, "seed": seed}
        write_library(folder, parts, gathering, training.models(risks), settings)
    return out


@contextmanager
def _one_thread() -> Iterator[None]:
    """On networks as small as ours, a second thread saves an eighth of the time. On a busy machine, it trebles it."""
    threads = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(threads)


def read_roles(
    data: str | Path, split: str, seed: int, progress: bool = False, gathering: Gathering | None = None
) -> dict[str, Clips]:
    """The clips of each role. `gathering` is given every clip, those beyond a fit's limit too."""
    check_choice("split", split, ("auto", "paper"))
    clips = _read(data, gathering, MOST_CLIPS, split == "paper", progress)
    roles = assign_roles(clips, split, seed)
    if lost := int((roles < 0).sum()):
        clips = replace(clips, dropped={**clips.dropped, "clips whose vehicles have different roles": lost})
    return {name: clips.take(roles == role) for role, name in enumerate(ROLES)}


def write_library(
    folder: Path, parts: dict[str, Clips], gathering: Gathering, models: Models, settings: dict[str, Any]
) -> None:
    """Fill an existing folder."""
    pool, card = Pool(parts["test"], "test", 0), {}
    for name, reference in models.references.items():
        rows = np.flatnonzero(population(pool.clips, reference.risk)).tolist()
        if len(rows) >= LEAST_CARD_CLIPS:
            histories = [pool[row] for row in rows]
            values = [reference.risk.measure(pool[row], pool.clips[row].positions) for row in rows]
            card[name] = make_card(histories, reference(histories), np.array(values))
    _finish(folder, parts, gathering, {**settings, "borrowed": None, "models": models.save(folder), "card": card})


def borrow(data: Path, lender: Path, out: Path) -> None:
    """A library of these recordings' histories, all in the test pool, with the models of the library at `lender`."""
    gathering = Gathering()
    clips = _read(data, gathering, progress=True)
    if not len(clips):
        raise InputError(f"{data} gives no clip. `corner inspect` shows what was dropped and why.")
    manifest = read_manifest(lender, "library")
    theirs = Source(**manifest["source"])
    source = replace(clips.source, redistributable=clips.source.redistributable and theirs.redistributable)
    about = {name: manifest[name] for name in ("recipe", "split", "seed", "models")}
    borrowed = manifest["borrowed"] or {"name": theirs.name, "notice": theirs.notice}
    with atomic(out) as folder:
        folder.mkdir()
        shutil.copyfile(lender / WEIGHTS, folder / WEIGHTS)
        parts = {"dev": clips.take([]), "test": replace(clips, source=source)}
        _finish(folder, parts, gathering, {**about, "borrowed": borrowed, "card": {}})


def _read(
    data: str | Path, gathering: Gathering | None, most: int | None = None, as_paper: bool = False,
    progress: bool = False,
) -> Clips:  # fmt: skip
    dataset = find_recordings(data)

    def chosen(recording: Recording) -> Clips:
        clips = cut(recording, dataset.source)
        if gathering:
            gathering.add(clips)
        if as_paper:
            role = PAPER_ROLES.get(recording.name, DEV)  # the paper has no rule for our dev pool, which the env drives
            candidates = FEW_CANDIDATES if role in (STOP, CALIBRATE) else CANDIDATES
            return cut(recording, dataset.source, candidates=candidates, sound_only=role == DEV)
        return _some_spells(clips, most // len(dataset.tables) + 1, recording.name) if most else clips

    clips = Clips.join(map(chosen, read_recordings(dataset, progress)), dataset.source)
    return replace(clips, skipped=tuple(dataset.skipped))


def _some_spells(clips: Clips, count: int, recording: str) -> Clips:
    if len(clips) <= count:
        return clips
    spells = clips.table.select("road", pl.col("frame") // BLOCK).to_numpy()
    spell, random = np.unique(spells, axis=0, return_inverse=True)[1].ravel(), np.random.default_rng(seed_of(recording))
    kept = np.lexsort((random.random(len(clips)), random.permutation(spell.max() + 1)[spell]))[:count]
    dropped = clips.dropped | {"clips beyond a fit's limit, which count only for rarity": len(clips) - count}
    return replace(clips.take(np.sort(kept)), dropped=dropped)


def _finish(folder: Path, parts: dict[str, Clips], gathering: Gathering, about: dict[str, Any]) -> None:
    files = [name for pool in ("dev", "test") if len(parts[pool]) for name in parts[pool].save(folder, pool)]
    moments, exposure = gathering.moments(parts), gathering.exposure()
    write_table(folder / MOMENTS, moments)
    write_table(folder / TALLY, gathering.tally())
    counts = {role: len(clips) for role, clips in parts.items()}
    content = {"source": asdict(parts["test"].source), "clips": counts, "dropped": parts["test"].dropped, **about}
    content |= provenance(parts["test"])
    content["moments"] = {"all": len(gathering.demands), "kept": len(moments)}
    content["exposure"] = {"demands": exposure.demands.tolist(), "rarities": exposure.rarities.tolist()}
    write_manifest(folder, "library", content, [WEIGHTS, MOMENTS, TALLY, *files])
