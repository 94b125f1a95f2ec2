"""The report's charts. Each answers one question, and is None for a run that cannot answer it."""

from itertools import cycle

import numpy as np
import polars as pl

from corner_metadrive.render import palette
from corner_metadrive.report.charts import Axis, Chart, Series, highest
from corner_metadrive.runs.events import AT_FAULT, BROKEN, COLLIDED
from corner_metadrive.runs.situations import DEMAND
from corner_metadrive.scene import DT, HORIZON, RECORDED, to_frames
from corner_metadrive.stats import share_interval

# Each shows on white and on black.
DISTINCT = ("#3b82d6", "#e0701f", "#22a07c", "#a262c4", "#b89b00", "#dc4468", "#36a9d6", "#9a7550", "#e07fc0")
GREY = "#8a94a1"
FEWEST_EPISODES = 30  # in a point of demand; a band with fewer takes in the next lower
FEWEST_REQUESTS = 3  # that make a curve; the table says as much of two


def crashes_by_demand(episodes: pl.DataFrame, baseline: pl.DataFrame | None) -> Chart | None:
    """A point for each band of demand, at its median."""
    if not (collisions := _by_demand(episodes, COLLIDED, "all collisions", DISTINCT[0])):
        return None
    before = None if baseline is None else _by_demand(baseline, AT_FAULT, "at fault: the baseline", GREY)
    at_fault = _by_demand(episodes, AT_FAULT, "at fault, with its 95 % interval", palette.CONTACT, main=True)
    series = [each for each in (collisions, before, at_fault) if each]
    across = Axis.linear("demand (m/s²)", max(collisions.x))
    return Chart("Episodes with a crash (%)", across, Axis.of_shares("", highest(series)), series)


def _by_demand(episodes: pl.DataFrame, event: pl.Expr, name: str, colour: str, main: bool = False) -> Series | None:
    driven = episodes.filter(~BROKEN).select("demand", "cluster", "history", event=event, band=DEMAND.band.fill_null(0))
    bands: list[pl.DataFrame] = []
    for rows in driven.sort("demand").partition_by("band", maintain_order=True)[::-1]:
        too_few = bool(bands) and len(bands[0]) < min(FEWEST_EPISODES, len(driven) / 5)
        bands = [pl.concat([rows, bands[0]]), *bands[1:]] if too_few else [rows, *bands]
    if len(bands) < 2:
        return None
    x = [rows.select(pl.median("demand")).item() for rows in bands]
    y = [100 * rows.select(pl.mean("event")).item() for rows in bands]
    if not main:
        return Series(name, colour, x, y, dashed=True, dots=True)
    bounds = [share_interval(rows["event"].to_numpy(), rows["cluster"], rows["history"].n_unique()) for rows in bands]
    low, high = (100 * np.transpose(bounds)).tolist()
    return Series(name, colour, x, y, (low, high), dots=True)


def against_p(summary: pl.DataFrame, name: str, title: str, scale: float) -> Chart | None:
    """One column of the summary: a curve for each `kind` of request, and the recorded futures as a level."""
    series = _by_kind(summary, name, (f"{name}_low", f"{name}_high"), scale)
    if not any(any(each.y) for each in series):
        return None
    across = Axis.of_percentiles("requested p", [p for each in series for p in each.x])
    for level in summary.filter(request=RECORDED)[name].drop_nulls():
        series.append(Series("recorded futures", GREY, [across.low, across.high], [level * scale] * 2, dashed=True))
    return Chart(title, across, Axis.linear("", highest(series)), series)


def percentile_met(summary: pl.DataFrame) -> Chart | None:
    """Where the planner's encounters landed (the paper's Fig. 4)."""
    if not (series := _by_kind(summary, "median_percentile", ("lower_quartile", "upper_quartile"), 1)):
        return None
    requests = sorted({p for each in series for p in each.x})
    series.append(Series("as requested", GREY, requests, requests, dashed=True))
    up = Axis.of_percentiles("", [*requests, 0.01, 0.99])
    return Chart("Percentile met: median and quartiles", Axis.of_percentiles("requested p", requests), up, series)


def _by_kind(summary: pl.DataFrame, name: str, ends: tuple[str, str], scale: float) -> list[Series]:
    by_p = summary.filter(~pl.col("scripted_crash")).drop_nulls("p").sort("p")
    series = []
    for every, colour in zip(by_p.partition_by("kind", maintain_order=True), cycle(DISTINCT)):
        if len(rows := every.drop_nulls(name)) >= FEWEST_REQUESTS:
            values = rows[name]
            low, high = ((rows.get_column(end, default=values).fill_null(values) * scale).to_list() for end in ends)
            label, y = f"requested by {rows['kind'][0].replace(' ', ', ')}", (values * scale).to_list()
            series.append(Series(label, colour, rows["p"].to_list(), y, (low, high), dots=True))
    return series


def unfolding(episodes: pl.DataFrame, name: str, title: str) -> Chart | None:
    """The share of each request's driven episodes in which the event timed by column `name` has happened."""
    requests = episodes.filter(~BROKEN).partition_by("request", maintain_order=True)
    if episodes[name].is_null().all() or not 1 < len(requests) <= len(DISTINCT):
        return None
    end = max(HORIZON, episodes.select(pl.col(name).max()).item())
    times, series = np.arange(to_frames(end) + 1) * DT, []
    for rows, colour in zip(requests, DISTINCT, strict=False):
        so_far = np.searchsorted(rows[name].drop_nulls().sort().to_numpy(), times + DT / 2) / len(rows)
        request = rows["request"][0]
        recorded = request == RECORDED
        series.append(
            Series(request, GREY if recorded else colour, times.tolist(), (100 * so_far).tolist(), dashed=recorded)
        )
    return Chart(title, Axis.linear("time (s)", end), Axis.linear("", highest(series)), series)
