"""Whether generated futures can be told from recorded ones, by what the vehicle that matters does."""

import math
from collections.abc import Sequence

import numpy as np

from corner_metadrive.library.realism import GRID, derivative
from corner_metadrive.risk.demand import THREATS, threat_in, threat_kind
from corner_metadrive.risk.encounter import encounter_type
from corner_metadrive.risk.pet import min_pet
from corner_metadrive.scene import DT, HORIZON, Floats, History, Scenario
from corner_metadrive.stats import mean_of

WITNESSES = ("leader", "follower", "cut_in", "cut_in_behind", "ego_lane_change", "other")
BRAKING, MOVING_OVER = 1.0, 0.5  # m/s² and m/s: a manoeuvre has begun at either
FOLDS = 5
LEAST_EGOS = 10  # on each side; with fewer, an AUC is noise


def situation(history: History, positions: Floats, vehicle: int, kind: int) -> list[float]:
    """The kind, the ego's and the vehicle's speed, the gap, and the vehicle's onset, braking and sideways speed."""
    braking = -derivative(positions[[vehicle]], 2)[0, :, 0]
    sideways = np.abs(derivative(positions[[vehicle]], 1)[0, :, 1])
    begun = (braking > BRAKING) | (sideways[:-1] > MOVING_OVER)
    onset = begun.argmax() * GRID * DT if begun.any() else HORIZON
    speeds, gap = history.velocities[[0, vehicle], -1, 0], positions[vehicle, 0, 0] - history.positions[0, -1, 0]
    return [kind, *speeds, speeds[0] - speeds[1], gap, onset, braking.max(), sideways.max()]


def threat_situation(history: History, positions: Floats) -> list[float]:
    """Of a future that has a demand."""
    threat = threat_in(history, positions)
    return situation(history, positions, threat.vehicle, THREATS.index(threat_kind(history, positions, threat)))


def told_apart(generated: Sequence[list[float]], recorded: Sequence[list[float]], egos: Sequence[str]) -> float:
    """The AUC of a random forest on situations, judged on egos that it has not seen. 0.5 is chance.

    `egos` names the ego of each, the generated ones first.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    if min(len(set(egos[: len(generated)])), len(set(egos[len(generated) :]))) < LEAST_EGOS:
        return math.nan
    labels = np.arange(len(egos)) < len(generated)
    forest = RandomForestClassifier(min_samples_leaf=3, random_state=0)
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    scores = cross_val_predict(forest, [*generated, *recorded], labels, groups=egos, cv=folds, method="predict_proba")
    return float(roc_auc_score(labels, scores[:, 1]))


def witness_row(generated: Sequence[Scenario], recorded: Sequence[Scenario]) -> dict[str, float]:
    """The AUC, and the mix of witnesses on both sides, over the futures that have one."""
    row: dict[str, float] = {}
    situations, egos = dict[str, list[list[float]]](), []
    for side, suffix, scenarios in (("generated", "", generated), ("recorded", "_recorded", recorded)):
        situations[side], ahead, kinds = [], [], []
        for scenario in scenarios:
            history, positions, pet = scenario.history, scenario.positions, min_pet(scenario.positions, scenario.sizes)
            if pet.witness:
                kinds.append(encounter_type(positions, history.sizes, history.road, pet))
                ahead.append((pet.witness_time or 0.0) < (pet.ego_time or 0.0))
                situations[side].append(situation(history, positions, pet.witness, WITNESSES.index(kinds[-1])))
                egos.append(f"{history.recording}/{history.ego}")
        row |= {side: len(kinds), f"ahead{suffix}": mean_of(np.array(ahead, float))}
        row |= {f"{kind}{suffix}": mean_of(np.array([each == kind for each in kinds], float)) for kind in WITNESSES}
    return row | {"auc": told_apart(situations["generated"], situations["recorded"], egos)}
