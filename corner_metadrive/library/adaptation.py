"""A reference for little traffic: the bundled networks, adapted to it fold by fold, and recalibrated out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corner_metadrive.library.card import outcome_levels
from corner_metadrive.library.models import Models
from corner_metadrive.library.store import BUNDLED, WEIGHTS
from corner_metadrive.library.traffic import Traffic
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.calibration import halfway_warp
from corner_metadrive.reference.competing_network import CompetingEncounters
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.reference.training import Outcomes, trainable
from corner_metadrive.scene import Ints
from corner_metadrive.storage import read_manifest, verified

FEW_EGOS = 1000  # in the fitting clips; with more, networks are trained from scratch
STOP_FOLD, CALIBRATE_FOLD = 0, 1  # those roles are too short to be cut into folds, so each joins one whole


def is_little(fit: Clips) -> bool:
    """Counted in egos, since the clips of one ego say much the same."""
    return fit.table.n_unique(["recording", "ego"]) < FEW_EGOS


def bundled_networks() -> dict[str, list[CompetingEncounters]]:
    """By measure."""
    manifest = read_manifest(BUNDLED, "library", verify=False)
    references = Models.load(verified(BUNDLED, manifest, WEIGHTS), manifest["models"], "cpu").references
    networks = {
        name: trainable(each.networks.kind, each.risk, each.networks.stored) for name, each in references.items()
    }
    return {risk: [n for n in each if isinstance(n, CompetingEncounters)] for risk, each in networks.items()}


@dataclass(frozen=True)
class Folds:
    """The fitting, stopping and calibration clips together, in folds that share no vehicle."""

    outcomes: Outcomes
    fold_of: Ints  # (clips,): -1 for a clip across folds
    touched: np.ndarray  # (folds, clips): whether the clip holds any vehicle of the fold

    @classmethod
    def of(cls, fit: Clips, outcomes: Sequence[Outcomes], count: int) -> "Folds":
        """`outcomes` are those of the three roles."""
        traffic = Traffic.of(fit)
        folds, others = traffic.folds(count), np.repeat([STOP_FOLD, CALIBRATE_FOLD], [len(o) for o in outcomes[1:]])
        touched = [np.r_[traffic.touching(folds == fold), others == fold] for fold in range(count)]
        return cls(Outcomes.join(outcomes), np.r_[traffic.common(folds), others], np.array(touched))

    def without(self, fold: int) -> Outcomes:
        return self.outcomes.where(~self.touched[fold])

    def calibrated(self, networks: Sequence[ReferenceNetwork]) -> ReferenceModel:
        """The networks' reference, recalibrated on every fold. Network k has not seen fold k."""
        parts = [self.outcomes.where(self.fold_of == fold) for fold in range(len(networks))]
        found = [
            each for n, part in zip(networks, parts, strict=True) for each in ReferenceModel.of([n])(part.histories)
        ]
        return ReferenceModel.of(networks, halfway_warp(*outcome_levels(found, Outcomes.join(parts).values)))
