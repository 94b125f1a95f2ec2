"""Each family's passes and failures over its parameters, as panels of cells that the page's template draws."""

import json
import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import polars as pl

from corner_metadrive.designed.families import RANGES
from corner_metadrive.runs.events import COLLIDED, CUT_SHORT, PREVENTABLE
from corner_metadrive.sim.outcome import careful_verdict, describe_collision

MOST_PANELS = 48  # of a family
LETTER, LINE = 6.5, 13  # pixels of a label
WIDTH, HEIGHT = 240, 132  # pixels of a panel's cells together, at most
CELL = (56, 22)  # pixels of one, at most
# An episode's outcome, and what the legend says of it.
OUTCOMES = {
    "through": "no collision",
    "better": "no collision, though the careful driver has one",
    "excused": "a collision, where the careful driver has one too or only gets past",
    "preventable": "a collision that the careful driver avoids",
    "lost": "left the road, or did not run",
}
OUTCOME = (
    pl.when(CUT_SHORT).then(pl.lit("lost"))
    .when(PREVENTABLE).then(pl.lit("preventable"))
    .when(COLLIDED).then(pl.lit("excused"))
    .when("careful_driver_avoids").then(pl.lit("through"))
    .otherwise(pl.lit("better"))
)  # fmt: skip
FAILING = ("preventable", "lost")


class Cell(NamedTuple):
    episode_id: str
    outcome: str
    story: str
    careful_driver_avoids: bool | None


class Axis(NamedTuple):
    label: str
    values: list[str]

    def ticks(self, pitch: float, upright: bool = False) -> list[tuple[int, str]]:
        """As many as fit. A name, such as a vehicle's kind, is never left out."""
        room = LINE if upright else LETTER * (max(map(len, self.values)) + 0.5)
        return list(enumerate(self.values))[:: 1 if self.values[0].isalpha() else math.ceil(room / pitch)]


@dataclass(frozen=True)
class Panel:
    title: str  # the other parameters that vary in its family
    across: Axis
    down: Axis
    cells: dict[tuple[int, int], Cell]  # by column and row; a combination that cannot happen has none

    @property
    def pitch(self) -> tuple[float, float]:
        return min(WIDTH / len(self.across.values), CELL[0]), min(HEIGHT / len(self.down.values), CELL[1])

    @property
    def boundary(self) -> list[tuple[int, int, int, int]]:
        """The sides, corner to corner, between a cell that the careful driver gets through and one that it does not."""
        avoids, sides = {place: cell.careful_driver_avoids for place, cell in self.cells.items()}, []
        for (column, row), here in avoids.items():
            if {here, avoids.get((column + 1, row))} == {True, False}:
                sides.append((column + 1, row, column + 1, row + 1))
            if {here, avoids.get((column, row + 1))} == {True, False}:
                sides.append((column, row + 1, column + 1, row + 1))
        return sides

    @property
    def failures(self) -> int:
        return sum(cell.outcome in FAILING for cell in self.cells.values())


class Family(NamedTuple):
    name: str
    episodes: int
    failures: int
    constants: str  # the parameters that never vary
    panels: list[Panel]
    hidden: int  # panels beyond the limit, which are those with the fewest failures


def families_of(episodes: pl.DataFrame) -> list[Family]:
    designed = episodes.drop_nulls("family").with_columns(outcome=OUTCOME)
    return [_family(rows.to_dicts()) for rows in designed.partition_by("family", maintain_order=True)]


def _family(rows: list[dict[str, Any]]) -> Family:
    parameters = [json.loads(row["parameters"]) for row in rows]
    counts = {name: len({each[name] for each in parameters}) for name in parameters[0]}

    def groups(axes: tuple[str, str]) -> dict[str, list[int]]:
        others = [name for name, count in counts.items() if count > 1 and name not in axes]
        found: dict[str, list[int]] = {}
        for index, each in enumerate(parameters):
            found.setdefault(_named(each, others), []).append(index)
        return found

    # The axes that leave the fewest panels, the one with more values across.
    across, down = min(
        combinations(sorted(counts, key=lambda name: -counts[name]), 2), key=lambda axes: len(groups(axes))
    )
    panels = [
        _panel(title, [(parameters[index], rows[index]) for index in indices], across, down)
        for title, indices in groups((across, down)).items()
    ]
    shown = sorted(panels, key=lambda panel: -panel.failures)[:MOST_PANELS] if len(panels) > MOST_PANELS else panels
    constants = _named(parameters[0], [name for name in counts if counts[name] == 1 and name not in (across, down)])
    failures = sum(row["outcome"] in FAILING for row in rows)
    return Family(rows[0]["family"], len(rows), failures, constants, shown, len(panels) - len(shown))


def _panel(title: str, episodes: list[tuple[dict[str, Any], dict[str, Any]]], across: str, down: str) -> Panel:
    columns = sorted({parameters[across] for parameters, _ in episodes})
    rows = sorted({parameters[down] for parameters, _ in episodes}, reverse=True)
    cells = {(columns.index(each[across]), rows.index(each[down])): _cell(row) for each, row in episodes}
    return Panel(title, _axis(across, columns), _axis(down, rows), cells)


def _cell(row: dict[str, Any]) -> Cell:
    collided = row["outcome"] in ("preventable", "excused")
    story = f"{describe_collision(row)}; {careful_verdict(row)}" if collided else OUTCOMES[row["outcome"]]
    return Cell(row["episode_id"], row["outcome"], story, row["careful_driver_avoids"])


def _axis(name: str, values: list[Any]) -> Axis:
    unit = f" ({RANGES[name][2]})" if name in RANGES and not name.endswith("_kmh") else ""
    return Axis(name + unit, list(map(_shown, values)))


def _named(parameters: dict[str, Any], names: list[str]) -> str:
    return ", ".join(f"{name}={_shown(parameters[name])}" for name in names)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"
