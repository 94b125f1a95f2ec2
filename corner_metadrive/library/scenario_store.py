"""Scenarios on disk, bit for bit: a Parquet row each, with its arrays as little-endian float64 bytes."""

import hashlib
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from corner_metadrive.distribution import Distribution
from corner_metadrive.errors import InputError
from corner_metadrive.scene import FRAMES, HISTORY_STATES, Floats, History, Road, Scenario
from corner_metadrive.storage import atomic, read_manifest, verified

FORMATS = {"run": 2, "suite": 1}  # the folders that hold scenarios, each with its format version

_HISTORY_LABELS: dict[str, type] = {"id": int, "recording": str, "ego": int, "frame": int, "cluster": str}
_SCENARIO_LABELS: dict[str, type] = {
    "value": float,
    "p": float,
    "target": float,
    "draw": int,
    "risk": str,
    "encounter": str,
    "tries": int,
    "sound": bool,
    "physical": bool,
}
_ARRAYS = ("past_positions", "past_velocities", "sizes", "lane_edges", "knots", "levels", "positions")
_SCHEMA = _HISTORY_LABELS | _SCENARIO_LABELS | dict.fromkeys(_ARRAYS, bytes)


def to_bytes(array: ArrayLike) -> bytes:
    return np.asarray(array, "<f8").tobytes()


def from_bytes(data: bytes, *trailing: int) -> Floats:
    """The array that `to_bytes` was given, from the lengths of all its axes but the first."""
    return np.frombuffer(data, "<f8").reshape(-1, *trailing).copy()


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write a Parquet file that appears whole or not at all."""
    # Through memory, so that a full disk is an OSError: polars would report it as a malformed file.
    with atomic(path) as scratch:
        scratch.write_bytes(_parquet(table))


def read_table(source: Path | bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(source, glob=False, hive_partitioning=False)
    except pl.exceptions.PolarsError as error:
        name = source if isinstance(source, Path) else "A stored table"
        raise InputError(f"{name} is damaged ({error}). Restore it from a copy, or make it again.") from None


def write_scenarios(path: Path, scenarios: Iterable[Scenario]) -> None:
    write_table(path, _table(scenarios))


def scenario_bytes(scenarios: Iterable[Scenario]) -> bytes:
    """The content of the file that `write_scenarios` would write."""
    return _parquet(_table(scenarios))


def read_scenarios(source: Path | bytes) -> list[Scenario]:
    return [_scenario(row) for row in read_table(source).iter_rows(named=True)]


def content_hash(scenarios: Iterable[Scenario]) -> str:
    """A hash of everything in the scenarios, and of their order. It survives storing them."""
    digest = hashlib.sha256()
    for scenario in scenarios:
        row = _row(scenario)
        arrays = [row.pop(name) for name in _ARRAYS]
        digest.update(json.dumps([row, [len(array) for array in arrays]]).encode())
        digest.update(b"".join(arrays))
    return digest.hexdigest()


def stored_scenarios(folder: str | Path) -> list[Scenario]:
    """All the scenarios of a run or a frozen suite: those in its files whose names start with `scenarios`."""
    folder = Path(folder)
    for kind, version in FORMATS.items():
        if (folder / f"{kind}.json").is_file():
            manifest = read_manifest(folder, kind, version, verify=False)
            names = sorted(name for name in manifest["files"] if name.startswith("scenarios"))
            return [scenario for name in names for scenario in read_scenarios(verified(folder, manifest, name))]
    raise InputError(f"{folder} is neither a finished run nor a frozen suite: it has no run.json or suite.json.")


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    # Statistics would repeat the largest and smallest array of each column, and higher levels gain nothing on floats.
    table.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


def _table(scenarios: Iterable[Scenario]) -> pl.DataFrame:
    return pl.DataFrame([_row(scenario) for scenario in scenarios], schema=_SCHEMA)


def _labels(owner: object, kinds: dict[str, type]) -> dict[str, Any]:
    return {name: None if (value := getattr(owner, name)) is None else kind(value) for name, kind in kinds.items()}


def _row(scenario: Scenario) -> dict[str, Any]:
    history, reference = scenario.history, scenario.reference
    past = (history.positions, history.velocities, history.sizes, history.road.lane_edges)
    arrays = map(to_bytes, (*past, reference.knots, reference.levels, scenario.positions))
    labels = _labels(history, _HISTORY_LABELS) | _labels(scenario, _SCENARIO_LABELS)
    return labels | dict(zip(_ARRAYS, arrays, strict=True))


def _scenario(row: dict[str, Any]) -> Scenario:
    history = History(
        from_bytes(row["past_positions"], HISTORY_STATES, 2),
        from_bytes(row["past_velocities"], HISTORY_STATES, 2),
        from_bytes(row["sizes"], 2),
        Road(from_bytes(row["lane_edges"])),
        **{name: row[name] for name in _HISTORY_LABELS},
    )
    reference = Distribution(from_bytes(row["knots"]), from_bytes(row["levels"]))
    positions = from_bytes(row["positions"], FRAMES, 2)
    return Scenario(history, positions, reference, **{name: row[name] for name in _SCENARIO_LABELS})
