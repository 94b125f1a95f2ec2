"""How noisy a track is, in its positions and in its clock."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corner_metadrive.recordings.checks import MAX_ACCELERATION
from corner_metadrive.scene import Floats

STRIDE = 0.1  # s between the samples that are compared: a tracker's errors last longer than a fast logger's step
# A filtered tracker's errors show only between samples farther apart, and do as much harm as larger, brief ones.
SLOW_STRIDE, SLOW_EVIDENCE = 0.4, 1.0  # s between those samples, and s of them
SLOW_NOISE, LASTING = 0.008, 2.5  # m that driving does not reach; and how many times larger
POINTS = 5  # samples, of which a cubic through four predicts the fifth
LEAST_NOISE = 0.001  # m
LEAST_EFFECT = 0.2  # m/s² of false acceleration: noise that gives less is left alone
MEDIAN, UPPER_QUARTILE = 0.675, 1.15  # of the size of a standard normal number
EVEN = 1e-3  # usual intervals: stamps this near to whole ones are a steady clock's
POSSIBLE = (MAX_ACCELERATION, 7.0)  # m/s², along the road and across it
ROUNDINGS = (0.1, 0.05, 0.01)  # m


class Noise(NamedTuple):
    """Standard deviations. They are zero where a track is left as it is."""

    position: float  # m
    clock: float  # s


def steadied(times: Floats, positions: Floats) -> tuple[Floats, Noise]:
    """The times at which the samples were taken, and the noise.

    Uneven stamps are either true, or a steady clock's that were stamped late. The positions tell which.
    """
    noise, steps = position_noise(times, positions), np.diff(times)
    usual = float(np.median(steps))
    if noise and np.abs(steps / usual - np.rint(steps / usual)).max() > EVEN:
        steady = _nearest_clock(times, usual)
        if (np.diff(steady) > 0).all() and (less := position_noise(steady, positions)) < 0.8 * noise:
            return steady, Noise(less, float((times - steady).std()))
    return times, Noise(noise, 0.0)


def _nearest_clock(times: Floats, usual: float) -> Floats:
    """The ticks nearest these stamps, of the clock whose rate is the peak of their spectrum. It minds no lost frame."""
    elapsed, fine = times - times[0], usual / 8
    pulses = np.bincount(np.rint(elapsed / fine).astype(np.int64))
    size = 2 ** int(np.log2(len(pulses)) + 4)
    rates, spectrum = np.fft.rfftfreq(size, fine), np.fft.rfft(pulses, size)
    peak = (np.abs(spectrum) * (np.abs(rates * usual - 1) < 0.3)).argmax()
    ticks = np.rint(elapsed * rates[peak] + np.angle(spectrum[peak]) / (2 * np.pi))
    return np.asarray(times[0] + np.polyval(np.polyfit(ticks, elapsed, 1), ticks))


def position_noise(times: Floats, positions: Floats) -> float:
    """From what a cubic cannot explain. A hard brake leaves that in a few samples, and noise in most."""
    steps = np.diff(times)
    usual = float(np.median(steps))
    left_over = _left_over(times, positions, max(round(STRIDE / usual), 1))
    if not len(left_over):
        return 0.0
    noise = float(np.quantile(left_over, 0.75, axis=0).max() / UPPER_QUARTILE)
    if len(slow := _left_over(times, positions, max(round(SLOW_STRIDE / usual), 1))) * usual > SLOW_EVIDENCE:
        both = np.median(slow, axis=0) / MEDIAN  # a driver is rough on one axis at a time, and a tracker on both
        if both.min() > SLOW_NOISE and both.max() > LASTING * noise:
            noise = float(LASTING * both.max())
    velocities = np.diff(positions, axis=0) / steps[:, None]
    hardest = np.abs(np.diff(velocities, axis=0) * 2 / (steps[1:] + steps[:-1])[:, None]).max(axis=0)
    if (hardest > POSSIBLE).any():
        glitches = float(np.sqrt((left_over**2).mean(axis=0).max()))  # too rare for a quartile, and no driver's
        noise = max(noise, glitches, 2 * LEAST_NOISE)
    if hardest.max() > LEAST_EFFECT:
        noise = max(noise, _rounding(positions) / 2)
    return noise if noise > max(LEAST_NOISE, LEAST_EFFECT * usual**2 / 6**0.5) else 0.0


def _left_over(times: Floats, positions: Floats, stride: int) -> Floats:
    """(windows, 2): the size of what a cubic leaves of samples so far apart, scaled to the noise of one sample."""
    span = (POINTS - 1) * stride + 1
    if len(times) < span:
        return np.empty((0, 2))
    moments = sliding_window_view(times - times[0], span)[:, ::stride]
    weights = 1 / (moments[:, :, None] - moments[:, None] + np.eye(POINTS)).prod(axis=2)  # of a divided difference
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    places = sliding_window_view(positions - positions[0], span, axis=0)[..., ::stride]
    return np.asarray(np.abs(np.einsum("sp,sap->sa", weights, places)))


def _rounding(positions: Floats) -> float:
    """The step to which they were rounded. Across the road, its errors are too rare to be measured."""
    return next((step for step in ROUNDINGS if np.abs(positions - np.rint(positions / step) * step).max() < 1e-5), 0.0)
