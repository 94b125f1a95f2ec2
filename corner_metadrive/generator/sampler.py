"""From requests to scenarios: DDIM with classifier-free guidance, and risk guidance in its last steps."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator.basis import BASIS, decode, encode
from corner_metadrive.generator.denoiser import CHANNELS, NULL, Denoiser, condition
from corner_metadrive.generator.guidance import Guide, Guided
from corner_metadrive.generator.limits import Limits
from corner_metadrive.generator.plans import BRISK_COST
from corner_metadrive.generator.schedule import clean_estimate, ddim_step
from corner_metadrive.generator.settings import Sampling
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.reference.features import features
from corner_metadrive.request import Request, pieces
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import DEFAULT_RISK, MAX_VEHICLES, PHYSICAL_TOLERANCE, Floats, Scenario

CHUNK = 256  # requests denoised at once
NEARING_STEPS = 5  # halvings towards a target that could not be reached


class Generator:
    def __init__(self, denoiser: Denoiser, sampling: Sampling, device: str = "cpu") -> None:
        # Guidance makes discrete choices. In single precision, a batch's rounding would now and then flip one.
        self.denoiser = copy.deepcopy(denoiser).double().to(device).eval()
        self.sampling, self.device = sampling, device
        self.modes = denoiser.surprise[0].double().numpy() @ BASIS

    @default_float_errors
    def __call__(self, requests: Sequence[Request], references: Sequence[Distribution]) -> list[Scenario]:
        """One scenario a request. One that a noise path leaves off its target gets another, up to `sampling.tries`."""
        done: dict[int, Scenario] = {}
        pending = list(range(len(requests)))
        for attempt in range(1, self.sampling.tries + 1):
            for group in by_vehicle_count([requests[index].history for index in pending]):
                for chunk in pieces([pending[row] for row in group], CHUNK):
                    sampled = self._sample([(requests[index], references[index]) for index in chunk], attempt)
                    for index, scenario in zip(chunk, sampled, strict=True):
                        best = min(done.get(index, scenario), scenario, key=_shortfall)
                        done[index] = best if best.tries == attempt else replace(best, tries=attempt)
            pending = [index for index in pending if _shortfall(done[index]) > (False, False, PHYSICAL_TOLERANCE)]
        return [done[index] for index in range(len(requests))]

    @torch.inference_mode()
    def _sample(self, pairs: list[tuple[Request, Distribution]], attempt: int) -> list[Scenario]:
        sampling, tokens = self.sampling, self._tokens(pairs)
        guides = [self._guide(*pair) for pair in pairs]
        noisy = self._tensor([_noise(request, attempt) for request, _ in pairs])
        times = torch.linspace(1, 0, sampling.steps + 1, dtype=torch.float64, device=self.device)
        for left, time, next_time in zip(range(sampling.steps, 0, -1), times, times[1:], strict=False):
            v = self.denoiser(noisy.repeat(len(tokens) // len(noisy), 1, 1), time, tokens)
            if len(v) > len(noisy):
                v = torch.lerp(v[len(noisy) :], v[: len(noisy)], sampling.scale)  # Eq. 18
            clean = guided = clean_estimate(noisy, v, time)
            if 1 < left <= sampling.guided_steps:
                guided = self._steered(guides, clean, separate=left <= sampling.separated_steps)
            noisy = ddim_step(noisy, clean, guided, time, next_time)
        scenarios = []
        for (request, reference), guide, tracks in zip(pairs, guides, self._tracks(guides, clean), strict=True):
            future, (p, target) = self._final(guide, *tracks), request.goal(reference)
            asked = {name: getattr(request, name) for name in ("draw", "risk", "encounter", "physical")}
            made = request.history, future.positions, reference, future.value
            scenarios.append(Scenario(*made, p, target, tries=attempt, sound=future.sound, **asked))
        return scenarios

    def _tokens(self, pairs: list[tuple[Request, Distribution]]) -> Tensor:
        """The conditioned tokens, followed by the null branch's if the two are to be combined."""
        histories = [request.history for request, _ in pairs]
        rows = {history: row for row, history in enumerate(dict.fromkeys(histories))}
        null = self.denoiser.read(self._tensor(features(Kinematics(list(rows)))))[[rows[each] for each in histories]]
        if self.sampling.scale == 0:
            return null
        # The denoiser learnt from PET labels, so any other measure goes through the null branch (paper 5.8).
        asked = [
            condition(*request.goal(reference), reference) if request.risk == DEFAULT_RISK else NULL
            for request, reference in pairs
        ]
        conditioned = self.denoiser.conditioned(null, self._tensor(asked))
        return conditioned if self.sampling.scale == 1 else torch.cat([conditioned, null])

    def _guide(self, request: Request, reference: Distribution) -> Guide:
        _, target = request.goal(reference)
        limits = Limits.of(request.history, self.modes, self.sampling.ego_mobility)
        at_ceiling = target >= reference.top and reference.levels[-1] < 1
        limits = limits if target else replace(limits, first=1)  # a target of zero is a crash
        return Guide(limits, risk_named(request.risk), target, at_ceiling, request.encounter)

    def _steered(self, guides: list[Guide], clean: Tensor, separate: bool) -> Tensor:
        steered = []
        for guide, tracks in zip(guides, self._tracks(guides, clean), strict=True):
            found = (guide if separate else replace(guide, limits=replace(guide.limits, first=MAX_VEHICLES)))(*tracks)
            steered.append(encode(guide.limits.history, np.stack([found.x, found.y]) if found else tracks))
        return self.denoiser.whitened(self._tensor(steered))

    def _final(self, guide: Guide, x: Floats, y: Floats) -> Guided:
        """The future at its target or, failing that, as near it as a few halvings get."""
        if self.sampling.guided_steps > 1:  # an earlier step has weighed the lateral plans
            guide = replace(guide, good_enough=BRISK_COST)
        if self.sampling.guided_steps and (found := guide(x, y)):
            return found
        best, beyond = guide.only_repaired(x, y), guide.target
        for _ in range(NEARING_STEPS if self.sampling.guided_steps else 0):
            halfway = (best.value + beyond) / 2
            found = replace(guide, target=halfway, at_ceiling=False)(x, y)
            best, beyond = (found, beyond) if found else (best, halfway)
        return best

    def _tracks(self, guides: list[Guide], clean: Tensor) -> list[Floats]:
        coefficients = self.denoiser.coefficients(clean).cpu().numpy()
        return [decode(guide.limits.history, each) for guide, each in zip(guides, coefficients, strict=True)]

    def _tensor(self, arrays: Floats | list[Floats]) -> Tensor:
        return torch.from_numpy(np.asarray(arrays, np.float64)).to(self.device)


def _noise(request: Request, attempt: int) -> Floats:
    """The same for every p, so that the futures of one draw change gradually with the request."""
    history = request.history
    return np.random.default_rng([history.key, request.draw, attempt]).standard_normal((history.vehicles, CHANNELS))


def _shortfall(scenario: Scenario) -> tuple[bool, bool, float]:
    return not scenario.sound, scenario.request_met is False, abs(scenario.value - (scenario.target or 0.0))
