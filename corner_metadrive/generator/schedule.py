"""The cosine noise schedule with v-prediction, and the DDIM step. Time runs from 1, pure noise, down to 0."""

from corner_metadrive.reference.arithmetic import Array, library_of


def _signal_and_noise(time: Array) -> tuple[Array, Array]:
    xp = library_of(time)
    angle = time.reshape(-1, 1, 1) * xp.pi / 2
    return xp.cos(angle), xp.sin(angle)


def noised(clean: Array, noise: Array, time: Array) -> tuple[Array, Array]:
    """The noisy sample, and the v that the denoiser should predict from it."""
    alpha, sigma = _signal_and_noise(time)
    return alpha * clean + sigma * noise, alpha * noise - sigma * clean


def clean_estimate(noisy: Array, v: Array, time: Array) -> Array:
    alpha, sigma = _signal_and_noise(time)
    return alpha * noisy - sigma * v


def ddim_step(noisy: Array, clean: Array, guided: Array, time: Array, next_time: Array) -> Array:
    """The sample at `next_time`: the guided estimate, under the noise that the unguided one implies."""
    alpha, sigma = _signal_and_noise(time)
    return noised(guided, (noisy - alpha * clean) / sigma, next_time)[0]
