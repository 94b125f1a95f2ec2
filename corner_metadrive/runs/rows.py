"""The episode table: its columns, and what one episode adds to a run."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from corner_metadrive.runs.results import TIMING_COLUMNS, Result
from corner_metadrive.scenario_store import scenario_hash
from corner_metadrive.scene import Scenario
from corner_metadrive.sim import outcome

SCHEMA: dict[str, Any] = {
    **outcome.SCHEMA,
    "request": str,
    "scenario_hash": str,
    "scripted_crash": bool,
    "aim": str,
    "rollouts": int,
    "error": str,
    **dict.fromkeys(TIMING_COLUMNS, float),
}


def full_row(result: Result, scenario: Scenario, label: str) -> dict[str, Any]:
    crash = scenario.p is not None and scenario.target == 0
    hashed = scenario_hash(result.aimed or scenario)
    return result.row | {"request": label, "scripted_crash": crash, "scenario_hash": hashed}


def episode_table(rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in SCHEMA}, schema=SCHEMA)


def with_unique_ids(episodes: pl.DataFrame) -> pl.DataFrame:
    """Number the repeats of an id: scenarios built by hand share one, as do physical requests with one percentile."""
    name, repeat = pl.col("episode_id"), pl.int_range(1, pl.len() + 1).over("episode_id")
    return episodes.with_columns(pl.when(repeat == 1).then(name).otherwise(pl.format("{}-n{}", name, repeat)))
