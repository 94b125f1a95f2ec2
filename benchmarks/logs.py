"""What smoothing makes of a logger's noise: the false acceleration that is left, and the true braking that is kept.

python -m benchmarks.logs
"""

import numpy as np

from corner_metadrive.recordings.noise import steadied
from corner_metadrive.recordings.resampling import resample
from corner_metadrive.scene import DT, Floats, to_frames
from corner_metadrive.text_table import text_table

TIMES, SPEED, ONSET = np.arange(141) / 10, 30.0, 6.0
NOISES = (0.02, 0.05, 0.15, 0.3)  # m
BRAKES = ((8.0, 2.0), (6.0, 1.0), (8.0, 0.5))  # m/s², for so many seconds
TRACKS = 200


def hardest(noise: float, random: np.random.Generator, braking: float = 0.0, seconds: float = 0.0) -> Floats:
    """The largest acceleration of each of some tracks, as they are read."""
    braked = (TIMES - ONSET).clip(0, seconds)
    x = SPEED * TIMES - braking * braked * (TIMES - ONSET - braked / 2)
    peaks = []
    for positions in np.column_stack([x, 0 * x]) + random.normal(0, noise, (TRACKS, len(x), 2)):
        states = resample(TIMES / DT, positions, to_frames(TIMES[-1]) + 1, steadied(TIMES, positions)[1].position)
        peaks.append(np.abs(np.diff(states[:, :2], 2, axis=0)).max() / DT**2)
    return np.array(peaks)


def main() -> None:
    random, rows = np.random.default_rng(1), []
    for noise in NOISES:
        kept = ["{:.1f} to {:.1f}".format(*np.quantile(hardest(noise, random, *each), [0.05, 0.95])) for each in BRAKES]
        rows.append([f"{100 * noise:g}", f"{hardest(noise, random).max():.2f}", *kept])
    brakes = (f"{braking:g} m/s² for {seconds:g} s\nread as" for braking, seconds in BRAKES)
    print(text_table(["noise, cm", f"steady speed: the worst\nof {TRACKS} tracks, m/s²", *brakes], rows))


if __name__ == "__main__":
    main()
