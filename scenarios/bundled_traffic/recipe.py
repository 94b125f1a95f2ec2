"""From a seed to a folder of recordings."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from corner_metadrive.progress import tracked
from corner_metadrive.scene import DT, Source
from corner_metadrive.storage import atomic, require_vacant

from .conditions import Condition, condition_of
from .highd_layout import write_recording
from .motion import has_overlap, observed
from .simulate import simulate

SOURCE = Source("bundled motorway traffic", "Made with Eclipse SUMO.", simulated=True, redistributable=True)
LANE_WIDTH = (3.5, 4.0)  # m
MAX_ACCELERATION = 8.0  # m/s²
ATTEMPTS = 10


def make_traffic(out: Path, recordings: int, seed: int, workers: int) -> None:
    """A recording depends on the seed and its own number only."""
    require_vacant(out)
    with atomic(out) as folder:
        folder.mkdir()
        jobs = (delayed(record)(folder, number, condition_of(number), seed) for number in range(1, recordings + 1))
        list(tracked(Parallel(workers, return_as="generator")(jobs), "Simulating", recordings))
        (folder / "source.json").write_text(json.dumps(asdict(SOURCE), indent=1) + "\n", encoding="utf-8")


def record(folder: Path, number: int, condition: Condition, seed: int) -> None:
    rng = np.random.default_rng([seed, number])
    lane_width = round(rng.uniform(*LANE_WIDTH), 2)
    upper, lower = (_carriageway(condition, lane_width, rng) for _ in range(2))
    write_recording(folder, number, condition, lane_width, upper, lower)


def _carriageway(condition: Condition, lane_width: float, rng: np.random.Generator) -> pl.DataFrame:
    """Traffic without a crash. A run is replaced if boxes touch, or if SUMO stops a vehicle dead to prevent that."""
    for _ in range(ATTEMPTS):
        table = observed(simulate(condition, lane_width, rng), round(condition.duration / DT), lane_width, rng)
        if not has_overlap(table) and (table["ax"].abs() <= MAX_ACCELERATION).all():
            return table
    raise RuntimeError(f"Vehicles crashed in all of {ATTEMPTS} runs of {condition}.")
