"""From clips in their roles to trained models: references, out-of-fold labels, then the generator."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corner_metadrive.generator.denoiser import CONDITION
from corner_metadrive.generator.sampler import Generator
from corner_metadrive.generator.training import examples, label, train_denoiser
from corner_metadrive.library.adaptation import STOP_FOLD, Folds, bundled_networks, is_little
from corner_metadrive.library.models import Models
from corner_metadrive.library.population import population
from corner_metadrive.library.recipes import Recipe
from corner_metadrive.library.roles import LEAST_CLIPS
from corner_metadrive.library.traffic import Traffic
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.adapting import adapted
from corner_metadrive.reference.competing_network import CompetingEncounters
from corner_metadrive.reference.layers import stored
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.reference.optimize import Group
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.reference.training import NETWORKS, Outcomes, calibrated, train_network
from corner_metadrive.risk.measures import RISKS, Risk, risk_named
from corner_metadrive.scene import DEFAULT_RISK, Floats

FURTHER_NETWORKS = 2  # averaged in the reference of each further measure


@dataclass
class Training:
    fit: Clips
    stop: Clips
    calibrate: Clips
    recipe: Recipe
    seed: int = 0
    device: str = "cpu"
    progress: bool = False

    def models(self, risks: Iterable[str] = RISKS) -> Models:
        further = [risk_named(name) for name in risks if name != DEFAULT_RISK]
        references = {DEFAULT_RISK: self.pet_reference}
        references |= {risk.name: model for risk in further if (model := self.further_reference(risk))}
        denoiser = train_denoiser(
            *self.examples(), self.recipe.generator, self.recipe.denoiser,
            seed=self.seed, device=self.device, description=self._title("Generator"),
        )  # fmt: skip
        return Models(references, Generator(stored(denoiser), self.recipe.sampling))

    @cached_property
    def outcomes(self) -> list[Outcomes]:
        """The PET outcomes of the fitting, stopping and calibration clips."""
        return [Outcomes.measured(clips, RISKS[DEFAULT_RISK]) for clips in (self.fit, self.stop, self.calibrate)]

    @cached_property
    def starts(self) -> dict[str, list[CompetingEncounters]]:
        """The networks to adapt, by measure. The reference of any other measure is trained from scratch."""
        return bundled_networks() if self.recipe.adapting and is_little(self.fit) else {}

    @cached_property
    def pet_reference(self) -> ReferenceModel:
        if DEFAULT_RISK in self.starts:
            return Folds.of(self.fit, self.outcomes, self.recipe.folds).calibrated(self.fold_networks)
        fit, stop, calibrate = self.outcomes
        if self.recipe.labelling:
            networks = [self._network(DEFAULT_RISK, fit, stop, self.recipe.reference, 0, "PET reference")]
        else:
            networks = self.fold_networks
        return calibrated(networks, calibrate, Traffic.of(self.calibrate).clusters())

    @cached_property
    def fold_networks(self) -> list[ReferenceNetwork]:
        """Network k has seen no vehicle of fold k."""
        if DEFAULT_RISK in self.starts:
            return self._adapted(DEFAULT_RISK, Folds.of(self.fit, self.outcomes, self.recipe.folds))
        (fit, stop, _), traffic, folds = self.outcomes, Traffic.of(self.fit), self.recipe.folds
        schedule = self.recipe.labelling or self.recipe.reference
        return [
            self._network(
                DEFAULT_RISK, fit.where(~traffic.touching(traffic.folds(folds) == fold)), stop, schedule, fold + 1,
                f"PET reference, fold {fold + 1} of {folds}",
            )
            for fold in range(folds)
        ]  # fmt: skip

    def further_reference(self, risk: Risk) -> ReferenceModel | None:
        """Of a measure other than PET, on which the generator is not conditioned. None if too few clips have it."""
        parts = [clips.take(population(clips, risk)) for clips in (self.fit, self.stop, self.calibrate)]
        if any(len(part) < least / 2 for part, least in zip(parts, LEAST_CLIPS, strict=False)):
            return None
        fit, stop, calibrate = (Outcomes.measured(part, risk) for part in parts)
        if risk.name in self.starts:
            folds = Folds.of(parts[0], [fit, stop, calibrate], self.recipe.folds)
            return folds.calibrated(self._adapted(risk.name, folds))
        count, title = 1 if self.recipe.labelling else FURTHER_NETWORKS, f"{risk.name.upper()} reference"
        networks = [
            self._network(risk.name, fit, stop, self.recipe.further, k, f"{title}, {k + 1} of {count}")
            for k in range(count)
        ]
        return calibrated(networks, calibrate, Traffic.of(parts[2]).clusters())

    def examples(self) -> tuple[list[Group], list[Group]]:
        """What the generator is fitted and stopped on."""
        unseen = self._labeller(STOP_FOLD) if DEFAULT_RISK in self.starts else self.pet_reference
        stopping = unseen(self.outcomes[1].histories)
        labels = np.array([label(value, each) for value, each in zip(self.outcomes[1].values, stopping, strict=True)])
        return examples(self.fit, self.labels()), examples(self.stop, labels)

    def labels(self) -> Floats:
        """Each fitting clip's condition, from the network that has not seen it. A clip across folds has none."""
        fit, traffic = self.outcomes[0], Traffic.of(self.fit)
        fold_of = traffic.common(traffic.folds(self.recipe.folds))
        conditions = np.zeros((len(fit), CONDITION))
        for fold in range(len(self.fold_networks)):
            rows = np.flatnonzero(fold_of == fold)
            references = self._labeller(fold)([fit.histories[row] for row in rows])
            for row, reference in zip(rows, references, strict=True):
                conditions[row] = label(fit.values[row], reference)
        return conditions

    def _labeller(self, fold: int) -> ReferenceModel:
        """A reference that owes nothing to this fold. Adapted networks leave no other clips to recalibrate it on."""
        networks = [self.fold_networks[fold]]
        if DEFAULT_RISK in self.starts:
            return ReferenceModel.of(networks)
        return calibrated(networks, self.outcomes[2], Traffic.of(self.calibrate).clusters())

    def _adapted(self, risk: str, folds: Folds) -> list[ReferenceNetwork]:
        starts, count, schedule = self.starts[risk], self.recipe.folds, self.recipe.adapting
        assert schedule  # or there would be no starts
        return [
            adapted(
                starts[fold % len(starts)], folds.without(fold), schedule, seed=100 * self.seed + fold + 1,
                device=self.device, description=self._title(f"{risk.upper()} reference, fold {fold + 1} of {count}"),
            )
            for fold in range(count)
        ]  # fmt: skip

    def _network(
        self, risk: str, fit: Outcomes, stop: Outcomes, schedule: Schedule, number: int, title: str
    ) -> ReferenceNetwork:
        return train_network(
            NETWORKS[self.recipe.network], RISKS[risk], fit, stop, schedule,
            seed=100 * self.seed + number, device=self.device, description=self._title(title),
        )  # fmt: skip

    def _title(self, text: str) -> str | None:
        return text if self.progress else None
