"""How well the `regression` suite tells faulty planners from sound ones.

    python -m benchmarks.gate [--data D] [--split dev] [--tries 100]

The margins were set on the dev pool. Every verdict is that of `corner test regression --sim batched`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import corner_metadrive as cm
from benchmarks import further_faults
from corner_metadrive.gate.compare import hold_to_limits
from corner_metadrive.gate.frozen import open_suite
from corner_metadrive.request import RequestGrid
from corner_metadrive.runs.events import AT_FAULT, AVOIDABLE_AT_FAULT
from corner_metadrive.text_table import text_table

PLANNERS = Path(__file__).parents[1] / "planners"
SIX = ("LateReaction", "WeakBrakes", "BlindToCutIns", "NoMirrorCheck", "PhantomBraking", "Dawdling")
FAULTS = (*SIX, "Tailgating", "Weaving")
RECORDED = 600  # histories
NOISE = (0.1, 0.0005)  # standard deviations at every step: m/s², and rad (0.17 m/s² sideways at 30 m/s)


class Noisy(cm.IDMMobil):
    def __init__(self, attempt):
        super().__init__()
        self.attempt = attempt

    def reset_batch(self, histories, seeds):
        super().reset_batch(histories)
        self.random = np.random.default_rng([self.attempt, *seeds])

    def act_batch(self, obs):
        return super().act_batch(obs) + self.random.normal(0, NOISE, (len(obs["ego"]), 2))


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data")
    parser.add_argument("--split", default="test")
    parser.add_argument("--tries", type=int, default=100)
    given = parser.parse_args()

    library, suite = cm.Library.open(given.data), open_suite("regression")
    options = {"sim": "batched", "progress": False, "out": folder / "latest", "overwrite": True}
    baseline, verdict = cm.run_suite(
        "regression", data=library, split=given.split, **options | {"out": folder / "base"}
    )
    print(*baseline.notices, f"On the {given.split} pool, {verdict.extent}", sep="\n")

    def gated(planner):
        return cm.run_suite(baseline.path, planner, baseline=baseline, **options)

    faulty = {name: f"{PLANNERS}/faulty.py:{name}" for name in FAULTS}
    sound = {"IDM/MOBIL": "idm-mobil", "CarefulDriver": f"{PLANNERS}/careful_driver.py:CarefulDriver"}
    further = {f"{fault.__name__} *": fault for fault in further_faults.FAULTS}
    tables, rows, reasons = {}, [], ["  failed checks against the baseline"]
    for name, planner in (sound | faulty | further).items():
        run, comparison = gated(planner)
        shares = [f"{100 * run.episodes.select(event.mean()).item():.1f}" for event in (AT_FAULT, AVOIDABLE_AT_FAULT)]
        rows.append([name, comparison.verdict, hold_to_limits(run, suite).verdict, str(new_in(comparison)), *shares])
        reasons.append("  " + ", ".join(check.name for check in comparison.checks if check.verdict == "fail"))
        tables[name] = run.episodes
    print("\nAgainst an IDM/MOBIL baseline, and against the absolute limits (* in further_faults.py)")
    table = text_table(["planner", "baseline", "limits", "new collisions", "at fault %", "avoidable %"], rows)
    print(*map(str.__add__, table.splitlines(), reasons), sep="\n")

    tries = [gated(Noisy(attempt))[1] for attempt in range(given.tries)]
    verdicts = [comparison.verdict for comparison in tries]
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in ("pass", "inconclusive", "fail"))
    counts += f"; at most {max(map(new_in, tries), default=0)} new collisions"
    print(f"\nIDM/MOBIL with noise of {NOISE[0]} m/s² and {NOISE[1]} rad, {given.tries} tries: {counts}")

    tail = baseline.episodes.drop_nulls("requested_encounter")["history"].unique(maintain_order=True).to_list()
    natural = [history.id for history in library.sample(RECORDED, given.split, exactly=False)]
    recorded = library.fulfil(RequestGrid([*map(library.history, dict.fromkeys(tail + natural))]))
    replayed = {
        name: cm.run_scenarios(planner, recorded, drive_on=True, **suite.world, **options).episodes
        for name, planner in (sound | faulty).items()
    }
    print("\nAt-fault, avoidable collisions: in the tail encounters, in the recorded futures of a balanced sample,")
    print("and in the recorded futures of the tail's own histories. A ratio is the tail's rate over the other's.")
    print_yield(tables, replayed, [natural, tail], library)


def new_in(comparison):
    return next(check.value for check in comparison.checks if check.name == "new_avoidable_at_fault")


def print_yield(tables, replayed, samples, library):
    def row(name, driven, recorded):
        tail = driven.drop_nulls("requested_encounter")
        hits = tail.filter(AVOIDABLE_AT_FAULT)
        egos = {(history.recording, history.ego) for history in map(library.history, hits["history"].unique())}
        cells = [name, f"{len(hits)}/{len(tail)}", str(len(egos))]
        for ids in samples:
            some = recorded.filter(pl.col("history").is_in(ids))
            few = len(some.filter(AVOIDABLE_AT_FAULT))
            cells += [f"{few}/{len(some)}", f"{len(hits) / len(tail) / (few / len(some)):.1f}" if few else "-"]
        return cells

    rows = [row(name, tables[name], replayed[name]) for name in replayed]
    for title, names in (("the first six faults", SIX), ("all eight", FAULTS)):
        rows.append(row(title, *(pl.concat(each[name] for name in names) for each in (tables, replayed))))
    print(text_table(["planner", "tail", "egos", "sample", "ratio", "same histories", "ratio"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
