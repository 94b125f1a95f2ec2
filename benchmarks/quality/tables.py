"""Measured rows beside the paper's, as Markdown."""

import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from corner_metadrive.library.evaluation import Row

PAPER_TABLES = tomllib.loads(Path(__file__).with_name("paper.toml").read_text(encoding="utf-8"))

Column = tuple[str, str, str]  # our name for the figure, heading, format


class Measured(NamedTuple):
    label: str  # the paper's row, if it has one
    figures: Row
    variant: str = ""  # of the method; a baseline has none


def markdown(
    number: int, measured: Sequence[Measured], further: Sequence[Column] = (), *, only_measured: bool = False
) -> str:
    """The paper's rows and columns in its order, and then our further ones.

    A row that we do not have is shown as missing, or with `only_measured` is left out.
    """
    table = PAPER_TABLES[str(number)]
    columns, rows = [*table["columns"], *further], []
    for label in dict.fromkeys([*table["rows"], *(row.label for row in measured)]):
        theirs = table["rows"].get(label, [math.nan] * len(table["columns"])) + [math.nan] * len(further)
        absent = Measured(f"{label}: {'omitted' if label in table.get('omitted', ()) else 'not measured'}", {})
        for row in [row for row in measured if row.label == label] or ([] if only_measured else [absent]):
            ours = [row.figures[name] if row.figures else None for name, _, _ in columns]
            cells = map(_cell, ours, theirs, (form for _, _, form in columns))
            rows.append([f"{row.label} ({row.variant})" if row.variant else row.label, *cells])
    lines = [["", *(heading for _, heading, _ in columns)], ["---"] * (len(columns) + 1), *rows]
    return "\n".join([f"### Table {number}: {table['title']}", "", *(f"| {' | '.join(line)} |" for line in lines)])


def _cell(ours: float | None, theirs: float, form: str) -> str:
    scale, form = 100 if form.endswith("%") else 1, form.replace("%", "f")
    text = "-" if ours is None or math.isnan(ours) else format(ours * scale, form)
    return text if math.isnan(theirs) else f"{text} [{theirs:{form}}]"
