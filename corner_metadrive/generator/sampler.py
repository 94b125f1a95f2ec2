"""From requests to scenarios: DDIM with classifier-free guidance, and risk guidance in its last steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

import numpy as np

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator.basis import BASIS, decode, encode
from corner_metadrive.generator.denoiser import CHANNELS, NULL, FittedDenoiser, condition
from corner_metadrive.generator.guidance import Guide, Guided
from corner_metadrive.generator.limits import Limits
from corner_metadrive.generator.plans import BRISK_COST
from corner_metadrive.generator.schedule import clean_estimate, ddim_step
from corner_metadrive.generator.settings import Sampling
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.reference.arithmetic import Array, Stored
from corner_metadrive.reference.features import features
from corner_metadrive.request import Request, pieces
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import DEFAULT_RISK, MAX_VEHICLES, PHYSICAL_TOLERANCE, Floats, Scenario

ROWS = 384  # vehicles denoised at once on the CPU, over all requests: more would not stay in its cache
DEVICE_REQUESTS = 256
NEARING_STEPS = 5  # halvings towards a target that could not be reached


class Generator:
    def __init__(self, stored: Stored, sampling: Sampling, device: str = "cpu") -> None:
        """`stored` are a denoiser's weights."""
        self.stored, self.sampling, self.device = stored, sampling, device
        self.denoiser, self.modes = FittedDenoiser(stored, self._on_device), stored["surprise"][0] @ BASIS

    @default_float_errors
    def __call__(self, requests: Sequence[Request], references: Sequence[Distribution]) -> list[Scenario]:
        """One scenario a request. One that a noise path leaves off its target gets another, up to `sampling.tries`."""
        done: dict[int, Scenario] = {}
        pending = list(range(len(requests)))
        for attempt in range(1, self.sampling.tries + 1):
            for group in by_vehicle_count([requests[index].history for index in pending]):
                indices = [pending[row] for row in group]
                on_the_cpu = math.ceil(ROWS / requests[indices[0]].history.vehicles)
                for chunk in pieces(indices, on_the_cpu if self.device == "cpu" else DEVICE_REQUESTS):
                    sampled = self._sample([(requests[index], references[index]) for index in chunk], attempt)
                    for index, scenario in zip(chunk, sampled, strict=True):
                        best = min(done.get(index, scenario), scenario, key=_shortfall)
                        done[index] = best if best.tries == attempt else replace(best, tries=attempt)
            pending = [index for index in pending if _shortfall(done[index]) > (False, False, PHYSICAL_TOLERANCE)]
        return [done[index] for index in range(len(requests))]

    def _sample(self, pairs: list[tuple[Request, Distribution]], attempt: int) -> list[Scenario]:
        sampling, goals = self.sampling, [request.goal(reference) for request, reference in pairs]
        tokens = self._tokens(pairs, goals)
        guides = [self._guide(*pair, target) for pair, (_, target) in zip(pairs, goals, strict=True)]
        noisy = self._on_device([_noise(request, attempt) for request, _ in pairs])
        times = self._on_device(np.linspace(1, 0, sampling.steps + 1)[:, None])
        for left, time, next_time in zip(range(sampling.steps, 0, -1), times, times[1:], strict=False):
            v = self.denoiser.forward(noisy, time, tokens[0])
            if len(tokens) > 1:
                null = self.denoiser.forward(noisy, time, tokens[1])
                v = null + sampling.scale * (v - null)  # Eq. 18
            clean = guided = clean_estimate(noisy, v, time)
            if 1 < left <= sampling.guided_steps:
                guided = self._steered(guides, clean, separate=left <= sampling.separated_steps)
            noisy = ddim_step(noisy, clean, guided, time, next_time)
        scenarios = []
        for (request, reference), goal, guide, tracks in zip(
            pairs, goals, guides, self._tracks(guides, clean), strict=True
        ):
            future = self._final(guide, *tracks)
            asked = {name: getattr(request, name) for name in ("draw", "risk", "encounter", "physical")}
            made = request.history, future.positions, reference, future.value
            scenarios.append(Scenario(*made, *goal, tries=attempt, sound=future.sound, **asked))
        return scenarios

    def _tokens(self, pairs: list[tuple[Request, Distribution]], goals: list[tuple[float, float]]) -> list[Array]:
        """The conditioned tokens, followed by the null branch's if the two are to be combined."""
        histories = [request.history for request, _ in pairs]
        rows = {history: row for row, history in enumerate(dict.fromkeys(histories))}
        null = self.denoiser.read(self._on_device(features(Kinematics(list(rows)))))[[rows[each] for each in histories]]
        if self.sampling.scale == 0:
            return [null]
        # The denoiser learnt from PET labels, so any other measure goes through the null branch (paper 5.8).
        asked = [
            condition(*goal, reference) if request.risk == DEFAULT_RISK else NULL
            for (request, reference), goal in zip(pairs, goals, strict=True)
        ]
        conditioned = self.denoiser.conditioned(null, self._on_device(asked))
        return [conditioned] if self.sampling.scale == 1 else [conditioned, null]

    def _guide(self, request: Request, reference: Distribution, target: float) -> Guide:
        limits = Limits.of(request.history, self.modes, self.sampling.ego_mobility)
        at_ceiling = target >= reference.top and reference.levels[-1] < 1
        limits = limits if target else replace(limits, first=1)  # a target of zero is a crash
        return Guide(limits, risk_named(request.risk), target, at_ceiling, request.encounter)

    def _steered(self, guides: list[Guide], clean: Array, separate: bool) -> Array:
        steered = []
        for guide, tracks in zip(guides, self._tracks(guides, clean), strict=True):
            found = (guide if separate else replace(guide, limits=replace(guide.limits, first=MAX_VEHICLES)))(*tracks)
            steered.append(encode(guide.limits.history, np.array([found.x, found.y]) if found else tracks))
        return self.denoiser.whitened(self._on_device(steered))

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

    def _tracks(self, guides: list[Guide], clean: Array) -> list[Floats]:
        coefficients = self.denoiser.coefficients(clean)
        coefficients = coefficients if self.device == "cpu" else coefficients.cpu().numpy()
        return [decode(guide.limits.history, each) for guide, each in zip(guides, coefficients, strict=True)]

    def _on_device(self, arrays: Floats | list[Floats]) -> Array:
        # Guidance makes discrete choices. In single precision, a batch's rounding would now and then flip one.
        array = np.asarray(arrays, np.float64)
        return array if self.device == "cpu" else import_module("torch").tensor(array, device=self.device)


def _noise(request: Request, attempt: int) -> Floats:
    """The same for every p, so that the futures of one draw change gradually with the request."""
    history = request.history
    return np.random.default_rng([history.key, request.draw, attempt]).standard_normal((history.vehicles, CHANNELS))


def _shortfall(scenario: Scenario) -> tuple[bool, bool, float]:
    return not scenario.sound, scenario.request_met is False, abs(scenario.value - (scenario.target or 0.0))
