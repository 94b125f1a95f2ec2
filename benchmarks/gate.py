"""How well the `regression` suite tells faulty planners from sound ones.

    python -m benchmarks.gate [--data D] [--split dev] [--tries 100]

The margins were set on the dev pool. The episodes are those of `corner test regression --sim batched`.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import further_faults
from corner_metadrive.campaign import gate_checks
from corner_metadrive.campaign.driver import episode_seed
from corner_metadrive.campaign.gate_metrics import AT_FAULT, AVOIDABLE_AT_FAULT
from corner_metadrive.campaign.gate_verdict import overall
from corner_metadrive.campaign.requests import PART, in_parts, pieces
from corner_metadrive.campaign.rows import episode_table
from corner_metadrive.campaign.suite_frozen import open_suite
from corner_metadrive.campaign.suite_requests import choose_requests
from corner_metadrive.campaign.summary import text_table
from corner_metadrive.episode.batch import Episodes
from corner_metadrive.library.library import Library
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.planning.loading import PlannerSpec

PLANNERS = Path(__file__).parents[1] / "planners"
SIX = ("LateReaction", "WeakBrakes", "BlindToCutIns", "NoMirrorCheck", "PhantomBraking", "Dawdling")
FAULTS = (*SIX, "Tailgating", "Weaving")
RECORDED = 600  # histories
NOISE = (0.1, 0.0005)  # standard deviations at every step: m/s², and rad (0.17 m/s² sideways at 30 m/s)


class Noisy(IDMMobil):
    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def act_batch(self, obs):
        return super().act_batch(obs) + self.random.normal(0, NOISE, (len(obs["ego"]), 2))


def drive(spec, scenarios, traffic):
    """The episode table. A planner that is not batched gets a copy for each episode, so that they step together."""
    planner, rows = spec.load(), []
    for part in pieces(scenarios, PART):
        episodes, seeds = Episodes(part, traffic=traffic, drive_on=True), [episode_seed(0, each) for each in part]
        copies = [] if planner.batched else [PlannerSpec(copy.deepcopy(planner.driver)).load() for _ in part]
        for each, scenario, seed in zip(copies, part, seeds, strict=False):
            each.reset(scenario.history, seed)
        while not episodes.done.all():
            obs = episodes.observe()
            if planner.batched:
                episodes.step(planner.act_batch(obs))
                continue
            alone = (dict(zip(obs, values, strict=True)) for values in zip(*obs.values(), strict=True))
            steps = zip(copies, alone, episodes.done, strict=True)
            episodes.step([(0, 0) if done else each.act(seen) for each, seen, done in steps])
        rows += [episodes.outcome(index).metrics for index in range(len(part))]
    return episode_table(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data")
    parser.add_argument("--split", default="test")
    parser.add_argument("--tries", type=int, default=100)
    options = parser.parse_args()

    library = Library.open(options.data)
    suite = open_suite("regression").model_copy(update={"split": options.split})
    requests, notices = choose_requests(suite, library, built_in=True)
    scenarios = [each for part in in_parts(requests) for request in part for each in request.generate(library)]
    baseline = drive(PlannerSpec(), scenarios, suite.traffic)
    size = (
        f"{len(scenarios)} episodes of {baseline['history'].n_unique()} histories in {baseline['cluster'].n_unique()}"
    )
    print(*notices, f"regression on the {options.split} pool: {size} clusters", sep="\n")

    def checks_of(table):
        return gate_checks.against_baseline(baseline, table, suite.all_margins, suite.all_limits, str)

    faulty = {name: PlannerSpec(f"{PLANNERS}/faulty.py:{name}") for name in FAULTS}
    sound = {"IDM/MOBIL": PlannerSpec(), "CarefulDriver": PlannerSpec(f"{PLANNERS}/careful_driver.py:CarefulDriver")}
    further = {f"{fault.__name__} *": PlannerSpec(fault) for fault in further_faults.FAULTS}
    tables = {name: drive(spec, scenarios, suite.traffic) for name, spec in (sound | faulty | further).items()}
    print("\nAgainst an IDM/MOBIL baseline, and against the absolute limits (* in further_faults.py)")
    print_verdicts(tables, checks_of, suite.all_limits)

    tries = [checks_of(drive(PlannerSpec(Noisy(seed)), scenarios, suite.traffic)) for seed in range(options.tries)]
    counts = ", ".join(f"{[*map(overall, tries)].count(each)} {each}" for each in ("pass", "inconclusive", "fail"))
    counts += f"; at most {max((checks[1].value for checks in tries), default=0)} new collisions"
    print(f"\nIDM/MOBIL with noise of {NOISE[0]} m/s² and {NOISE[1]} rad, {options.tries} tries: {counts}")

    tail = {scenario.history.id: scenario.history for scenario in scenarios if scenario.encounter}
    natural = library.sample(RECORDED, options.split, exactly=False)
    recorded = [library.recorded(history) for history in (tail | {each.id: each for each in natural}).values()]
    replayed = {name: drive(spec, recorded, suite.traffic) for name, spec in (sound | faulty).items()}
    print("\nAt-fault, avoidable collisions: in the tail encounters, in the recorded futures of a balanced sample,")
    print("and in the recorded futures of the tail's own histories. A ratio is the tail's rate over the other's.")
    print_yield(tables, replayed, [[history.id for history in natural], list(tail)], library)
    print(f"\n{time.process_time():.0f} s of CPU")


def print_verdicts(tables, checks_of, limits):
    rows, reasons = [], ["  failed checks against the baseline"]
    for name, table in tables.items():
        checks = checks_of(table)
        new = next(check.value for check in checks if check.name == "new_avoidable_at_fault")
        rows.append([name, overall(checks), overall(gate_checks.against_limits(table, limits, str)), str(new)])
        rows[-1] += [f"{100 * table.select(crashed.mean()).item():.1f}" for crashed in (AT_FAULT, AVOIDABLE_AT_FAULT)]
        reasons.append("  " + ", ".join(check.name for check in checks if check.verdict == "fail"))
    lines = text_table(
        ["planner", "baseline", "limits", "new collisions", "at fault %", "avoidable %"], rows
    ).splitlines()
    print(*map(str.__add__, lines, reasons), sep="\n")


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
    main()
