"""CSV and Parquet files as people save them, on disk or in a zip."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import polars as pl

from corner_metadrive.errors import InputError

File = Path | zipfile.Path
Content = TypeVar("Content")

MAX_ROWS = 40_000_000
HEAD_BYTES = 16_384  # the header is looked for in these
DAY = 86_400.0  # s
SEPARATORS = ",;\t|"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Name the file when a library finds it damaged, or zipfile finds it encrypted (a RuntimeError)."""
    try:
        yield
    except (pl.exceptions.PolarsError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = re.split(r"\n|\. ", str(error))[0]
        raise InputError(
            f"{file} cannot be read ({cause}). Check that it is whole and that its rows match its header."
        ) from None


def folder_of(file: File) -> File:
    return cast(File, file.parent)


def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", column.lower())


class Table:
    """A file with named columns. Making one reads only as far as the header."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.is_parquet = file.name.lower().endswith(".parquet")
        self.head: list[str] = []  # the first lines of a text file
        with reading(file), file.open("rb") as stream:
            if self.is_parquet:
                self.columns = list(pl.read_parquet_schema(file if isinstance(file, Path) else stream))
            else:
                text = stream.read(HEAD_BYTES).decode("utf-8-sig", errors="replace")
                self.line_end = "\n" if "\n" in text else "\r"
                self.head = [line.replace("\r", "") for line in text.split(self.line_end)]
                header, self.separator, self.columns = _find_header(self.head)
                filled = (number for number, line in enumerate(self.head) if line.strip(f" {self.separator}"))
                self.first_row = next((number for number in filled if number > header), len(self.head))
        self._names = [plain_name(column) for column in self.columns]

    @property
    def column_list(self) -> str:
        names = ", ".join(self.columns)[:400]
        return f"Its columns are: {names}." if names and names.isprintable() else "It has no header in UTF-8 text."

    def has(self, column: str) -> bool:
        return plain_name(column) in self._names

    def read(self, numbers: Sequence[str], texts: Sequence[str] = (), clock: str | None = None) -> pl.DataFrame:
        """The columns, under the names given here, without blank rows. What is missing or not finite is null.

        `clock` is one of the numbers, in seconds, that may also be written as dates and times.
        """
        places = {name: self._place(name) for name in (*numbers, *texts)}
        with reading(self.file):
            content = self.file if isinstance(self.file, Path) else self.file.read_bytes()
            rows = self._read_parquet(content, places) if self.is_parquet else self._read_csv(content, places, numbers)
            rows = rows.cast(dict.fromkeys(texts, pl.String))
            spelled = [name for name in places if rows.schema[name] == pl.String]
            rows = rows.with_columns(pl.col(name).str.strip_chars().replace("", None) for name in spelled)
            if len(spelled) == len(places):  # files joined end to end repeat their header
                header = pl.all_horizontal(pl.col(n).str.ends_with(self.columns[places[n]].strip()) for n in spelled)
                rows = rows.select(pl.when(~header.fill_null(False)).then(pl.all()).name.keep())
            if clock:
                rows = rows.with_columns(_seconds(rows[clock], str(self.file)))
            rows = self._parse_numbers(rows, [name for name in numbers if rows.schema[name] == pl.String])
            rows = rows.with_columns(_finite(pl.col(name).cast(pl.Float64)).alias(name) for name in numbers)
        rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
        if rows.is_empty():
            raise InputError(f"{self.file} has a header but no rows. Export it again.")
        return rows

    def _place(self, column: str) -> int:
        count = self._names.count(plain_name(column))
        if count == 0:
            raise InputError(f"{self.file} has no column '{column}'. Add or rename it. {self.column_list}")
        if count > 1:
            raise InputError(f"{self.file} has {count} columns called '{column}'. Keep one of them.")
        return self._names.index(plain_name(column))

    def _read_parquet(self, content: Path | bytes, places: dict[str, int]) -> pl.DataFrame:
        scan = pl.scan_parquet(content, glob=False)
        if (count := scan.select(pl.len()).collect().item()) > MAX_ROWS:
            raise InputError(f"{self.file} has {count:,} rows, and the limit is {MAX_ROWS:,}. Split it by time.")
        return scan.select(pl.nth(place).alias(name) for name, place in places.items()).collect()

    def _read_csv(self, content: Path | bytes, places: dict[str, int], numbers: Sequence[str]) -> pl.DataFrame:
        def read(typed: Sequence[str]) -> pl.DataFrame:
            names = {place: name for name, place in places.items()}
            labels = [names.get(place, str(place)) for place in range(len(self.columns))]
            scan = pl.scan_csv(
                content,
                has_header=False,
                skip_lines=self.first_row,
                separator=self.separator,
                eol_char=self.line_end,
                schema={label: pl.Float64 if label in typed else pl.String for label in labels},
                encoding="utf8-lossy",
                raise_if_empty=False,
                glob=False,
            )
            return scan.select(list(places)).collect()

        try:
            return read(numbers)
        except pl.exceptions.ComputeError:  # some number is not spelled as a program would: take the slow way
            return read(())

    def _parse_numbers(self, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """Read numbers with either decimal mark and with grouped thousands. One file has one convention."""
        if not names:
            return rows
        comma, point = (self._example(rows, names, partial(_is_decimal, mark=mark)) for mark in ",.")
        if comma and point:
            raise InputError(f"{self.file} mixes decimal commas ({comma}) and points ({point}). Use one of them.")
        if (
            not comma
            and not point
            and (unclear := self._example(rows, names, lambda text: text.str.contains(r"\d,\d")))
        ):
            raise InputError(f"{self.file}: the comma may mark decimals or thousands ({unclear}). Use decimal points.")
        spellings = {"." if comma else ",": "", "\N{MINUS SIGN}": "-", "'": ""} | ({",": "."} if comma else {})

        def number(text: pl.Expr) -> pl.Expr:
            return text.str.replace_many(spellings).str.replace_all(r"\s", "").cast(pl.Float64, strict=False)

        if bad := self._example(
            rows, names, lambda text: number(text).is_null() & ~text.str.to_lowercase().is_in(MISSING)
        ):
            raise InputError(f"{self.file}: {bad} is not a number. Correct it, or delete that row.")
        return rows.with_columns(number(pl.col(name)) for name in names)

    def _example(self, rows: pl.DataFrame, names: list[str], condition: Callable[[pl.Expr], pl.Expr]) -> str | None:
        """The first value that meets a condition, worded for a message."""
        for name in names:
            for row in rows.select(pl.arg_where(condition(pl.col(name)))).to_series().head(1):
                where = f"row {row + 1}" if self.is_parquet else f"line {self.first_row + row + 1}"
                return f"{rows[name][row][:40]!r} in column '{name}', {where}"
        return None


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most names, and those names. A title has fewer, and data has numbers."""
    splits = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(lines[:30])
        for separator in SEPARATORS
    ]
    return max(splits, key=lambda split: len({field for field in split[2] if field.strip()[:1].isalpha()}))


