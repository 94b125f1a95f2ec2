"""A library's networks, and their file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn

from corner_metadrive.errors import InputError
from corner_metadrive.generator.denoiser import Denoiser
from corner_metadrive.generator.sampler import Generator
from corner_metadrive.generator.settings import Sampling
from corner_metadrive.library.store import WEIGHTS
from corner_metadrive.reference.calibration import Warp
from corner_metadrive.reference.model import NETWORKS, ReferenceModel
from corner_metadrive.risk.measures import RISKS


def check_device(device: str) -> None:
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
        modules = _by_prefix({risk: r.networks for risk, r in self.references.items()}, self.generator.denoiser)
        weights = {key: w for prefix, each in modules.items() for key, w in each.state_dict(prefix=prefix).items()}
        # They were trained in single precision, so nothing is lost.
        (folder / WEIGHTS).write_bytes(save({k: w.float().cpu().contiguous() for k, w in weights.items()}))
        kinds: dict[object, str] = {network: name for name, network in NETWORKS.items()}
        return {
            "references": {
                risk: {"networks": [kinds[type(n)] for n in reference.networks], "warp": reference.warp.shifts.tolist()}
                for risk, reference in self.references.items()
            },
            "denoiser": self.generator.denoiser.shape,
            "sampling": asdict(self.generator.sampling),
        }

    @classmethod
    def load(cls, weights: Path, about: dict[str, Any], device: str) -> "Models":
        check_device(device)
        # A library may have a reference of a measure that this program has not registered.
        stored = {risk: reference for risk, reference in about["references"].items() if risk in RISKS}
        with torch.random.fork_rng([]):  # building a network draws numbers, which a user's training must not notice
            networks = {risk: [NETWORKS[n](RISKS[risk]) for n in stored[risk]["networks"]] for risk in stored}
            denoiser = Denoiser(*about["denoiser"])
        tensors = load_file(weights)
        for prefix, module in _by_prefix(networks, denoiser).items():
            module.load_state_dict({key: tensors[prefix + key] for key in module.state_dict()})
        references = {risk: ReferenceModel(networks[risk], Warp(np.array(stored[risk]["warp"]))) for risk in stored}
        # Format 1 has a setting that made high requests less natural.
        sampling = Sampling(**{name: value for name, value in about["sampling"].items() if name != "handicap"})
        return cls(references, Generator(denoiser, sampling, device))


def _by_prefix(networks: dict[str, list[Any]], denoiser: Denoiser) -> dict[str, nn.Module]:
    numbered = {f"{risk}.{k}.": network for risk, each in networks.items() for k, network in enumerate(each)}
    return {"denoiser.": denoiser, **numbered}
