"""For each history, the lowest percentile at which a planner fails."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from corner_metadrive.scene import Scenario

GRID = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
ROUNDS = 2  # of refinement
CUTS = 4  # that each round cuts the gap below the lowest failure into

# Takes the percentiles to try, by history; gives the scenarios in which the planner failed.
Trial = Callable[[dict[int, Sequence[float]]], Iterable[tuple[int, Scenario]]]


def lowest_failures(histories: int, trial: Trial) -> list[tuple[Scenario, float | None]]:
    """Each history's failure of lowest p, with the highest p tried below it; the lowest failure first.

    Failure need not be monotone in p. So the whole grid is tried, and each refinement tries several points at once.
    """
    tried: dict[int, set[float]] = {index: set() for index in range(histories)}
    lowest: dict[int, Scenario] = {}

    def order(scenario: Scenario) -> tuple[float, int]:
        return scenario.p or 0.0, scenario.draw

    def passed_below(index: int) -> float | None:
        return max((p for p in tried[index] if p < order(lowest[index])[0]), default=None)

    def between(index: int) -> list[float]:
        return np.linspace(passed_below(index) or 0.0, order(lowest[index])[0], CUTS + 1)[1:-1].round(6).tolist()

    asked: dict[int, Sequence[float]] = dict.fromkeys(tried, GRID)
    for _ in range(1 + ROUNDS):
        for index, scenario in trial(asked) if asked else ():
            lowest[index] = min(scenario, lowest.get(index, scenario), key=order)
        for index, percentiles in asked.items():
            tried[index].update(percentiles)
        asked = {index: between(index) for index in sorted(lowest)}
    ranked = sorted(lowest, key=lambda index: (order(lowest[index])[0], index))
    return [(lowest[index], passed_below(index)) for index in ranked]
