"""`corner fit` on fresh simulated traffic, and `corner evaluate`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from corner_metadrive.recordings.clips import read_clips
from scenarios.bundled_traffic.recipe import make_traffic

from .rows import Row
from .sweeps import cost

RECORDINGS = 3  # some 14,000 clips


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        make_traffic(Path(folder), RECORDINGS, seed=1, workers=2)
        name, fit = f"corner fit, {len(read_clips(folder)):,} clips, 2 cores", cost(f"fit {folder}")
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                psutil.Process(busy.pid).cpu_affinity(psutil.Process().cpu_affinity()[:2])
                beside = cost(f"fit {folder}").seconds
            finally:
                busy.kill()
    evaluations = [Row(f"corner {c}", cost(c).seconds, "s", None, None) for c in ("evaluate --histories 8", "evaluate")]
    return [
        Row(name, fit.seconds, "s", None, 300.0),
        Row(name, fit.gigabytes, "GB", None, 4.0),
        Row("the same beside one busy process", beside, "s", fit.seconds, 2 * fit.seconds),
        *evaluations,
    ]
