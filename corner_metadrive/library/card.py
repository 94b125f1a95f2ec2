"""The quality card: how a library's reference did on its held-out clips, and the warnings that follow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.exposure import Exposure, one_in
from corner_metadrive.notices import Notice
from corner_metadrive.risk.scores import PIT_LEVELS, TAIL_LEVELS, crps, expected_pit
from corner_metadrive.scene import TAIL, Floats, History
from corner_metadrive.stats import cluster_means, share_interval

NEGLIGIBLE = 0.03  # in percentile: with enough clips any reference leaves its band, by amounts that do not matter
TAIL_EGOS = 20  # held-out egos that must lie beyond a request for the data to support it
TAIL_CHECKS = (0.9, 0.99, 0.999)
RARITIES = (10, 100, 1000, 10_000, 100_000)  # whose levels a description gives

Manifest = dict[str, Any]


def calibration(pit: Floats, clusters: np.ndarray) -> dict[str, float]:
    """PIT tail and max (paper appendix B), each with the 95 % band of a perfect reference on as many clusters."""
    mean = pit.mean(axis=0)
    off, chance = np.abs(mean - PIT_LEVELS), np.abs(cluster_means(pit, clusters) - mean)
    found = {}
    for name, levels in (("pit_tail", slice(TAIL_LEVELS)), ("pit_max", slice(None))):
        found[name] = float(off[levels].max())
        found[f"{name}_band"] = float(np.quantile(chance[:, levels].max(axis=1), 0.95))
    return found


def outcome_levels(references: Sequence[Distribution], values: Floats) -> tuple[Floats, Floats]:
    """F(y-) and F(y) of each outcome."""
    low, high = np.array([reference.percentile(value) for reference, value in zip(references, values, strict=True)]).T
    return 1 - high, 1 - low


def make_card(histories: Sequence[History], references: Sequence[Distribution], values: Floats) -> dict[str, Any]:
    clusters = np.array([history.cluster for history in histories])
    below, at = outcome_levels(references, values)
    by_ego: dict[tuple[str, int], float] = {}
    for history, level in zip(histories, at, strict=True):
        by_ego[history.recording, history.ego] = min(by_ego.get((history.recording, history.ego), 1.0), level)
    beyond = expected_pit(below, at, 1 - np.array(TAIL_CHECKS)).T
    return {
        "clips": len(histories),
        "egos": len(by_ego),
        "clusters": len(set(clusters)),
        "crps": float(np.mean([crps(*pair) for pair in zip(references, values, strict=True)])),
        **calibration(expected_pit(below, at), clusters),
        "beyond": {
            p: [float(share.mean()), *share_interval(share, clusters, len(histories))]
            for p, share in zip(TAIL_CHECKS, beyond, strict=True)
        },
        "tail": [1 - float(level) for level in sorted(by_ego.values())[:TAIL_EGOS]],
    }


def uncalibrated(lender: str) -> Notice:
    return Notice.of("Percentiles are NOT calibrated for this traffic", f"the models were fitted on {lender}.")


def warnings(manifest: Manifest) -> list[Notice]:
    if lender := manifest["borrowed"]:
        return [uncalibrated(lender["name"]), Notice(f"The models: {lender['notice']}")]
    off = "on held-out clips its percentiles are off by up to {pit_max:.3f}, where chance explains {pit_max_band:.3f}."
    return [
        Notice.of(f"The {risk.upper()} reference is miscalibrated", f"{off.format(**card)} Fit it on more recordings.")
        for risk, card in manifest["card"].items()
        if card["pit_max"] > max(card["pit_max_band"], NEGLIGIBLE)
    ]


def tail_warning(manifest: Manifest, p: float, risk: str) -> Notice | None:
    if p <= TAIL or risk not in manifest["card"]:
        return None
    egos = sum(percentile >= p for percentile in manifest["card"][risk]["tail"])
    reason = (
        f"{egos} held-out egos lie beyond it, and {TAIL_EGOS} are needed. Its targets are the model's extrapolation."
    )
    return Notice.of(f"p = {p:g} is beyond what the data can support", reason) if egos < TAIL_EGOS else None


def _exposure_lines(manifest: Manifest) -> list[str]:
    if "exposure" not in manifest:
        return ["Requests by rarity or demand need a refit."]
    exposure, counts = Exposure.of(manifest["exposure"]), manifest["moments"]
    levels = [f"  {one_in(r)} asks for {exposure.level(r):.2f} m/s² or more" for r in RARITIES if r <= exposure.rarest]
    beyond = f"  above {exposure.demands[-1]:.2f} m/s², it can say only: {one_in(exposure.rarest, True)}"
    lines = [*levels, beyond] if exposure.is_telling else ["  too few of them ask for any braking to tell rarities"]
    return ["Demand, over all {all:,} moments, of which {kept:,} are kept:".format(**counts), *lines]


def description(manifest: Manifest) -> list[str]:
    lines = [
        f"Library, format {manifest['format']}, recipe {manifest['recipe']}, split {manifest['split']}, "
        f"seed {manifest['seed']}.",
        "Clips: " + ", ".join(f"{count:,} {role}" for role, count in manifest["clips"].items()) + ".",
        *(f"  dropped: {count:,} {reason}" for reason, count in manifest["dropped"].items()),
    ]
    lines += _exposure_lines(manifest)
    for risk, card in manifest["card"].items():
        lines += [
            f"{risk.upper()} reference, on {card['clips']:,} test clips of {card['egos']:,} egos:",
            f"  CRPS {card['crps']:.4f} s. PIT tail {card['pit_tail']:.3f} and max {card['pit_max']:.3f}; "
            f"a perfect reference stays within {card['pit_tail_band']:.3f} and {card['pit_max_band']:.3f}.",
            *(
                f"  beyond p = {p}: {100 * seen:.2f} % of clips ({100 * low:.2f} to {100 * high:.2f})"
                for p, (seen, low, high) in card["beyond"].items()
            ),
        ]
    return lines
