"""NGSIM's freeway sites, as the original text files or the US DOT's CSV: feet, 10 Hz, front bumpers, noisy."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.lanes import edges_between
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.linking import link_tracks
from corner_metadrive.recordings.tables import Table, reading
from corner_metadrive.recordings.tracks import ENDING_LANES, Recording, Tracks, make_tracks
from corner_metadrive.scene import Source

SOURCE = Source("NGSIM", "By the US Department of Transportation, Federal Highway Administration.")
# Each with its place in the original text.
COLUMNS = {
    "Vehicle_ID": 0,
    "Frame_ID": 1,
    "Global_Time": 3,
    "Local_X": 4,
    "Local_Y": 5,
    "v_Length": 8,
    "v_Width": 9,
    "Lane_ID": 13,
}
FREEWAY_FIELDS, URBAN_FIELDS = 18, 24  # in a line of the original text
URBAN_SITES = ["peachtree", "lankershim"]
FOOT = 0.3048  # m
RATE = 10  # Hz
LAST_LANE = 6  # higher numbers are ramps
# US-101, by its name or that of its files. Its last lane only joins an on-ramp to an off-ramp.
AUXILIARY_SITE = r"us-101|.*\d{4}am-\d{4}am"
PERIODS_APART = 5.0  # s, at least, between the starts of two periods
NOISE = 0.3  # m: its errors last for many frames, so they cannot be told from driving and measured
JUMP = 5.0  # m: above the noise, which the smoothing is for


def text_layout(table: Table) -> tuple[int, int] | None:
    """For the original text, which has no header: the first line of numbers, and how many it has."""
    for number, line in enumerate(table.head):
        if re.fullmatch(r"[\s\d.eE+-]+", line) and len(line.split()) in (FREEWAY_FIELDS, URBAN_FIELDS):
            return number, len(line.split())
    return None


def read(table: Table) -> Iterator[Recording]:
    layout = None if any(map(table.has, COLUMNS)) else text_layout(table)
    rows = _read_text(table, *layout) if layout else _read_csv(table)
    freeway = rows.filter(~pl.col("urban"))
    if freeway.is_empty():
        raise InputError(
            f"{table.file} holds only urban NGSIM traffic ({', '.join(rows['site'].unique().sort())}), with junctions "
            "and signals. Only motorways can be used: give the us-101 or i-80 data."
        )
    # Ids and frames start again in each period, and only the time of frame 0 tells the periods apart.
    start = (pl.col("Global_Time") / 1000 - pl.col("Frame_ID") / RATE).round()
    timed = freeway.with_columns(start=start).filter(pl.col("start").is_between(0, 2**32))
    if timed.is_empty():
        raise InputError(
            f"{table.file} has no row with a Frame_ID, and a Global_Time in milliseconds. Export it again."
        )
    ledger = Ledger()
    ledger.dropped["rows of urban sites"] = len(rows) - len(freeway)
    ledger.dropped["rows without a time"] = len(freeway) - len(timed)
    del rows, freeway
    for site in timed["site"].unique().sort():
        starts = timed.filter(site=site)["start"].unique().sort().to_numpy()
        for period in np.split(starts, np.flatnonzero(np.diff(starts) > PERIODS_APART) + 1):
            if np.ptp(period) > PERIODS_APART:
                raise InputError(
                    f"{table.file}: Global_Time does not advance by 100 ms a frame. If a spreadsheet has rounded it, "
                    "use the original file."
                )
            rows = timed.filter(pl.col("start").is_between(period[0], period[-1]), site=site)
            name = f"{site}-{datetime.fromtimestamp(period[0], UTC):%Y%m%d-%H%M%S}"
            tracks = _tracks(rows, site, str(table.file), ledger)
            yield Recording(name, tracks, ledger, fingerprint=(period[0], rows["Vehicle_ID"].n_unique()))
            ledger = Ledger()


def _read_text(table: Table, first_line: int, fields: int) -> pl.DataFrame:
    with reading(table.file), table.file.open("r", encoding="utf-8-sig", errors="replace") as stream:
        try:
            values = np.loadtxt(stream, skiprows=first_line, ndmin=2)[:, list(COLUMNS.values())]
        except ValueError as error:
            cause = str(error).partition(";")[0]
            raise InputError(f"{table.file} must have {fields} numbers a line ({cause}). Correct that line.") from None
    rows = pl.DataFrame(values, schema=list(COLUMNS), orient="row", nan_to_null=True)
    return rows.with_columns(site=pl.lit(table.file.stem), urban=fields == URBAN_FIELDS)


def _read_csv(table: Table) -> pl.DataFrame:
    if table.has("Location"):
        site = pl.col("Location").str.to_lowercase().fill_null(table.file.stem)
        rows = table.read(list(COLUMNS), ["Location"])
        return rows.select(*COLUMNS, site=site, urban=site.str.contains_any(URBAN_SITES))
    junctions = ["Int_ID"] if table.has("Int_ID") else []
    rows = table.read([*COLUMNS, *junctions])
    urban = any((rows[name] > 0).any() for name in junctions)
    return rows.select(*COLUMNS, site=pl.lit(table.file.stem), urban=urban)


def _tracks(rows: pl.DataFrame, site: str, origin: str, ledger: Ledger) -> list[Tracks]:
    samples = rows.select(
        id=pl.col("Vehicle_ID").cast(pl.Int64, strict=False),
        time=pl.col("Frame_ID") / RATE,
        x=(pl.col("Local_Y") - pl.col("v_Length") / 2) * FOOT,
        y=-pl.col("Local_X") * FOOT,
        length=pl.col("v_Length") * FOOT,
        width=pl.col("v_Width") * FOOT,
        lane="Lane_ID",
    )
    in_lane = pl.col("lane").is_between(1, LAST_LANE)
    lanes = samples.filter(in_lane).group_by("lane").agg(pl.col("y").median()).drop_nulls().sort("lane")
    if lanes.is_empty():
        raise InputError(f"{origin} has a period with no Local_X in lanes 1 to {LAST_LANE}. Check Lane_ID and Local_X.")
    numbers, y = lanes.to_numpy().T
    centres = np.interp(np.arange(numbers[-1], numbers[0] - 1, -1), numbers, y)
    # Only a track's ends are cut, so a moment in a ramp's lane leaves no gap.
    times = pl.col("time").filter(in_lane.fill_null(True))
    kept = samples.filter(pl.col("time").is_between(times.min().over("id"), times.max().over("id")))
    ledger.dropped["rows on ramps"] += len(samples) - len(kept)
    edges = edges_between(centres)
    if re.fullmatch(AUXILIARY_SITE, site) and numbers[0] < numbers[-1] == LAST_LANE:
        edges = edges[1:]
        ledger.dropped[ENDING_LANES] += 1
    return make_tracks(link_tracks(kept.drop("lane"), origin, ledger, JUMP), origin, ledger, edges, NOISE)
