"""The report's charts, as numbers that the page's template turns into SVG. Importing matplotlib alone takes longer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import polars as pl

from corner_metadrive.render import palette
from corner_metadrive.runs.summary import at_cap
from corner_metadrive.scene import DT, HORIZON, RECORDED, Floats, to_frames

LEFT, RIGHT, TOP, BOTTOM = 40, 10, 8, 34  # margins, in pixels
BINS = 20  # of percentile, as in the paper's Fig. 4
DISTINCT = ("#1f4e8c", "#d9651c", "#1d8a6b", "#8b3fa8", "#b89b00", "#c4264b", "#36a9d6", "#6b4a2b", "#e07fc0")


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None  # low, high
    dashed: bool = False
    dots: bool = False


@dataclass(frozen=True)
class Column:
    """The percentiles that one request led to: the share in each bin, and their quartiles."""

    request: str
    p: float
    shares: Floats
    quartiles: Floats
    no_encounter: float  # the share that is in no bin


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str  # empty if the columns name themselves
    x_top: float
    series: Sequence[Series] = ()
    columns: Sequence[Column] = ()
    width: int = 290
    height: int = 190

    @property
    def x_ticks(self) -> list[float]:
        return [tick for tick in ticks(self.x_top) if tick <= self.x_top and self.x_label]

    @property
    def y_ticks(self) -> list[float]:
        return ticks(max((max([*each.y, *(each.band[1] if each.band else ())]) for each in self.series), default=1))

    def x(self, value: float) -> float:
        return round(LEFT + value / self.x_top * (self.width - LEFT - RIGHT), 1)

    def y(self, value: float) -> float:
        return round(float(self._heights([value])[0]), 1)

    def points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        """A curve for SVG, without the points inside its level stretches."""
        heights = self._heights(ys)
        turns = (np.diff(heights, prepend=np.nan) != 0) | (np.diff(heights, append=np.nan) != 0)
        return " ".join(f"{self.x(x)},{y:.1f}" for x, y in np.column_stack([xs, heights])[turns].tolist())

    def _heights(self, values: Sequence[float]) -> Floats:
        return self.height - BOTTOM - np.divide(values, self.y_ticks[-1]) * (self.height - TOP - BOTTOM)


def ticks(top: float) -> list[float]:
    """Round numbers from 0 to `top` or just beyond."""
    top = top if top > 1e-9 else 1.0
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= top * (1 - 1e-9))
    return [round(step * count, 12) for count in range(math.ceil(top / step - 1e-9) + 1)]


def spread_of(name: str) -> tuple[str, str]:
    """The summary's columns that bound one of its figures: a median's quartiles, or else an interval."""
    return ("lower_quartile", "upper_quartile") if name == "median_percentile" else (f"{name}_low", f"{name}_high")


def against_request(summary: pl.DataFrame, name: str, title: str, scale: float) -> Chart:
    """One column of the summary: a curve for each `kind` of request, and the recorded futures as a level.

    The axis is p or, in a run with any request by rarity or demand, each request's median demand.
    """
    by_demand = summary["level"].is_not_null().any()
    axis, label_of_axis = ("median_demand", "demand (m/s²)") if by_demand else ("p", "requested p")
    series, known, top = [], summary.sort(axis), ticks(max(summary[axis]))[-1] if by_demand else 1.0
    families = known.filter(pl.col("request") != RECORDED).drop_nulls(axis).group_by("kind", maintain_order=True)
    for number, ((family,), every) in enumerate(families):
        if len(rows := every.drop_nulls(name)):
            band, ends = None, spread_of(name)
            if ends[0] in rows.columns:
                low, high = (rows[end].fill_null(rows[name]) * scale for end in ends)
                band = (low.to_list(), high.to_list())
            label, colour = f"requested by {family.replace(' ', ', ')}", DISTINCT[number % len(DISTINCT)]
            series.append(Series(label, colour, rows[axis].to_list(), (rows[name] * scale).to_list(), band, dots=True))
    for level in known.filter(pl.col("request") == RECORDED)[name].drop_nulls():
        series.append(Series("recorded futures", palette.RECORDED, [0, top], [level * scale] * 2, dashed=True))
    return Chart(title, label_of_axis, top, series)


def landing(episodes: pl.DataFrame, name: str, title: str, value: str) -> Chart:
    """Where the percentiles in column `name`, of the column `value`, lie for each request (the paper's Fig. 4)."""
    columns = []
    for (request,), rows in episodes.drop_nulls(["p", name]).group_by("request", maintain_order=True):
        # Bins are centred on multiples of 0.05, or an exact hit would fall on an edge and split in two.
        met = rows.filter(~at_cap(rows, value))
        shares = np.bincount(np.round(met[name].to_numpy() * BINS).astype(int), minlength=BINS + 1) / len(rows)
        quartiles = np.quantile(rows[name], [0.25, 0.5, 0.75])
        columns.append(Column(request, float(np.median(rows["p"])), shares, quartiles, 1 - len(met) / len(rows)))
    return Chart(title, "", max(len(columns), 1), columns=columns, width=580, height=270)


def unfolding(episodes: pl.DataFrame, name: str, title: str) -> Chart:
    """The share of each request's driven episodes in which the event timed by column `name` has happened."""
    end = max(HORIZON, episodes.select(pl.col(name).max()).item() or 0.0)
    times, series = np.arange(to_frames(end) + 1) * DT, []
    requests = episodes.filter(pl.col("status") == "ok").partition_by("request", maintain_order=True)
    levels = [rows.select(pl.col("p").median()).item() for rows in requests]
    graded = (np.diff(np.sort([p for p in levels if p is not None])) > 0.08).all()  # else shades of p look alike
    graded &= episodes["requested_demand"].is_null().all()
    for rows, p, colour in zip(requests, levels, cycle(DISTINCT)):
        so_far = np.searchsorted(rows[name].drop_nulls().sort().to_numpy(), times + DT / 2) / len(rows)
        recorded = rows["request"][0] == RECORDED
        colour = palette.RECORDED if recorded else palette.of_request(p) if graded and p is not None else colour
        series.append(Series(rows["request"][0], colour, times.tolist(), (100 * so_far).tolist(), dashed=recorded))
    return Chart(title, "time (s)", end + DT, series, width=580, height=230)
