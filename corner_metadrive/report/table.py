"""The report's table of episodes: its columns, its order, and what it can be filtered by."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from polars import col, lit

from corner_metadrive.runs.events import AT_FAULT, BROKEN, COLLIDED, OFF_ROAD, PREVENTABLE
from corner_metadrive.runs.patterns import Pattern
from corner_metadrive.runs.run import Run
from corner_metadrive.runs.situations import KIND, TRAITS
from corner_metadrive.runs.summary import PERCENTILE, at_cap

# Heading, and digits unless it is text.
COLUMNS = {
    "episode_id": ("Episode", None),
    "severity": ("Severity (m/s)", 1),
    "outcome": ("Outcome", None),
    "situation": ("Situation", None),
    "threat_size": ("Threat", None),
    "ego_speed": ("Ego speed (m/s)", 1),
    "threat_gap": ("Gap (m)", 1),
    "demand": ("Demand (m/s²)", 2),
    "rarity": ("Rarity (1\u00a0in)", 0),
    "pet": ("PET (s)", 2),
    "percentile": ("Percentile met", 3),
    "min_acceleration": ("Least accel. (m/s²)", 1),
    "min_gap": ("Least gap (m)", 2),
    "min_ttc": ("Least TTC (s)", 1),
    "rear_tet": ("Rear TET (s)", 2),
}
OUTCOME = (
    pl.when(BROKEN).then(pl.format("did not run: {}", "status"))
    .when(AT_FAULT).then(pl.format("{} collision, at fault", "collision"))
    .when(COLLIDED).then(pl.format("{} collision, not at fault", "collision"))
    .when(OFF_ROAD).then(lit("left the road"))
    .otherwise(lit("got through"))
)  # fmt: skip
EVENTS = {
    "collision": ("collisions (crashes)", COLLIDED),
    "at_fault": ("at fault", AT_FAULT),
    "avoidable": ("avoidable", col("avoidable")),
    "preventable": ("avoided by the careful driver", PREVENTABLE),
    "off_road": ("off road", OFF_ROAD),
    "hard_brake": ("hard brakes", col("hard_brake")),
    "missed": ("request missed", ~col("request_met")),
    "failed": ("not driven", BROKEN),
}


def in_order(run: Run, failures: Sequence[str]) -> pl.DataFrame:
    """The episodes with their `row`: the failures, any others that did not run, and then the worst first."""
    ranked = dict.fromkeys([*failures, *run.episodes.filter(BROKEN)["episode_id"], *run.worst(len(run.episodes))])
    ranks = pl.DataFrame({"episode_id": list(ranked)}, schema={"episode_id": str})
    return ranks.join(run.episodes.with_row_index("row"), "episode_id", maintain_order="left")


def table_data(
    episodes: pl.DataFrame, listed: dict[str, tuple[str, list[str]]], patterns: Sequence[Pattern]
) -> dict[str, Any]:
    """What web/table.js reads. `listed` are further outcomes to filter by: for each key, its words and its ids."""
    rough = pl.when("rarity_is_bound").then("rarity").otherwise(col("rarity").round_sig_figs(2))
    percentile = pl.when(~at_cap(episodes)).then(PERCENTILE)
    shown = episodes.with_columns(outcome=OUTCOME, situation=KIND, rarity=rough, percentile=percentile)
    columns = {name: look for name, look in COLUMNS.items() if shown[name].is_not_null().any()}
    cells = shown.select(
        *(col(name) if digits is None else col(name).round(digits) for name, (_, digits) in columns.items()),
        *("request", "error"),
    )
    outcomes = {key: (words, col("episode_id").is_in(ids)) for key, (words, ids) in listed.items()} | EVENTS
    return {
        "columns": [{"name": name, "heading": words, "digits": digits} for name, (words, digits) in columns.items()],
        "cells": cells.to_dict(as_series=False),
        "rarity_is_bound": _marks(episodes, col("rarity_is_bound")),
        "outcomes": {
            key: {"words": words, "marks": marks}
            for key, (words, holds) in outcomes.items()
            if "1" in (marks := _marks(episodes, holds))
        },
        "patterns": [_marks(episodes, col("episode_id").is_in(pattern.episode_ids)) for pattern in patterns],
        "bands": {trait.column: _marks(episodes, trait.band) for trait in TRAITS},
    }


def _marks(episodes: pl.DataFrame, values: pl.Expr) -> str:
    """A flag or a digit for each episode, as one character; "-" where it has none."""
    return str(episodes.select(values.cast(pl.UInt8).cast(str).fill_null("-").str.join()).item())
