"""Start-up, on the wall clock, in new processes."""

import os
import subprocess
import sys
import tempfile
import time

from .rows import Row
from .sweeps import CORNER

EPISODE = """
import gymnasium as gym, corner_metadrive as cm
env, planner, done = gym.make("CornerPercentile-v0", p=0.9), cm.IDMMobil(), False
obs, info = env.reset(seed=0)
planner.reset(info["history"])
while not done:
    obs, _, terminated, truncated, _ = env.step(planner.act(obs))
    done = terminated or truncated
"""


def seconds(*command: str, repeats: int = 3, **variables: str) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as cache:
        first, later = (seconds(sys.executable, "-c", EPISODE, repeats=n, NUMBA_CACHE_DIR=cache) for n in (1, 3))
    return [
        Row("`import corner_metadrive`", seconds(sys.executable, "-c", "import corner_metadrive"), "s", None, 0.3),
        Row("`corner --help`", seconds(*CORNER, "--help"), "s", None, 0.5),
        Row("First episode after installing, compiling included", first, "s", None, 20.0),
        Row("First episode of a later process", later, "s", None, 5.0),
    ]
