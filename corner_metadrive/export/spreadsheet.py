"""CSV that a spreadsheet opens without taking any text for a formula."""

from pathlib import Path

import polars as pl

# A cell may also start inside our text: where the list separator is a semicolon or a tab, our quotes go unnoticed.
FORMULA = r'((?:^|[;\t\r\n])[\s"]*)([-+=@\uFF0D\uFF0B\uFF1D\uFF20])'


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Numbers stay as they are. Excel needs the byte order mark to read UTF-8."""
    with path.open("wb") as file:
        table.with_columns(pl.col(pl.String).str.replace_all(FORMULA, "${1}'${2}")).write_csv(file, include_bom=True)
