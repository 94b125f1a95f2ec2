"""How often a request reaches the planner, unaimed and aimed.

    python -m benchmarks.aim [--data D] [--split dev] [--histories 96] [--deep 30]

`--deep N` also gives the first N histories' IDM/MOBIL requests a budget of 10,000 rollouts.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from corner_metadrive.library.library import Library
from corner_metadrive.options import RunOptions
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.request import PAPER_REQUESTS
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.sim.outcome import value_or_worst
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.aim import BUDGET, aim
from corner_metadrive.workers.driver import Driver
from corner_metadrive.workers.job import make_job

EXAMPLES = Path(__file__).parents[1] / "planners"
PLANNERS = {
    "IDM/MOBIL": "idm-mobil",
    "careful driver": "careful-driver",
    "late reaction": f"{EXAMPLES}/faulty.py:LateReaction",
}
HEADINGS = ["Planner", "Requests", "Budget", "Unaimed\nmet %", "Aimed\nmet %", "No encounter,\nas asked %"]
HEADINGS += ["Stayed\nsafer %", "Was\nriskier %", "Mean\nrollouts"]


def rollouts_of(name):
    """Drives one scenario as a sweep's worker does, in this process."""
    driver = Driver(make_job(PlannerSpec(name), RunOptions(sim="batched")))
    driver.prepare()
    return lambda scenario: driver.roll_out([scenario])[0]


def at_cap(scenario):
    return scenario.value >= risk_named(scenario.risk).cap


def row(library, label, scenarios, budget):
    rollout = rollouts_of(PLANNERS[label])
    unaimed = [replace(each, value=value_or_worst(rollout(each).metrics["value"])) for each in scenarios]
    found = [aim(library, scenario, rollout, budget) for scenario in scenarios]
    verdicts = ["no encounter" if each.verdict == "met" and at_cap(each.scenario) else each.verdict for each in found]
    shares = [np.mean([bool(each.request_met) and not at_cap(each) for each in unaimed])]
    shares += [verdicts.count(verdict) / len(found) for verdict in ("met", "no encounter", "safer", "riskier")]
    mean = np.mean([each.rollouts for each in found])
    return [label, str(len(scenarios)), str(budget), *(f"{100 * share:.1f}" for share in shares), f"{mean:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--histories", type=int, default=96)
    parser.add_argument("--others", type=int, default=24, help="histories for the two other planners")
    parser.add_argument("--deep", type=int, default=0)
    options = parser.parse_args()
    library = Library.open(options.data)
    scenarios = library.generate_many(library.sample(options.histories, options.split), PAPER_REQUESTS)
    runs = [("IDM/MOBIL", options.histories, BUDGET), *((name, options.others, BUDGET) for name in list(PLANNERS)[1:])]
    runs += [("IDM/MOBIL", options.deep, budget) for budget in (BUDGET, 10_000)]
    rows = [
        row(library, name, scenarios[: count * len(PAPER_REQUESTS)], budget) for name, count, budget in runs if count
    ]
    print(*library.notices, text_table(HEADINGS, rows), sep="\n")
