"""Measures the baselines and the libraries on the same held-out histories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.errors import InputError
from corner_metadrive.library.evaluation import Row, evaluate, realization_row, reference_row
from corner_metadrive.library.library import Library
from corner_metadrive.library.realism import realism_row
from corner_metadrive.library.recipes import PAPER
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.request import PAPER_REQUESTS, RequestGrid
from corner_metadrive.risk.scores import crps
from corner_metadrive.scene import Floats, History, Scenario
from corner_metadrive.stats import cluster_means, half_width

from . import paper_planner
from .generators import DESIGNS
from .references import StaticQuery, ecdf, knn, quantile_forest
from .tables import Measured, markdown
from .workshop import Workshop

RADE_TARGETS = (3.0, 1.5, 0.5)  # s of PET, in Table 6
RANGE_QUERY, METHOD = "Range-query reference", "The method"


@dataclass
class Study:
    """The workshop's library scores the baselines. The others were fitted on the same clips, by another recipe."""

    workshop: Workshop
    others: list[Library]
    risk_aware: bool = False
    split: str = "test"
    histories: int = 96
    draws: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        self.library = first = self.workshop.library
        self.libraries = [first, *self.others]
        pool = first.pool(self.split).clips.table
        if any(not each.pool(self.split).clips.table.equals(pool) for each in self.libraries):
            raise InputError(
                "The libraries hold different clips. Give one at a time, or fit them with one split and seed."
            )
        self.sample = first.sample(self.histories, self.split, self.seed)
        self.draw_numbers = range(self.seed * self.draws, (self.seed + 1) * self.draws)  # as in `evaluate`

    def table(self, number: int) -> str:
        if number == 1:
            return "\n\n".join([markdown(1, self._reference_rows()), *self._crps_gains()])
        rows = {2: self._realization, 3: self._ablation, 4: self._realism, 5: self._ttc, 6: self._planner}[number]()
        return markdown(number, rows)

    @cached_property
    def outcomes(self) -> tuple[list[History], Floats]:
        pool = self.library.pool(self.split)
        return list(pool), pool.clips.table["pet"].to_numpy()

    @cached_property
    def references(self) -> dict[str, list[Distribution]]:
        """Each reference's distributions for the whole pool."""
        histories, fit = self.outcomes[0], self.workshop.training.outcomes[0]
        found = {
            "Unconditional ECDF": ecdf(fit, histories),
            "kNN conditional CDF": knn(fit, histories),
            "Quantile regression forest": quantile_forest(fit, histories),
        }
        for library in self.libraries:
            recipe = library.manifest["recipe"]
            found[RANGE_QUERY if recipe == PAPER.name else f"Our reference ({recipe} recipe)"] = library.references(
                histories
            )
        for name, network in (("Static-query reference", StaticQuery), (RANGE_QUERY, RangeQuery)):
            if name not in found:
                found[name] = self.workshop.reference(network)(histories)
        return found

    def _reference_rows(self) -> list[Measured]:
        histories, values = self.outcomes
        return [Measured(name, reference_row(histories, each, values)) for name, each in self.references.items()]

    def _crps_gains(self) -> list[str]:
        """Ours against the paper's reference, paired by clip."""
        return [
            f"{name} {crps_gain(*self.outcomes, ours, self.references[RANGE_QUERY])}"
            for name, ours in self.references.items()
            if name.startswith("Our")
        ]

    @cached_property
    def variants(self) -> list[tuple[str, Library]]:
        """Each version of the method, with its name."""
        variants = [(f"{library.manifest['recipe']} recipe", library) for library in self.libraries]
        if self.risk_aware:
            variants.append((f"{variants[0][0]}, risk-aware stage", self.workshop.after_risk_aware_stage()))
        return variants

    @cached_property
    def evaluations(self) -> list[tuple[str, dict[str, dict[str, Row]]]]:
        """What `corner evaluate` gives for each variant."""
        options = {"split": self.split, "histories": self.histories, "draws": self.draws, "seed": self.seed}
        return [(variant, evaluate(library, progress=True, **options)) for variant, library in self.variants]

    def _evaluated(self, table: str) -> list[Measured]:
        return [
            Measured(METHOD if label == "All" else label, row, variant)
            for variant, tables in self.evaluations
            for label, row in tables[table].items()
        ]

    @cached_property
    def futures(self) -> dict[str, list[Scenario]]:
        return {name: self._generated(name, "p", PAPER_REQUESTS) for name in DESIGNS}

    def _generated(self, name: str, by: str, values: Sequence[float]) -> list[Scenario]:
        requests = list(RequestGrid(self.sample, by, values, self.draw_numbers))
        return self.workshop.generator(name).generate(self.library, requests)

    def _realization(self) -> list[Measured]:
        baselines = [Measured(name, realization_row(scenarios)) for name, scenarios in self.futures.items()]
        return baselines + [row for row in self._evaluated("realization") if not row.label.startswith("p=")]

    def _ablation(self) -> list[Measured]:
        return self._evaluated("ablation")

    def _realism(self) -> list[Measured]:
        recorded = [self.library.recorded(history) for history in self.sample]
        baselines = [Measured(name, realism_row(scenarios, recorded)) for name, scenarios in self.futures.items()]
        return baselines + self._evaluated("realism")

    def _ttc(self) -> list[Measured]:
        return self._evaluated("ttc")

    def _planner(self) -> list[Measured]:
        rade = paper_planner.summarise(self._generated("RADE", "pet", RADE_TARGETS))
        rows = [Measured(f"RADE, {request}", row) for request, row in rade.items()]
        for variant, library in self.variants:
            driven = paper_planner.library_rows(library, self.sample, self.draw_numbers)
            rows += [Measured(request, row, variant) for request, row in driven.items()]
        return rows


def crps_gain(histories: list[History], values: Floats, ours: list[Distribution], papers: list[Distribution]) -> str:
    scores = np.array([list(map(crps, each, values)) for each in (ours, papers)]).T
    means = np.vstack([scores.mean(axis=0), cluster_means(scores, [history.cluster for history in histories])])
    change = means[:, 0] / means[:, 1] - 1
    spread = half_width(change[1:], len({history.cluster for history in histories}))
    low, high = change[0] - spread, change[0] + spread
    return (
        f"against the range-query reference, on {len(values):,} clips: CRPS {means[0, 0]:.4f} s against "
        f"{means[0, 1]:.4f} s, {change[0]:+.1%} (paired 95 % interval {low:+.1%} to {high:+.1%})."
    )
