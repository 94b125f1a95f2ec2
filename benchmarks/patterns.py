"""Whether the first pattern names a planted fault, and whether failures that fall at random get none.

    python -m benchmarks.patterns [--data D] [--split dev] [--tries 100]

The method was made on the dev pool. Each fault is judged by `corner test regression` against IDM/MOBIL.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import corner_metadrive as cm
from benchmarks.planted_faults import FLAWS, TRIGGERS, Blind, Planted, Swerving
from corner_metadrive.runs.events import FAILURE
from corner_metadrive.runs.patterns import find_patterns
from corner_metadrive.text_table import text_table

FAILURES = (3, 100)  # the fewest and the most of a run whose failures are random


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data")
    parser.add_argument("--split", default="test")
    parser.add_argument("--tries", type=int, default=100)
    given = parser.parse_args()

    options = {"sim": "batched", "progress": False, "overwrite": True}
    traffic = {"data": cm.Library.open(given.data), "split": given.split}
    baseline, _ = cm.run_suite("regression", out=folder / "base", **traffic, **options)

    def gated(planner):
        return cm.run_suite(baseline.path, planner, baseline=baseline, out=folder / "latest", **options)

    for trigger, (_, cause) in TRIGGERS.items():
        for flaw in FLAWS:
            comparison = gated(Planted(trigger, flaw))[1]
            first = comparison.patterns[0].text if comparison.patterns else ""
            result = "named" if re.search(cause, first) else "OTHER" if first else "none"
            judged = f"{comparison.verdict}, {len(comparison.failures)} new"
            print(f"{result:5} {trigger}, {flaw}: {judged}. {first}", flush=True)

    suite, sweep = baseline.episodes, cm.sweep(**traffic, **options).episodes
    blind, swerving = (gated(planner)[0].episodes for planner in (Blind, Swerving))
    designed = cm.run_suite("r157", **options)[0].episodes
    kinds = {
        "any episodes of the suite": lambda random: by_lot(suite, "episode_id", random),
        "any episodes of the default sweep": lambda random: by_lot(sweep, "episode_id", random),
        "whole histories of the default sweep": lambda random: by_lot(sweep, "history", random),
        "whole histories of r157": lambda random: by_lot(designed, "history", random),
        "whole clusters of the suite": lambda random: by_lot(suite, "cluster", random),
        "blind in any episodes of the suite": lambda random: mixed(suite, blind, random),
        "swerving in any episodes of the suite": lambda random: mixed(suite, swerving, random),
    }
    rows = []
    for name, draw in kinds.items():
        runs = (draw(np.random.default_rng(attempt)) for attempt in range(given.tries))
        silent = sum(not find_patterns(table, failed, "", "", at_risk) for table, failed, at_risk in runs)
        rows.append([name, str(silent)])
    print("", text_table(["random failures", f"runs of {given.tries} with no pattern"], rows), sep="\n")


def how_many(random, most):
    return int(np.exp(random.uniform(np.log(FAILURES[0]), np.log(min(FAILURES[1], most) + 1))))


def by_lot(episodes, unit, random):
    units = episodes[unit].unique().sort()
    drawn = units[random.choice(len(units), how_many(random, len(units) // 2), replace=False)]
    return episodes, episodes[unit].is_in(drawn.to_list()), None


def mixed(sound, faulty, random):
    """The run of a planner that is faulty in episodes drawn by lot. Episodes do not affect each other."""
    at_risk = sound.select(~FAILURE).to_series()
    chance = how_many(random, len(sound)) / (faulty.select(FAILURE).to_series() & at_risk).sum()
    drawn = random.random(len(sound)) < chance
    episodes = pl.concat([sound, faulty])[np.arange(len(sound)) + len(sound) * drawn]
    return episodes, episodes.select(FAILURE).to_series() & at_risk, at_risk


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
