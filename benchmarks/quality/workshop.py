"""Trains the baselines' networks on a library's own clips, and keeps their weights so that each is trained once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file, save
from torch import nn

from corner_metadrive.errors import InputError
from corner_metadrive.generator.denoiser import shape_of
from corner_metadrive.generator.denoiser_network import Denoiser
from corner_metadrive.generator.sampler import Generator
from corner_metadrive.library.fitting import read_roles
from corner_metadrive.library.library import Library
from corner_metadrive.library.recipes import PAPER, recipe_named
from corner_metadrive.library.store import WEIGHTS
from corner_metadrive.library.traffic import Traffic
from corner_metadrive.library.training import Training
from corner_metadrive.reference.layers import stored
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.optimize import Group
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.reference.training import calibrated, train_network, trainable
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.storage import atomic

from . import risk_aware
from .generators import DESIGNS, Baseline

Network = TypeVar("Network", bound=nn.Module)


@dataclass
class Workshop:
    recordings: Path
    library: Library
    folder: Path  # of the kept weights
    epochs: int | None = None  # at most, for each Transformer reference
    steps: int | None = None  # at most, rounded up to an epoch, for each generator

    @cached_property
    def training(self) -> Training:
        about = self.library.manifest
        recipe = recipe_named(about["recipe"])
        parts = read_roles(self.recordings, about["split"], about["seed"], progress=True)
        strays = self.library.histories.clips.table.join(parts["test"].table, ["recording", "frame", "ego"], how="anti")
        if len(strays) or len(parts["fit"]) != about["clips"]["fit"]:
            raise InputError(f"{self.library.path} was not fitted on {self.recordings}. Give its own recordings.")
        recipe = replace(recipe, labelling=recipe.labelling and self._in_epochs(recipe.labelling))
        training = Training(parts["fit"], parts["stop"], parts["calibrate"], recipe, about["seed"], progress=True)
        training.pet_reference = self.library.models.references["pet"]
        if not recipe.labelling:  # the library's reference is the mean of the networks that gave its labels
            networks = training.pet_reference.networks
            training.fold_networks = trainable(networks.kind, networks.risk, networks.stored)
        return training

    @cached_property
    def examples(self) -> tuple[list[Group], list[Group]]:
        return self.training.examples()

    def reference(self, kind: type[RangeQuery]) -> ReferenceModel:
        """Trained and calibrated by the paper's recipe."""
        (fit, stop, calibrate), schedule = self.training.outcomes, self._in_epochs(PAPER.reference)
        about, risk, name = self.library.manifest, RISKS["pet"], kind.__name__
        clips = about["clips"], {file: checksum for file, checksum in about["files"].items() if file != WEIGHTS}
        network = self._kept(
            name, (clips, schedule), kind(risk),
            lambda: train_network(kind, risk, fit, stop, schedule, seed=100 * about["seed"], description=name),
        )  # fmt: skip
        return calibrated([network], calibrate, Traffic.of(self.training.calibrate).clusters())

    def generator(self, name: str) -> Baseline:
        """With the backbone, the examples and the schedule of the library's own generator."""
        about, design = self.library.manifest, DESIGNS[name]
        shape, schedule = about["models"]["denoiser"], self._in_steps(recipe_named(about["recipe"]).generator)
        backbone = self._kept(
            name, (self.library.id, schedule), Denoiser(*shape),
            lambda: design.trained(*self.examples, schedule, shape, seed=about["seed"], description=name),
        )  # fmt: skip
        return Baseline(design, backbone)

    def after_risk_aware_stage(self) -> Library:
        """The library with its denoiser fine-tuned, in memory only."""
        models, schedule = self.library.models, self._in_steps(risk_aware.SCHEDULE)
        denoiser = self._kept(
            "risk-aware", (self.library.id, schedule), Denoiser(*shape_of(models.generator.stored)),
            lambda: risk_aware.fine_tuned(models, self.training, schedule),
        )  # fmt: skip
        library = Library(self.library.path)
        library.models = replace(models, generator=Generator(stored(denoiser), models.generator.sampling))
        return library

    def _in_epochs(self, schedule: Schedule) -> Schedule:
        return replace(schedule, epochs=min(schedule.epochs, self.epochs or schedule.epochs))

    def _in_steps(self, schedule: Schedule) -> Schedule:
        return replace(schedule, most_steps=min(schedule.most_steps, self.steps or schedule.most_steps))

    def _kept(self, name: str, key: object, blank: Network, train: Callable[[], Network]) -> Network:
        path = (
            self.folder / f"{name.replace(' ', '-')}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.safetensors"
        )
        if not path.exists():
            weights = {part: tensor.contiguous() for part, tensor in train().state_dict().items()}
            with atomic(path) as scratch:
                scratch.write_bytes(save(weights))
        blank.load_state_dict(load_file(path))
        return blank.eval()
