"""IDM/MOBIL's step, and judging small and large runs."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.speed.rows import Row, cpu_seconds
from corner_metadrive.gate.compare import compare
from corner_metadrive.gate.output import write_junit, write_verdict
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.runs.run import EPISODES, Run
from corner_metadrive.scenario_store import write_table
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.storage import write_manifest
from corner_metadrive.studies.sweep import run_scenarios
from tests.scenes import Car, scenario

BATCH, CALLS, DRIVEN = 128, 1000, 100


def rows(stock: float) -> list[Row]:
    return [*_planner_rows(), *_compare_rows()]


def _planner_rows() -> list[Row]:
    episodes = Episodes([scenario(Car(), *(Car(30 * n - 100, n % 3) for n in range(9) if n != 3), Car(200))] * BATCH)
    alone, together = IDMMobil(), IDMMobil()
    episodes.step(together.act_batch(episodes.observe()))
    batch = episodes.observe()
    obs = {name: value[0] for name, value in batch.items()}
    single = cpu_seconds(lambda: [alone.act(obs) for _ in range(CALLS)], 5) / CALLS
    batched = cpu_seconds(lambda: [together.act_batch(batch) for _ in range(CALLS)], 5) / CALLS / BATCH
    return [
        Row("IDM/MOBIL, one step alone", single * 1e6, "µs", None, None),
        Row("IDM/MOBIL, one step in a batch", batched * 1e6, "µs", single * 1e6, None),
    ]


def _compare_rows() -> list[Row]:
    leaders = [Car(40 + index / 16, acceleration=-(index % 7)) for index in range(DRIVEN)]
    scenarios = [scenario(Car(), leader, lanes=1, p=0.5, id=index) for index, leader in enumerate(leaders)]
    options = {"sim": "batched", "workers": 1, "progress": False}
    runs = [run_scenarios("idm-mobil", scenarios, planner_args={"max_braking": most}, **options) for most in (9, 4)]
    found = []
    for size in (1_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            old, new = (_repeated(run, size, Path(scratch, name)) for run, name in zip(runs, "ab", strict=True))
            seconds = cpu_seconds(partial(_judge, old, new), 1)
            failures = len(compare(old, new).failures)
        found.append(
            Row(f"compare {size:,} episodes with {failures:,} new failures, report aside", seconds, "s", None, None)
        )
    return found


def _judge(old: Path, new: Path) -> None:
    comparison = compare(old, new)
    write_verdict(comparison, new)
    write_junit(comparison, new / "junit.xml")


def _repeated(run: Run, size: int, folder: Path) -> Path:
    """A run whose table repeats another's, in clusters of 50. A comparison reads no more than the table."""
    index = pl.int_range(pl.len())
    table = pl.concat([run.episodes] * (size // DRIVEN), rechunk=True)
    table = table.with_columns(history=index, episode_id=pl.format("h{}", index), cluster=pl.format("c{}", index // 50))
    write_table(folder / EPISODES, table)
    content = {"settings": run.settings, "notices": run.notices, "parts": [size]}
    write_manifest(folder, "run", content, [EPISODES])
    return folder
