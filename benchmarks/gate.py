"""How well a built-in suite tells faulty planners from sound ones.

    python -m benchmarks.gate [--suite r157] [--data D] [--split dev] [--tries 100]

The margins were set on the dev pool. Every verdict is that of `corner test SUITE --sim batched`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import corner_metadrive as cm
from benchmarks import further_faults
from corner_metadrive.gate.compare import hold_to_limits
from corner_metadrive.gate.frozen import open_suite
from corner_metadrive.runs.events import AT_FAULT, COLLIDED, PREVENTABLE
from corner_metadrive.text_table import text_table

PLANNERS = Path(__file__).parents[1] / "planners"
FAULTS = (
    "LateReaction", "WeakBrakes", "BlindToCutIns", "NoMirrorCheck", "PhantomBraking", "Dawdling",
    "Tailgating", "Weaving",
)  # fmt: skip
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
    parser.add_argument("--suite", default="regression")
    parser.add_argument("--data")
    parser.add_argument("--split", default="test")
    parser.add_argument("--tries", type=int, default=100)
    given = parser.parse_args()

    library, suite = cm.Library.open(given.data), open_suite(given.suite)
    options = {"sim": "batched", "progress": False, "out": folder / "latest", "overwrite": True}
    baseline, verdict = cm.run_suite(given.suite, data=library, split=given.split, **options | {"out": folder / "base"})
    print(*baseline.notices, f"On the {given.split} pool, {verdict.extent}", sep="\n")

    def gated(planner):
        return cm.run_suite(baseline.path, planner, baseline=baseline, **options)

    faulty = {name: f"{PLANNERS}/faulty.py:{name}" for name in FAULTS}
    sound = {"IDM/MOBIL": "idm-mobil", "careful driver": "careful-driver"}
    further = {f"{fault.__name__} *": fault for fault in further_faults.FAULTS}
    rows, reasons = [], ["  failed checks against the baseline"]
    for name, planner in (sound | faulty | further).items():
        run, comparison = gated(planner)
        events = (COLLIDED, AT_FAULT, PREVENTABLE, PREVENTABLE & AT_FAULT)
        counts = [str(len(run.episodes.filter(event))) for event in events]
        rows.append([name, comparison.verdict, hold_to_limits(run, suite).verdict, str(new_in(comparison)), *counts])
        reasons.append("  " + ", ".join(check.name for check in comparison.checks if check.verdict == "fail"))
    print("\nAgainst an IDM/MOBIL baseline, and against the absolute limits (* in further_faults.py)")
    table = text_table(
        ["planner", "baseline", "limits", "new collisions", "all", "at fault", "preventable", "both"], rows
    )
    print(*map(str.__add__, table.splitlines(), reasons), sep="\n")

    tries = [gated(Noisy(attempt))[1] for attempt in range(given.tries)]
    verdicts = [comparison.verdict for comparison in tries]
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in ("pass", "inconclusive", "fail"))
    counts += f"; at most {max(map(new_in, tries), default=0)} new collisions"
    print(f"\nIDM/MOBIL with noise of {NOISE[0]} m/s² and {NOISE[1]} rad, {given.tries} tries: {counts}")


def new_in(comparison):
    return next(
        check.value for check in comparison.checks if check.name in ("new_avoidable_at_fault", "new_preventable")
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
