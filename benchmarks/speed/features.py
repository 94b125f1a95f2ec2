"""Designed scenarios and users' own logs, each on a small and a large input."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import corner_metadrive as cm
from corner_metadrive.scene import HORIZON
from tests.traffic import on_map, steady, write_plain

from .episodes import frozen_milliseconds, vector_milliseconds
from .rows import Row, cpu_seconds
from .starting import seconds
from .sweeps import CORNER

NOISE, RADIUS = 0.05, 3000.0  # m


def rows(stock: float) -> list[Row]:
    return [*_designed(stock), *_log(60), *_log(600)]


def _designed(stock: float) -> list[Row]:
    found = []
    for count in (10, 1000):
        make = partial(cm.design, "braking_leader", braking=6, speed_kmh=np.linspace(30, 130, count).tolist())
        found.append(Row(f"cm.design, {count:,} scenarios", cpu_seconds(make, 3), "s", None, None))
    some = make()[::20]
    for name, timed in (("gym.make", frozen_milliseconds), ("the vector env", vector_milliseconds)):
        found.append(Row(f"{HORIZON} s of a designed scenario in {name}", timed(some), "ms", 1e3 * stock, None))
    return found


def _log(duration: int) -> list[Row]:
    """In map coordinates, on a bend, with noise and reused ids."""
    traffic = on_map(steady(seconds=duration), RADIUS, 40.0, (614_000.0, 5_793_000.0))
    x, y = np.random.default_rng(0).normal(0, NOISE, (2, len(traffic)))
    traffic = traffic.with_columns(pl.col("x") + x, pl.col("y") + y, pl.col("id") % 64)
    with tempfile.TemporaryDirectory() as folder:
        file, name = write_plain(Path(folder, "log.csv"), traffic), f"a noisy log of {len(traffic):,} rows"
        return [
            Row(f"cm.read_clips, {name}", cpu_seconds(partial(cm.read_clips, file), 1), "s", None, None),
            Row(f"corner inspect, {name}", seconds(*CORNER, "inspect", str(file)), "s", None, None),
        ]
