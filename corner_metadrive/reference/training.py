"""Fitting a reference on recorded clips."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from corner_metadrive.reference.arithmetic import Stored
from corner_metadrive.reference.calibration import fit_warp
from corner_metadrive.reference.competing_network import CompetingEncounters
from corner_metadrive.reference.layers import loaded
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.reference.optimize import Group, optimize
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import Clip, Floats, History, Ints

NETWORKS: dict[str, Callable[[Risk], ReferenceNetwork]] = {
    each.kind: each for each in (CompetingEncounters, RangeQuery)
}
CHUNK = 512  # histories whose features are worked out at once


class Outcomes:
    """Clips reduced to what a reference learns from: each history, and the value that each vehicle gave."""

    def __init__(self, histories: list[History], by_vehicle: list[Floats]) -> None:
        self.histories, self.by_vehicle = histories, by_vehicle
        self.values = np.array([values.min() for values in by_vehicle])

    @classmethod
    def measured(cls, clips: Sequence[Clip], risk: Risk) -> "Outcomes":
        pairs = [(clip.history, risk.by_vehicle(clip.history, clip.positions)) for clip in clips]
        return cls([history for history, _ in pairs], [values for _, values in pairs])

    @classmethod
    def join(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls([h for part in parts for h in part.histories], [v for part in parts for v in part.by_vehicle])

    def __len__(self) -> int:
        return len(self.histories)

    def where(self, kept: np.ndarray) -> "Outcomes":
        rows = np.flatnonzero(kept)
        return Outcomes([self.histories[row] for row in rows], [self.by_vehicle[row] for row in rows])


def grouped(histories: Sequence[History], columns: Callable[[Kinematics, Ints], Sequence[Floats]]) -> list[Group]:
    """Training tensors by vehicle count. `columns` gives them for some histories and their indices."""
    groups = []
    for group in by_vehicle_count(histories):
        parts = [
            [torch.tensor(column, dtype=torch.float32) for column in columns(Kinematics([histories[i] for i in r]), r)]
            for r in np.array_split(group, math.ceil(len(group) / CHUNK))
        ]
        groups.append(tuple(torch.cat(column) for column in zip(*parts, strict=True)))
    return groups


def tensors(network: ReferenceNetwork, outcomes: Outcomes) -> list[Group]:
    """The arguments of the network's loss."""

    def columns(kinematics: Kinematics, rows: Ints) -> list[Floats]:
        by_vehicle = np.array([outcomes.by_vehicle[row] for row in rows])
        return [network.inputs(kinematics), by_vehicle, network.risk.limits(kinematics)[0][:, None]]

    return grouped(outcomes.histories, columns)


def train_network(
    build: Callable[[Risk], ReferenceNetwork], risk: Risk, fit: Outcomes, stop: Outcomes, schedule: Schedule,
    *, seed: int, device: str = "cpu", description: str | None = None,
) -> ReferenceNetwork:  # fmt: skip
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = build(risk)
    groups, stopping = tensors(network, fit), tensors(network, stop)
    network.standardize.adapt(torch.cat([group[0].flatten(0, 1) for group in groups]))
    optimize(network, network.loss, groups, stopping, schedule, seed=seed, device=device, description=description)
    return network


def trainable(kind: str, risk: Risk, stored: Sequence[Stored]) -> list[ReferenceNetwork]:
    """Stored networks, back in torch."""
    with torch.random.fork_rng([]):  # building a network draws numbers, which a user's training must not notice
        return [loaded(NETWORKS[kind](risk), weights) for weights in stored]


def calibrated(networks: Sequence[ReferenceNetwork], held_out: Outcomes, clusters: Ints) -> ReferenceModel:
    """The networks' reference, recalibrated on clips that they have not seen."""
    vehicles = np.array([history.vehicles for history in held_out.histories])
    return ReferenceModel.of(
        networks, fit_warp(ReferenceModel.of(networks)(held_out.histories), held_out.values, vehicles, clusters)
    )
