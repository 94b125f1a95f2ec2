"""The report's coverage view: a column for each kind of situation, and a row for each band of each trait."""

from typing import NamedTuple

import polars as pl

from corner_metadrive.runs.situations import KIND, KINDS, TRAITS, coverage


class Cell(NamedTuple):
    kind: str
    episodes: int | None  # None where the kind has no such trait
    failures: int


class Row(NamedTuple):
    words: str
    band: str  # as the page's filter knows it
    cells: list[Cell]


def coverage_rows(episodes: pl.DataFrame, failures: pl.DataFrame) -> dict[str, list[Row]]:
    """By the trait's name. The totals come first, under no name."""
    held, failed = ({row[:3]: row[3] for row in coverage(each).iter_rows()} for each in (episodes, failures))
    totals = [Cell(kind, *(len(each.filter(KIND.eq(kind))) for each in (episodes, failures))) for kind in KINDS]
    rows = {"": [Row("all", "", totals)]}
    for trait in TRAITS:
        rows[trait.name] = []
        for number, band in enumerate(trait.bands):
            places = {kind: (trait.name, band, kind) for kind in KINDS}
            cells = [Cell(kind, held.get(place), failed.get(place, 0)) for kind, place in places.items()]
            rows[trait.name].append(Row(band, f"{trait.column}:{number}", cells))
    return rows
