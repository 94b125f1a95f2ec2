"""Whole `corner` commands that drive a planner, on two cores: imports, worker start-up and the report included."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.speed.rows import Row

REQUESTS = 1440  # of the default sweep, which also drives 96 recorded futures
SAMPLING = 0.25  # s between readings of memory
CORNER = (sys.executable, "-c", "from corner_command import main; main()")
EQUIPPED = "--ego length=4.9,delay=0.1,lag=0.1 --sensors range=150,latency=0.1,position_noise=0.1,occlusion=true"


class Cost(NamedTuple):
    seconds: float  # on the wall clock
    gigabytes: float  # the most that was resident at once, in the command and all its workers


def cost(command: str, out: str | None = None, **variables: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        words = [*CORNER, *command.split(), "-o", out or folder]
        process = psutil.Popen(words, stdout=subprocess.DEVNULL, env=os.environ | variables)
        process.cpu_affinity(process.cpu_affinity()[:2])
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
                process.wait(SAMPLING)
        if process.returncode not in (0, 1):  # a failed gate has done its work too
            raise RuntimeError(f"corner {command} exited with {process.returncode}.")
        return Cost(time.perf_counter() - start, peak / 1e9)


def typical_seconds(command: str, **variables: str) -> float:
    return statistics.median(cost(command, **variables).seconds for _ in range(3))


def rows(stock: float) -> list[Row]:
    cost("sweep --histories 8")  # compiles what an install compiles once
    baseline, measured = REQUESTS * stock, []
    for sim, speedup in (("batched", 80), ("metadrive", 30)):
        name = f"corner sweep --sim {sim}, {REQUESTS:,} requests, 2 cores"
        measured.append(Row(name, typical_seconds(f"sweep --sim {sim}"), "s", baseline, baseline / speedup))
    small = (
        "sweep --histories 8",
        "sweep --aim planner --histories 8",
        "search --histories 8",
        "estimate --histories 200",
        "sweep --rarity 1000 --histories 8",
        f"sweep --histories 8 {EQUIPPED}",
        f"sweep {EQUIPPED}",
    )
    return measured + [untargeted(command) for command in small]


def untargeted(command: str) -> Row:
    return Row(f"corner {command} --sim batched, 2 cores", cost(f"{command} --sim batched").seconds, "s", None, None)
