"""A highD-sized recording to clips with PET, against pandas merely parsing it; and the memory that sixty take."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.speed.rows import Row
from corner_metadrive.recordings.clips import read_clips
from tests.traffic import simulated, write_highd

ROWS = 600_000
SECTION = 420.0  # m
WAVE = 150  # s of simulated traffic, which repeats
RECORDINGS = 60
# highD's other columns, each with a typical size, so that the file is as long to parse as a real one.
MEASURES = {"xAcceleration": 1, "yAcceleration": 1, "frontSightDistance": 400, "backSightDistance": 400, "dhw": 99}
MEASURES |= {"thw": 4, "ttc": 99, "precedingXVelocity": 40}
NEIGHBOURS = ["precedingId", "followingId"]
NEIGHBOURS += [f"{side}{place}Id" for side in ("left", "right") for place in ("Preceding", "Alongside", "Following")]
PEAK_MEMORY = """
import re, sys, corner_metadrive as cm
cm.read_clips(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_recording(folder: Path) -> Path:
    """Three lanes each way, seen over 420 m, with all 25 of highD's columns."""
    wave = simulated(0, vehicles=150, seconds=WAVE)
    start = wave.filter(pl.col("time") < 1)["x"].max()
    wave = wave.with_columns(pl.col("x") - start).filter(pl.col("x").is_between(0, SECTION))
    waves = [wave.with_columns(pl.col("time") + WAVE * k, pl.col("id") + 150 * k) for k in range(ROWS // len(wave))]
    side = pl.concat(waves).head(ROWS // 2)
    path = write_highd(folder, upper=side, lower=side)
    random = np.random.default_rng(0)
    others = {name: random.uniform(0, size, ROWS) for name, size in MEASURES.items()}
    others |= {name: random.integers(2000, size=ROWS) * random.integers(2, size=ROWS) for name in NEIGHBOURS}
    pl.read_csv(path).with_columns(**others, laneId=2).write_csv(path, float_precision=2)
    return path


def multiply(folder: Path) -> None:
    """Make the folder's one recording into sixty."""
    for file in list(folder.iterdir()):
        for number in range(2, RECORDINGS + 1):
            (folder / f"{number:02}{file.name[2:]}").hardlink_to(file)


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = write_recording(folder)
        name = f"{ROWS:,} highD rows to {len(read_clips(path)):,} clips with PET (baseline: pandas.read_csv)"
        ours, baseline = least_seconds(lambda: read_clips(path)), least_seconds(lambda: pd.read_csv(path))
        multiply(folder)
        peak = subprocess.run([sys.executable, "-c", PEAK_MEMORY, folder], capture_output=True, check=True).stdout
    return [
        Row(name, ours, "s", baseline, 2 * baseline),
        Row(f"peak memory reading {RECORDINGS} such recordings, every clip kept", int(peak) / 1e6, "GB", None, 2.0),
    ]
