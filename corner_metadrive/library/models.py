"""A library's networks, and their file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from corner_metadrive.errors import InputError
from corner_metadrive.generator.denoiser import shape_of
from corner_metadrive.generator.sampler import Generator
from corner_metadrive.generator.settings import Sampling
from corner_metadrive.library.store import WEIGHTS
from corner_metadrive.reference.arithmetic import Stored, under
from corner_metadrive.reference.calibration import Warp
from corner_metadrive.reference.competing import Competing
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.risk.measures import RISKS


def check_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {device!r} cannot be used ({reason}). Use cpu, or cuda with a GPU.") from None


@dataclass(frozen=True)
class Models:
    references: dict[str, ReferenceModel]  # by risk
    generator: Generator

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the weights, and return what the manifest must hold to load them."""
        networks = {risk: reference.networks for risk, reference in self.references.items()}
        parts = {f"{risk}.{k}": stored for risk, each in networks.items() for k, stored in enumerate(each.stored)}
        parts["denoiser"] = self.generator.stored
        weights = {f"{prefix}.{name}": each for prefix, part in parts.items() for name, each in part.items()}
        # They were trained in single precision, so nothing is lost.
        (folder / WEIGHTS).write_bytes(save({name: each.astype(np.float32, "C") for name, each in weights.items()}))
        return {
            "references": {
                risk: {"networks": [each.kind] * len(each.stored), "warp": self.references[risk].warp.shifts.tolist()}
                for risk, each in networks.items()
            },
            "denoiser": shape_of(self.generator.stored),
            "sampling": asdict(self.generator.sampling),
        }

    @classmethod
    def load(cls, file: Path, about: dict[str, Any], device: str) -> "Models":
        check_device(device)
        weights = {name: each.astype(np.float64) for name, each in load_file(file).items()}
        # A library may have a reference of a measure that this program has not registered.
        references = {risk: _reference(risk, r, weights) for risk, r in about["references"].items() if risk in RISKS}
        # Format 1 has a setting that made high requests less natural.
        sampling = Sampling(**{name: value for name, value in about["sampling"].items() if name != "handicap"})
        return cls(references, Generator(under("denoiser", weights), sampling, device))


def _reference(risk: str, about: dict[str, Any], weights: Stored) -> ReferenceModel:
    stored = [under(f"{risk}.{k}", weights) for k in range(len(about["networks"]))]
    kind, warp = about["networks"][0], Warp(np.array(about["warp"]))
    if kind == Competing.kind:
        return ReferenceModel(Competing(RISKS[risk], stored), warp)
    from corner_metadrive.reference.training import trainable  # the paper's network runs only in torch

    return ReferenceModel.of(trainable(kind, RISKS[risk], stored), warp)
