"""Fit both recipes on the same clips, and compare their references.

    python -m benchmarks.recipes RECORDINGS OUT [--clips 10000]

The paper's recipe takes hours on a CPU. Its PET reference, the baseline to beat, is trained here in full. It also gives
the labels, in place of five more networks; the generator gets 15 epochs; and neither library has a TTC reference.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.quality.study import crps_gain
from corner_metadrive.library.fitting import read_roles, write_library
from corner_metadrive.library.gathering import Gathering
from corner_metadrive.library.library import Library
from corner_metadrive.library.recipes import DEFAULT, PAPER, Recipe
from corner_metadrive.library.training import Training
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.training import trainable
from corner_metadrive.storage import atomic

SHORT_PAPER = replace(PAPER, folds=1, generator=replace(PAPER.generator, epochs=15))


class Shortened(Training):
    def labels(self):
        if self.recipe.labelling:
            networks = self.pet_reference.networks
            self.fold_networks = trainable(networks.kind, networks.risk, networks.stored)
        return super().labels()


def same_clips(recordings: Path, most: int | None, gathering: Gathering) -> dict[str, Clips]:
    parts = read_roles(recordings, "auto", seed=0, gathering=gathering)
    chosen = np.random.default_rng(0).permutation(len(parts["fit"]))[:most]
    return parts | {"fit": parts["fit"].take(np.sort(chosen))}


def training(parts: dict[str, Clips], recipe: Recipe) -> Training:
    return Shortened(parts["fit"], parts["stop"], parts["calibrate"], recipe, progress=True)


def write(out: Path, parts: dict[str, Clips], gathering: Gathering, trainer: Training) -> None:
    with atomic(out) as folder:
        folder.mkdir()
        settings = {"recipe": trainer.recipe.name, "split": "auto", "seed": 0}
        write_library(folder, parts, gathering, trainer.models(["pet"]), settings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("out", type=Path, help="gets the libraries `default` and `paper`")
    parser.add_argument("--clips", type=int, help="fit on at most so many")
    options = parser.parse_args()
    gathering = Gathering()
    clips = same_clips(options.recordings, options.clips, gathering)
    for name, recipe in (("default", DEFAULT), ("paper", SHORT_PAPER)):
        if not (options.out / name).exists():
            write(options.out / name, clips, gathering, training(clips, recipe))
    both = [Library.open(options.out / name) for name in ("default", "paper")]
    for split in ("dev", "test"):
        pool = both[0].pool(split)
        references = (library.references(pool) for library in both)
        print(f"The {split} pool: ours", crps_gain(list(pool), pool.clips.table["pet"].to_numpy(), *references))
