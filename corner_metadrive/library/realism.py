"""How futures move, measured from their positions alone and without the generator's own checks (paper 5.7 and C)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.stats import wasserstein_distance

from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, STOPPED, Floats, Scenario, to_frames

GRID = to_frames(0.2)  # between the samples that are differenced
HARSH, IMPLAUSIBLE = 4.0, 8.0  # m/s²
ROUNDING = 1e-9  # m
COMPLETE_SHIFT, COMPLETE_FRAMES = 1.8, to_frames(0.56)  # m, and the time in the new lane, of a completed lane change


def derivative(positions: Floats, order: int) -> Floats:
    """Velocity, acceleration or jerk on the grid: (vehicles, times, 2)."""
    return np.diff(positions[:, ::GRID], order, axis=1) / (GRID * DT) ** order


def geometry(scenario: Scenario) -> dict[str, np.bool_]:
    """The faults of one future."""
    positions, sizes, edges = scenario.positions, scenario.sizes, scenario.history.road.lane_edges
    a, b = np.triu_indices(len(sizes), 1)
    overlap = (np.abs(positions[a] - positions[b]) - (sizes[a] + sizes[b])[:, None] / 2).max(axis=2).min(axis=1) < 0
    beyond = np.maximum(edges[0] - positions[..., 1], positions[..., 1] - edges[-1]) + sizes[:, 1:] / 2
    forward, sideways = np.moveaxis(np.diff(positions, axis=1) / DT, -1, 0)
    return {
        "background_overlap": overlap[a > 0].any(),
        "ego_overlap": overlap[a == 0].any(),
        "road": (beyond > ROUNDING).any(),
        "road_new": (beyond > np.maximum(beyond[:, :1], 0.0) + ROUNDING).any(),
        "reversing": (forward < -ROUNDING).any(),
        "sliding": ((forward < STOPPED) & (np.abs(sideways) > STOPPED / 2)).any(),
    }


def realism_row(scenarios: Sequence[Scenario], recorded: Sequence[Scenario]) -> dict[str, float]:
    """Table 4: distances to the recorded futures, pooled over vehicles and times, and shares of the samples."""

    def pooled(futures: Sequence[Scenario]) -> list[Floats]:
        velocity, acceleration = (
            np.vstack([derivative(s.positions, n).reshape(-1, 2) for s in futures]) for n in (1, 2)
        )
        return [np.hypot(*velocity.T), *acceleration.T]

    ours, theirs = pooled(scenarios), pooled(recorded)
    distances = (float(wasserstein_distance(*pair)) for pair in zip(ours, theirs, strict=True))
    return {
        **dict(zip(("w1_speed", "w1_ax", "w1_ay"), distances, strict=True)),
        "harsh_braking": float(np.mean(ours[1] < -HARSH)),
        "implausible": float(np.mean(np.hypot(ours[1], ours[2]) > IMPLAUSIBLE)),
    }


def _ego_and_witness(scenarios: Sequence[Scenario]) -> Iterator[tuple[str, Scenario, int]]:
    for scenario in scenarios:
        yield "ego", scenario, 0
        if witness := min_pet(scenario.positions, scenario.sizes).witness:
            yield "witness", scenario, witness


def peaks(scenarios: Sequence[Scenario]) -> dict[str, float]:
    """The 95th percentile, over scenarios, of the peak acceleration and jerk of the ego and of the witness."""
    found = defaultdict(list)
    for who, scenario, row in _ego_and_witness(scenarios):
        for what, order in (("acceleration", 2), ("jerk", 3)):
            found[f"{who}_{what}"].append(np.hypot(*derivative(scenario.positions[[row]], order)[0].T).max())
    return {name: float(np.quantile(values, 0.95)) for name, values in found.items()}


def lane_changes(scenarios: Sequence[Scenario]) -> dict[str, int]:
    """Table 8: in how many futures the ego or the witness crosses a marking, or completes a lane change."""
    counts = dict.fromkeys(("ego_centre", "ego_complete", "witness_centre", "witness_complete"), 0)
    for who, scenario, row in _ego_and_witness(scenarios):
        y, half = scenario.positions[row, :, 1], scenario.sizes[row, 1] / 2
        right, centre, left = scenario.history.road.lane_of(np.stack([y - half, y, y + half]))
        within = right[0] == left[0] and np.ptp([right[-COMPLETE_FRAMES:], left[-COMPLETE_FRAMES:]]) == 0
        moved = abs(centre[-1] - centre[0]) == 1 and abs(y[-1] - y[0]) >= COMPLETE_SHIFT
        counts[f"{who}_centre"] += int(np.ptp(centre) > 0)
        counts[f"{who}_complete"] += int(within and moved)
    return {"futures": len(scenarios), **counts}


def variety(scenarios: Sequence[Scenario], requests: int, draws: int) -> dict[str, float]:
    """How far apart futures end, in metres: the median over pairs of the RMS over vehicles.

    `scenarios` are ordered by history, ascending request and draw.
    """
    ends = [s.positions[:, -1] for s in scenarios]
    grids = [
        np.reshape(ends[i : i + requests * draws], (requests, draws, -1, 2))
        for i in range(0, len(ends), requests * draws)
    ]

    def apart(axis: int, pairs: list[tuple[int, int]]) -> float:
        gaps = [grid.take(i, axis) - grid.take(k, axis) for grid in grids for i, k in pairs]
        return float(np.median([np.sqrt((gap**2).sum(-1).mean(-1)) for gap in gaps])) if pairs else np.nan

    return {
        "next_request": apart(0, list(pairwise(range(requests)))),
        "first_to_last_request": apart(0, [(0, requests - 1)]),
        "other_draw": apart(1, list(combinations(range(draws), 2))),
    }
