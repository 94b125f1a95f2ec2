"""`corner fit` on fresh simulated traffic, and `corner evaluate`."""

import tempfile
from pathlib import Path

from corner_metadrive.recordings.clips import read_clips
from scenarios.bundled_traffic.recipe import make_traffic

from .rows import Row
from .sweeps import cost

RECORDINGS = 12  # one of each condition: a little over 10,000 clips


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        make_traffic(Path(folder), RECORDINGS, seed=1, workers=2)
        name, fit = f"corner fit, {len(read_clips(folder)):,} clips, 2 cores", cost(f"fit {folder}")
    evaluations = [Row(f"corner {c}", cost(c).seconds, "s", None, None) for c in ("evaluate --histories 8", "evaluate")]
    return [Row(name, fit.seconds, "s", None, 300.0), Row(name, fit.gigabytes, "GB", None, 4.0), *evaluations]
