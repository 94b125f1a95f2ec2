"""Tables in plain text, which no terminal's width cuts short."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table

Looks = Mapping[str, tuple[str, str]]  # by figure: its heading, and its format. ".1%" shows a share in per cent.


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is flush left, and the others flush right. A heading may have two lines."""
    columns = (Column(heading, justify="right" if place else "left") for place, heading in enumerate(headings))
    table, text = Table(*columns, box=None, pad_edge=False), io.StringIO()
    for row in rows:
        table.add_row(*row)
    Console(file=text, width=10_000, markup=False, emoji=False, color_system=None, force_jupyter=False).print(table)
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))


def figures_table(rows: Mapping[str, Mapping[str, Any]], looks: Looks, corner: str = "") -> str:
    """`rows` are figures by name, under the label of each row."""
    lines = ([label, *(cell(row.get(name), form) for name, (_, form) in looks.items())] for label, row in rows.items())
    return text_table([corner, *(heading for heading, _ in looks.values())], lines)


def cell(value: float | None, form: str) -> str:
    """The per cent sign is left to the heading."""
    return "-" if value is None or math.isnan(value) else format(value, form).removesuffix("%")