def _finite(number: pl.Expr) -> pl.Expr:
    return pl.when(number.is_finite()).then(number)


def _is_decimal(text: pl.Expr, mark: str) -> pl.Expr:
    """Whether `mark` stands in a number where it cannot be grouping thousands."""
    other = "." if mark == "," else ","
    return text.str.contains(rf"[{mark}]\d") & ~text.str.contains(rf"^\D?[1-9]\d?\d?([{mark}]\d{{3}})+([{other}]\d*)?$")


def vehicle_ids(labels: pl.Series, origin: str) -> pl.Series:
    """Whole numbers stay as they are. Other labels are numbered from 1, in alphabetical order."""
    labels = labels.str.replace(r"^(\d+)[.,]0+$", "$1")
    if (rounded := labels.filter(labels.str.contains(r"^\d[.,]\d+E\+\d+$"))).len():
        raise InputError(f"{origin}: a spreadsheet has rounded the ids, as in {rounded[0]}. Use the original file.")
    numbers = labels.cast(pl.Int64, strict=False)
    return numbers if numbers.null_count() == labels.null_count() else labels.rank("dense").cast(pl.Int64)


def _seconds(stamps: pl.Series, origin: str) -> pl.Series:
    """Seconds since 1970 from dates and times, or since midnight from times. Numbers stay as they are."""
    if stamps.dtype == pl.Datetime:
        return stamps.dt.epoch("us") / 1e6
    if stamps.dtype == pl.Duration:
        return stamps.dt.total_microseconds() / 1e6
    if stamps.dtype == pl.Time:
        return _over_midnight(stamps.cast(pl.Int64) / 1e9)
    if stamps.dtype != pl.String or not stamps.drop_nulls().head(1).str.contains(":").any():
        return stamps
    distinct = stamps.unique(maintain_order=True)  # each frame's stamp stands in many rows
    text = distinct.str.replace_many({"T": " ", ",": ".", " UTC": "+00:00", "Z": "+00:00"})
    text = text.str.replace(r"^(\d+:)", "1970-01-01 ${1}").str.replace(r"(:\d\d:\d\d(\.\d+)?)$", "${1}+00:00")
    moments = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit="us", strict=False)
    if (bad := distinct.filter(moments.is_null() & ~distinct.str.to_lowercase().is_in(MISSING))).len():
        raise InputError(
            f"{origin}: {bad[0][:40]!r} in column '{stamps.name}' is neither seconds nor a time like "
            "2024-10-07 06:00:00.05. If a spreadsheet has rewritten the times, use the original file."
        )
    return _over_midnight(stamps.replace_strict(distinct, moments.dt.epoch("us") / 1e6, return_dtype=pl.Float64))


def _over_midnight(seconds: pl.Series) -> pl.Series:
    """Times of day in the morning follow those of the evening, if there are none around noon."""
    if (seconds < DAY).all() and not seconds.is_between(DAY / 4, 3 * DAY / 4).any() and (seconds > DAY / 2).any():
        return seconds + DAY * (seconds < DAY / 2)
    return seconds


def read_json(file: File, kind: type[Content]) -> Content:
    """A small JSON file, checked against a dataclass."""
    from pydantic import TypeAdapter, ValidationError  # slow to import, and most recordings have no such file

    try:
        return TypeAdapter(kind).validate_json(file.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        problems = "; ".join(" ".join([*map(str, found["loc"]), found["msg"]]) for found in error.errors())
        raise InputError(f"{file} is not valid: {problems}. Correct it, or remove it.") from None
