"""Scenarios on disk, bit for bit: a Parquet row each, with its arrays as little-endian float64 bytes."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from corner_metadrive import notices
from corner_metadrive.distribution import Distribution
from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.exposure import Exposure
from corner_metadrive.scene import HISTORY_STATES, TAIL, Floats, History, Road, Scenario
from corner_metadrive.storage import read_manifest, verified, write_whole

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
# A scenario of an earlier format lacks these, and has the hash that it had as long as they are missing.
_LATER_LABELS: dict[str, type] = {
    "level": float, "requested_rarity": float, "name": str, "family": str, "parameters": str, "recorded": bool
}  # fmt: skip
_ARRAYS = ("past_positions", "past_velocities", "sizes", "lane_edges", "knots", "levels", "positions")
_SCHEMA = _HISTORY_LABELS | _SCENARIO_LABELS | _LATER_LABELS | dict.fromkeys((*_ARRAYS, "exposure"), bytes)
_URGENT = (pl.col("p") > TAIL) & pl.col("encounter").is_in(["cut_in", "lead_brake"])


def to_bytes(array: ArrayLike) -> bytes:
    return np.asarray(array, "<f8").tobytes()


def from_bytes(data: bytes, *trailing: int) -> Floats:
    """The array that `to_bytes` was given, from the lengths of all its axes but the first."""
    return np.frombuffer(data, "<f8").reshape(-1, *trailing).copy()


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write a Parquet file that appears whole or not at all."""
    # Through memory, so that a full disk is an OSError: polars would report it as a malformed file.
    write_whole(path, _parquet(table))


def read_table(source: Path | bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(source, glob=False, hive_partitioning=False)
    except pl.exceptions.PolarsError as error:
        name = source if isinstance(source, Path) else "A stored table"
        raise InputError(f"{name} is damaged ({error}). Restore it from a copy, or make it again.") from None


def write_scenarios(path: Path, scenarios: Iterable[Scenario]) -> None:
    write_whole(path, scenario_bytes(scenarios))


def scenario_bytes(scenarios: Iterable[Scenario]) -> bytes:
    return _parquet(pl.DataFrame([_row(scenario) for scenario in scenarios], schema=_SCHEMA))


def read_scenarios(source: Path | bytes) -> list[Scenario]:
    return [scenario_of(row) for row in read_table(source).iter_rows(named=True)]


def content_hash(scenarios: Iterable[Scenario]) -> str:
    """A hash of everything in the scenarios, and of their order. It survives storing them."""
    digest = hashlib.sha256()
    for scenario in scenarios:
        row = _row(scenario)
        arrays = [row.pop(name) for name in (*_ARRAYS, "exposure") if name in row]
        digest.update(json.dumps([row, [len(array) for array in arrays]]).encode())
        digest.update(b"".join(arrays))
    return digest.hexdigest()


def scenario_hash(scenario: Scenario) -> str:
    return content_hash([scenario])[:16]


def joint_hash(hashes: Iterable[str]) -> str:
    """The content hash of a suite, from those of its scenarios."""
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class StoredPart:
    """The scenarios of a file. They are read only when they are needed, so that a large run is never in memory."""

    file: Path
    size: int
    ego: Vehicle | None  # that has driven them, if the file is in this release's format

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Scenario]:
        return iter(read_scenarios(self.file))


class ScenarioFolder:
    """A finished run or a frozen suite, as far as it holds scenarios. Files are checked when they are read."""

    def __init__(self, path: str | Path, kind: str | None = None) -> None:
        self.path = Path(path).expanduser()
        self._resolved = self.path.resolve()  # the working folder may change
        kind = kind or next((name for name in ("run", "suite") if (self.path / f"{name}.json").is_file()), None)
        if kind is None:
            raise InputError(f"{path} is neither a finished run nor a frozen suite. Give the folder that `-o` wrote.")
        self.manifest = read_manifest(self.path, kind, verify=False)
        self.notices = notices.from_manifest(self.manifest)
        if self.manifest["format"] == 1 and any(
            len(read_table(file).filter(_URGENT)) for file in self.scenario_files()
        ):
            reason = "release 0.1 made them urgent. Go by their demand."
            self.notices.append(notices.Notice.of("Encounters beyond p = 0.95 are rarer than their p", reason))

    def file(self, name: str) -> Path:
        return verified(self._resolved, self.manifest, name)

    def scenario_files(self) -> list[Path]:
        return [self.file(name) for name in sorted(self.manifest["files"]) if name.startswith("scenarios")]

    def scenarios(self) -> list[Scenario]:
        """All of them, in their order."""
        return [scenario for file in self.scenario_files() for scenario in read_scenarios(file)]


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    # Statistics would repeat the largest and smallest array of each column, and higher levels gain nothing on floats.
    table.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


def _labels(owner: object, kinds: dict[str, type]) -> dict[str, Any]:
    return {name: None if (value := getattr(owner, name)) is None else kind(value) for name, kind in kinds.items()}


def _row(scenario: Scenario) -> dict[str, Any]:
    history, reference = scenario.history, scenario.reference
    past = (history.positions, history.velocities, history.sizes, history.road.lane_edges)
    ranking = ((), ()) if reference is None else (reference.knots, reference.levels)
    arrays = map(to_bytes, (*past, *ranking, scenario.positions))
    labels = _labels(history, _HISTORY_LABELS) | _labels(scenario, _SCENARIO_LABELS)
    later = _labels(scenario, _LATER_LABELS)
    if scenario.recorded == _looks_recorded(labels | later):
        later["recorded"] = None
    later["exposure"] = scenario.exposure and to_bytes([scenario.exposure.demands, scenario.exposure.rarities])
    row = labels | dict(zip(_ARRAYS, arrays, strict=True))
    return row | {name: value for name, value in later.items() if value is not None}


def _looks_recorded(row: dict[str, Any]) -> bool:
    """What a row means if it does not say: a library's history, with no request."""
    return row["id"] >= 0 and row["p"] is None and row.get("level") is None


def scenario_of(row: dict[str, Any]) -> Scenario:
    """From one row of a stored table."""
    history = History(
        from_bytes(row["past_positions"], HISTORY_STATES, 2),
        from_bytes(row["past_velocities"], HISTORY_STATES, 2),
        from_bytes(row["sizes"], 2),
        Road(from_bytes(row["lane_edges"])),
        **{name: row[name] for name in _HISTORY_LABELS},
    )
    reference = Distribution(from_bytes(row["knots"]), from_bytes(row["levels"])) if row["knots"] else None
    positions = from_bytes(row["positions"]).reshape(history.vehicles, -1, 2)
    labels: dict[str, Any] = {name: row.get(name) for name in _SCENARIO_LABELS | _LATER_LABELS}
    labels["exposure"] = Exposure(*from_bytes(row["exposure"]).reshape(2, -1)) if row.get("exposure") else None
    if labels["recorded"] is None:
        labels["recorded"] = _looks_recorded(row)
    return Scenario(history, positions, reference, **labels)
