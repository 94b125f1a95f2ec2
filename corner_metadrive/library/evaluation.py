"""The figures of the paper's quality tables, for a library's held-out histories. Shares run from 0 to 1."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.errors import check_count
from corner_metadrive.generator.sampler import Generator
from corner_metadrive.library.card import calibration, outcome_levels
from corner_metadrive.library.library import Library
from corner_metadrive.library.naturalness import witness_row
from corner_metadrive.library.pool import GROUP_STARTS
from corner_metadrive.library.realism import geometry, lane_changes, peaks, realism_row, variety
from corner_metadrive.progress import tracked
from corner_metadrive.request import PAPER_REQUESTS, RequestGrid
from corner_metadrive.risk.encounter import ENCOUNTERS
from corner_metadrive.risk.pet import PET_CAP
from corner_metadrive.risk.scores import crps, expected_pit
from corner_metadrive.scene import DEFAULT_RISK, Floats, History, Scenario
from corner_metadrive.stats import mean_of, share_interval

TAIL_REQUESTS = (0.99, 0.999)
JAM = 60 / 3.6  # m/s: a history whose vehicles average less is a jam
LIKE = 0.1  # recorded clips within this of a request have a like percentile
RECORDED_SAMPLE = 4000  # clips among which those are sought
# Table 3. Each is one noise path: with retries, a sampler that ignores the request would be a best of several.
ABLATIONS: dict[str, dict[str, Any]] = {
    "Condition and guidance": {},
    "Condition only": {"guided_steps": 0},
    "Guidance only": {"scale": 0.0},
    "No P path": {"scale": 0.0, "guided_steps": 0},
}

Row = dict[str, Any]


def is_jam(history: History) -> bool:
    return bool(history.velocities[:, -1, 0].mean() < JAM)


def reference_row(histories: Sequence[History], references: Sequence[Distribution], values: Floats) -> Row:
    """Table 1, for PET references and the recorded values."""
    scores = np.array([crps(*pair) for pair in zip(references, values, strict=True)])
    clusters = np.array([history.cluster for history in histories])
    groups = np.searchsorted(GROUP_STARTS, [history.vehicles for history in histories], side="right")
    at_cap = np.array([1 - reference.left_limit(PET_CAP) for reference in references])
    return {
        "clips": len(histories),
        "crps": float(scores.mean()),
        **{name: mean_of(scores[groups == group]) for group, name in enumerate(("crps_3_5", "crps_6_8", "crps_9_up"))},
        **calibration(expected_pit(*outcome_levels(references, values)), clusters),
        "cap_brier": float(np.mean((at_cap - (values >= PET_CAP)) ** 2)),
    }


def realization_row(scenarios: Sequence[Scenario]) -> Row:
    """Tables 2, 3 and 5. Every request counts, and one whose future breaks a limit is not met."""
    met, tries = np.array([bool(s.request_met) for s in scenarios]), np.array([s.tries for s in scenarios])
    p, target, value, realized = np.array([[s.p, s.target, s.value, s.realized] for s in scenarios]).T
    atom = np.array([np.ptp(s.distribution.percentile(goal)) > 0 for s, goal in zip(scenarios, target, strict=True)])
    faults = [geometry(scenario) for scenario in scenarios]
    histories = [scenario.history for scenario in scenarios]
    low, high = share_interval(met, [history.cluster for history in histories], len(set(histories)))
    return {
        "requests": len(scenarios), "met": mean_of(met), "met_low": low, "met_high": high,
        "met_continuous": mean_of(met[~atom]), "met_atom": mean_of(met[atom]), "atoms": int(atom.sum()),
        "met_single_path": mean_of(met & (tries == 1)), "retried": int((tries > 1).sum()),
        "percentile_error": mean_of(np.abs(realized - p)), "value_error": mean_of(np.abs(value - target)),
        **{name: mean_of(np.array([fault[name] for fault in faults])) for name in faults[0]},
    }  # fmt: skip


def evaluate(
    data: "str | Path | Library | None" = None,
    *,
    split: str = "test",
    histories: int | None = 96,
    draws: int = 3,
    seed: int = 0,
    progress: bool = False,
) -> dict[str, dict[str, Row]]:
    """Each table by name, as rows by label. Another `seed` gives other histories and other draws."""
    evaluation = _Evaluation(Library.open(data), split, histories, check_count("draws", draws), seed)
    tables = (
        "reference",
        "realization",
        "ablation",
        "realism",
        "peaks",
        "naturalness",
        "lane_changes",
        "variety",
        "ttc",
        "kinds",
    )
    return {name: getattr(evaluation, name)() for name in tracked(tables, "Evaluating", show=progress)}


class _Evaluation:
    def __init__(self, library: Library, split: str, histories: int | None, draws: int, seed: int) -> None:
        self.library, self.split, self.seed = library, split, seed
        self.histories, self.draws = library.sample(histories, split, seed), range(seed * draws, (seed + 1) * draws)
        self.scenarios = library.generate_many(self.histories, PAPER_REQUESTS, self.draws)
        self.recorded = [library.recorded(history) for history in self.histories]

    def reference(self) -> dict[str, Row]:
        pool = self.library.pool(self.split)
        histories, values = list(pool), pool.clips.table["pet"].to_numpy()
        references = self.library.references(histories)
        spread = np.array([reference.quantile(0.9) - reference.quantile(0.1) for reference in references])
        quartile, jam = spread.argsort().argsort() * 4 // len(spread), np.array([*map(is_jam, histories)])
        parts = {"All": quartile >= 0, **({"Flowing": ~jam, "Jams": jam} if jam.any() else {})}
        parts |= {f"Spread, quartile {k + 1}": quartile == k for k in range(4)}
        return {
            label: reference_row([histories[i] for i in rows], [references[i] for i in rows], values[rows])
            for label, mask in parts.items()
            if len(rows := np.flatnonzero(mask))
        }

    def realization(self) -> dict[str, Row]:
        return {label: realization_row(part) for label, part in self._parts(self.scenarios).items()}

    def ablation(self) -> dict[str, Row]:
        return {label: realization_row(self._sampled(self.histories, **ABLATIONS[label])) for label in ABLATIONS}

    def realism(self) -> dict[str, Row]:
        rows = {"Recorded": realism_row(self.recorded, self.recorded)}
        for label, part in self._parts(self.scenarios).items():
            ids = {scenario.history.id for scenario in part}
            rows[label] = realism_row(part, [scenario for scenario in self.recorded if scenario.history.id in ids])
        return rows

    def peaks(self) -> dict[str, Row]:
        rows = {}
        for p in PAPER_REQUESTS:
            ours = peaks([scenario for scenario in self.scenarios if scenario.p == p])
            theirs = peaks(self._recorded_like(p))
            rows[f"p={p}"] = ours | {f"{name}_ratio": ours[name] / (theirs.get(name) or np.nan) for name in ours}
        return rows

    def naturalness(self) -> dict[str, Row]:
        parts = {p: [scenario for scenario in self.scenarios if scenario.p == p] for p in PAPER_REQUESTS}
        return {f"p={p}": witness_row(part, self._recorded_like(p)) for p, part in parts.items()}

    def lane_changes(self) -> dict[str, Row]:
        return {"Recorded": lane_changes(self.recorded), "Generated": lane_changes(self.scenarios)}

    def variety(self) -> dict[str, Row]:
        return {"Generated": variety(self.scenarios, len(PAPER_REQUESTS), len(self.draws))}

    def ttc(self) -> dict[str, Row]:
        if "ttc" not in self.library.models.references or not (histories := self._eligible(risk="ttc")):
            return {}
        guided = self.library.generate_many(histories, PAPER_REQUESTS, self.draws, risk="ttc")
        unguided = self._sampled(histories, "ttc", guided_steps=0)
        return {"No guidance": realization_row(unguided), "TTC guidance": realization_row(guided)}

    def kinds(self) -> dict[str, Row]:
        """Encounter requests, and tail requests with a target above zero."""
        crashes: dict[str, Row] = {}
        parts = {
            kind: self.library.generate_many(self._eligible(encounter=kind), PAPER_REQUESTS, self.draws, encounter=kind)
            for kind in ENCOUNTERS
        }
        for p in TAIL_REQUESTS:
            scenarios = self.library.generate_many(self.histories, p, self.draws)
            parts[f"p={p}"] = [scenario for scenario in scenarios if scenario.target]
            crashes[f"p={p}, scripted crashes"] = {"requests": sum(not scenario.target for scenario in scenarios)}
        return {label: realization_row(part) for label, part in parts.items() if part} | crashes

    @cached_property
    def _natural(self) -> list[Scenario]:
        return self.library.fulfil(RequestGrid(self.library.sample(None, self.split, self.seed)[:RECORDED_SAMPLE]))

    def _recorded_like(self, p: float) -> list[Scenario]:
        return [each for each in self._natural if abs(each.distribution.nearest_percentile(each.value, p) - p) <= LIKE]

    def _eligible(self, **kind: Any) -> list[History]:
        return self.library.sample(len(self.histories), self.split, self.seed, exactly=False, **kind)

    def _sampled(self, histories: list[History], risk: str = DEFAULT_RISK, **changes: Any) -> list[Scenario]:
        usual = self.library.models.generator
        requests = list(RequestGrid(histories, "p", PAPER_REQUESTS, self.draws, risk))
        generator = Generator(usual.stored, replace(usual.sampling, tries=1, **changes), usual.device)
        return generator(requests, self.library.references([request.history for request in requests], risk))

    @staticmethod
    def _parts(scenarios: list[Scenario]) -> dict[str, list[Scenario]]:
        parts = {"All": scenarios, **{f"p={p}": [s for s in scenarios if s.p == p] for p in PAPER_REQUESTS}}
        if jams := [scenario for scenario in scenarios if is_jam(scenario.history)]:
            parts |= {"Flowing": [s for s in scenarios if not is_jam(s.history)], "Jams": jams}
        return {label: part for label, part in parts.items() if part}
