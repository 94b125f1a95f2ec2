"""How well a reference that is fitted on little traffic is calibrated: out of fold, and on a library's own pools.

    python -m benchmarks.calibration RECORDINGS [--seeds 0 1 2] [--risk pet] [--from-scratch]

Out of fold, every clip is judged once, by a fit that has seen none of its vehicles, on fewer clips than a library has.
The test pool's row is the quality card of `corner fit RECORDINGS --seed N`, but for the last digit of the bands, which
are resampled. Only references are trained.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corner_metadrive.library.card import calibration, outcome_levels
from corner_metadrive.library.fitting import read_roles
from corner_metadrive.library.population import population
from corner_metadrive.library.recipes import DEFAULT, Recipe
from corner_metadrive.library.roles import CALIBRATE, STOP, assign_roles
from corner_metadrive.library.traffic import Traffic
from corner_metadrive.library.training import Training
from corner_metadrive.recordings.clips import read_clips
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.training import Outcomes
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.risk.scores import crps, expected_pit
from corner_metadrive.scene import DEFAULT_RISK, Floats, Ints

FOLDS = 4  # of two stretches each, so that none is most of a carriageway
HEADINGS = (
    "clips", "seed", "max error", "max band", "tail error", "tail band", "beyond 0.9, %", "beyond 0.99, %",
    "below 0.01, %", "CRPS, s",
)  # fmt: skip


@dataclass(frozen=True)
class Judged:
    """For each clip: F(y-) and F(y) of its outcome, its CRPS, and its cluster."""

    below: Floats
    at: Floats
    scores: Floats
    clusters: Ints

    @classmethod
    def of(cls, reference: ReferenceModel, clips: Clips, clusters: Ints | None = None) -> "Judged":
        clusters = Traffic.of(clips).clusters() if clusters is None else clusters
        kept = population(clips, reference.risk)
        outcomes = Outcomes.measured(clips.take(kept), reference.risk)
        found = reference(outcomes.histories)
        scores = np.array(list(map(crps, found, outcomes.values)))
        return cls(*outcome_levels(found, outcomes.values), scores, clusters[kept])

    @classmethod
    def join(cls, parts: list["Judged"]) -> "Judged":
        return cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))

    def figures(self) -> dict[str, float]:
        rare, rarer, not_calm = expected_pit(self.below, self.at, np.array([0.1, 0.01, 0.99])).mean(axis=0)
        shares = {"beyond_0.9": rare, "beyond_0.99": rarer, "below_0.01": 1 - not_calm}
        return calibration(expected_pit(self.below, self.at), self.clusters) | shares | {"crps": self.scores.mean()}


def fitted(fit: Clips, stop: Clips, calibrate: Clips, recipe: Recipe, seed: int, risk: str) -> ReferenceModel:
    training = Training(fit, stop, calibrate, recipe, seed)
    reference = training.pet_reference if risk == DEFAULT_RISK else training.further_reference(RISKS[risk])
    if reference is None:
        raise SystemExit(f"These recordings have too few clips of {RISKS[risk].subject}.")
    return reference


def apart_from(clips: Clips, chosen: np.ndarray) -> np.ndarray:
    """A mask of the clips that share no vehicle with the chosen ones."""
    traffic = Traffic.of(clips)
    theirs = traffic.vehicle[chosen.repeat(np.diff(clips.offsets))]
    return ~traffic.touching(np.isin(np.arange(len(traffic.recording)), theirs))


def folds(clips: Clips, seed: int) -> Iterator[tuple[np.ndarray, list[Clips]]]:
    """A mask of each fold's clips, with the fitting, stopping and calibration clips that the rest gives."""
    traffic = Traffic.of(clips)
    fold_of = traffic.stretches(np.ones(2 * FOLDS))[traffic.ego] % FOLDS
    for fold in range(FOLDS):
        rest = clips.take(apart_from(clips, fold_of == fold))
        roles = assign_roles(rest, "auto", seed)
        stop, calibrate = roles == STOP, roles == CALIBRATE
        yield fold_of == fold, [rest.take(part) for part in (apart_from(rest, stop | calibrate), stop, calibrate)]


def line(label: str, seed: int, judged: Judged) -> str:
    """A row of the table in docs/quality.md. An error outside its band is bold."""
    found, cells = judged.figures(), [label, str(seed)]
    for name in ("pit_max", "pit_tail"):
        error, band = found[name], found[f"{name}_band"]
        cells += [f"**{error:.3f}**" if error > band else f"{error:.3f}", f"{band:.3f}"]
    cells += [f"{100 * found[name]:.2f}" for name in ("beyond_0.9", "beyond_0.99", "below_0.01")]
    return f"| {' | '.join(cells)} | {found['crps']:.4f} |"


def rows(recordings: Path, recipe: Recipe, seeds: list[int], risk: str, each_fold: bool) -> Iterator[str]:
    clips = read_clips(recordings)
    clusters = Traffic.of(clips).clusters()
    for seed in seeds:
        judged = []
        for number, (held, parts) in enumerate(folds(clips, seed), 1):
            judged.append(Judged.of(fitted(*parts, recipe, seed, risk), clips.take(held), clusters[held]))
            if each_fold:
                own = Traffic.of(clips.take(held)).clusters()[population(clips.take(held), RISKS[risk])]
                yield line(f"fold {number}", seed, replace(judged[-1], clusters=own))
        yield line("all, out of fold", seed, Judged.join(judged))
        roles = read_roles(recordings, "auto", seed)
        reference = fitted(roles["fit"], roles["stop"], roles["calibrate"], recipe, seed, risk)
        yield from (line(f"{pool} pool", seed, Judged.of(reference, roles[pool])) for pool in ("test", "dev"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--risk", choices=list(RISKS), default=DEFAULT_RISK)
    parser.add_argument("--from-scratch", action="store_true", help="fit as if the traffic were plentiful")
    parser.add_argument("--each-fold", action="store_true", help="also print a row for each fold")
    options = parser.parse_args()
    chosen = replace(DEFAULT, adapting=None) if options.from_scratch else DEFAULT
    print(f"| {' | '.join(HEADINGS)} |\n|---|{'--:|' * (len(HEADINGS) - 1)}")
    for row in rows(options.recordings, chosen, options.seeds, options.risk, options.each_fold):
        print(row, flush=True)
