"""Requests by rarity, and estimates, against traffic that nothing was fitted or tuned on.

python -m scenarios.bundled_traffic data/fresh --recordings 160 --seed 2027
python -m benchmarks.rarity data/fresh [--data D] [--seeds 20]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import corner_metadrive as cm
from benchmarks.rarity.faults import FAULTS
from benchmarks.rarity.truth import crashes, truth
from corner_metadrive.library.naturalness import threat_situation, told_apart
from corner_metadrive.request import pieces
from corner_metadrive.risk.demand import THREATS, rating_of
from corner_metadrive.stats import share_interval
from corner_metadrive.studies.allocation import Allocation
from corner_metadrive.studies.estimate import DEFAULT_EPISODES, candidates_of
from corner_metadrive.studies.rates import Weighing
from corner_metadrive.text_table import text_table

RARITIES = (100, 1000, 10_000)
LEVELS = (1, 2, 3, 4, 5, 6, 7, 8, 10)  # m/s²
HISTORIES, DRAWS = 400, 3
LIKE = 0.1  # recorded futures within this share of a level have a like demand
NAMES = [fault.__name__ for fault in FAULTS]
FRONT = [f"{name} front" for name in NAMES]


def show(title, headings, rows):
    print(f"\n{title}\n{text_table(headings, ([str(cell) for cell in row] for row in rows))}", flush=True)


def crash_rates(scenarios):
    return pl.concat(Parallel(-1)(map(delayed(crashes), pieces(scenarios, 256)))).mean()


def per_cent(rates, columns):
    return [f"{100 * rates[name].item():.2f}" for name in columns]


def requested(library, draws=DRAWS, **request):
    return library.generate_many(library.sample(HISTORIES, exactly=False, **request), draws=draws, **request)


def levels(fresh, generated):
    rows = []
    for rarity, scenarios in generated.items():
        level, beyond = scenarios[0].level, (fresh["demand"] >= scenarios[0].level).to_numpy()
        low, high = share_interval(beyond, fresh["recording"], len(fresh))
        landed = np.mean([abs(rating_of(each).demand - level) <= 0.1 and each.request_met for each in scenarios])
        egos = len({(each.history.recording, each.history.ego) for each in scenarios})
        true = [f"{1 / max(share, 1e-9):,.0f}" for share in (beyond.mean(), high, low)]
        rows.append([rarity, f"{level:.2f}", *true, beyond.sum(), f"{100 * landed:.1f}", egos])
    headings = ["rarity", "level", "true rarity", "from", "to", "futures beyond", "landed %", f"egos of {HISTORIES}"]
    show(f"Levels, against {len(fresh):,} fresh futures", headings, rows)


def naturalness(fresh, generated, rates):
    rows, crash_rows = [], []
    for rarity, scenarios in generated.items():
        like = fresh.filter((pl.col("demand") / scenarios[0].level - 1).abs() <= LIKE).drop_nulls("situation")
        first = [each for each in scenarios if each.draw == 0]
        ours, theirs = [threat_situation(each.history, each.positions) for each in first], like["situation"].to_list()
        egos = [f"{each.history.recording}/{each.history.ego}" for each in first]
        egos += [f"fresh {recording}/{ego}" for recording, ego in like.select("recording", "ego").iter_rows()]
        mix = [np.bincount([int(each[0]) for each in side], minlength=3) / len(side) for side in (ours, theirs)]
        shares = [f"{100 * side[kind]:.0f}" for kind in range(len(THREATS)) for side in mix]
        rows.append([rarity, len(like), f"{told_apart(ours, theirs, egos):.2f}", *shares])
        crash_rows += [[f"{rarity} generated", *per_cent(rates[rarity], FRONT)]]
        crash_rows += [[f"{rarity} recorded", *per_cent(like.select(FRONT).mean(), FRONT)]]
    kinds = [heading for kind in THREATS for heading in (f"{kind} %", "recorded %")]
    show("Generated against recorded futures of like demand", ["rarity", "recorded", "AUC", *kinds], rows)
    show("Their at-fault front crashes, %", ["", *NAMES], crash_rows)


def ablation(library, fresh, rates):
    replayed = fresh.filter("at_random").select(*NAMES, *FRONT)
    found = {f"replay of {len(replayed):,}": replayed.mean()}
    # Of random histories, as replay's are. The pools favour short recordings, so these come from the moments.
    histories, (weights, *_) = candidates_of(library, "test")
    fair = [histories[row] for row in np.random.default_rng(0).choice(len(weights), 4000, p=weights / weights.sum())]
    for p in (0.5, 0.9, 0.99):
        found[f"p={p}"] = crash_rates(library.fulfil(cm.Request(h, "p", p, draw) for draw, h in enumerate(fair)))
    found |= {f"rarity={rarity}": each for rarity, each in rates.items()}
    found["rarity=1000 cut_in"] = crash_rates(requested(library, rarity=1000, encounter="cut_in"))
    for title, columns in (("At-fault front crashes, %", FRONT), ("All at-fault collisions, %", NAMES)):
        show(title, ["", *NAMES], ([label, *per_cent(each, columns)] for label, each in found.items()))


def curves(library):
    for encounter in (None, "cut_in"):
        rows = []
        for level in LEVELS:
            if scenarios := requested(library, 1, demand=level, encounter=encounter):
                rows.append([level, len(scenarios), *per_cent(crash_rates(scenarios), FRONT)])
        show(f"At-fault front crashes by demand, %, encounter {encounter}", ["demand", "scenarios", *NAMES], rows)


def estimates(library, fresh, seeds):
    """The product's choice of moments and its intervals, with each moment driven once for all the seeds."""
    moments, candidates = candidates_of(library, "test")
    recorded = library.fulfil(map(cm.Request, moments))
    results = pl.concat(Parallel(-1)(map(delayed(crashes), pieces(recorded, 256))))
    replayed, counted, rows = fresh.filter("at_random"), library.tally("test"), []
    for name in (*FRONT, *NAMES):
        found, failed, true = [], results[name].to_numpy().astype(float), replayed[name].mean()
        for seed in range(seeds):
            allocation = Allocation(candidates, DEFAULT_EPISODES, seed)
            allocation.second(failed[allocation.first])
            driven = allocation.driven
            weighing = Weighing(candidates.demands[driven], allocation.weights, candidates.clusters[driven], counted)
            found.append(weighing.share(failed[driven]))
        _, low, high = np.array(found).T
        # Replaying so many independent futures gives an interval as wide.
        replays = true * (1 - true) * (2 * 1.96 / np.median(high - low)) ** 2
        figures = [f"{100 * value:.3f}" for value in (true, *np.median(found, axis=0))]
        rows.append([name, *figures, ((low <= true) & (true <= high)).sum(), f"{replays / len(allocation.driven):.1f}"])
    headings = ["", "truth %", "estimate %", "from", "to", f"covered, of {seeds}", "replay's episodes over ours"]
    show(f"Estimates from {len(allocation.driven):,} episodes: medians over the seeds", headings, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fresh", type=Path, help="recordings in highD's layout")
    parser.add_argument("--data")
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    library, fresh = cm.Library.open(given.data), truth(given.fresh)
    print(*library.notices, sep="\n")
    generated = {rarity: requested(library, rarity=rarity) for rarity in RARITIES}
    rates = {rarity: crash_rates(scenarios) for rarity, scenarios in generated.items()}
    levels(fresh, generated)
    naturalness(fresh, generated, rates)
    ablation(library, fresh, rates)
    curves(library)
    estimates(library, fresh, given.seeds)


if __name__ == "__main__":
    main()
