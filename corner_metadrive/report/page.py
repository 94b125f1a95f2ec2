"""The report: one HTML file that needs nothing else."""

import shlex
import uuid
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from corner_metadrive.gate.verdict import Case, Comparison
from corner_metadrive.render import palette
from corner_metadrive.report import charts
from corner_metadrive.report.families import OUTCOMES, families_of
from corner_metadrive.report.playback import playable
from corner_metadrive.runs.events import PREVENTABLE
from corner_metadrive.runs.folder import REPORT
from corner_metadrive.runs.run import Run
from corner_metadrive.runs.summary import PERCENTILE, at_cap, median_rarity
from corner_metadrive.scene import DESIGNED, DT
from corner_metadrive.storage import write_whole

WORST = 24  # episodes that can be played, besides those that a verdict names
CASES = 12  # of each of a verdict's lists

# Columns of the summary: heading, scale and digits.
MEASURES = {
    "request_met": ("Generated as asked (%)", 100, 1),
    "at_request": ("Met within 0.05 (%)", 100, 1),
    "no_encounter": ("No encounter (%)", 100, 1),
    "median_percentile": ("Median percentile met", 1, 3),
    "rear_collision": ("Rear collisions in the script (%)", 100, 2),
    "takeover_brake": ("Hard brakes at takeover (%)", 100, 2),
    "later_brake": ("Hard brakes later in the script (%)", 100, 2),
    "pet_under_1s": ("PET under 1 s (%)", 100, 1),
    "median_pet": ("Median PET (s)", 1, 3),
    "rear_tet": ("Rear TET (s)", 1, 3),
    "collision": ("All collisions (%)", 100, 2),
    "at_fault": ("At fault (%)", 100, 2),
    "avoidable": ("Avoidable (%)", 100, 2),
    "preventable": ("Avoided by the careful driver (%)", 100, 2),
    "off_road": ("Off road (%)", 100, 2),
}
# Columns of the episode table: heading, and digits unless it is text.
COLUMNS = {
    "episode_id": ("Episode", None),
    "status": ("Status", None),
    "demand": ("Demand (m/s²)", 2),
    "rarity": ("Rarity: 1 in", 0),
    "threat": ("Threat", None),
    "target": ("Target (s)", 2),
    "pet": ("PET (s)", 2),
    "percentile": ("Percentile met", 3),
    "encounter": ("Encounter", None),
    "collision": ("Collision", None),
    "impact_speed": ("Impact (m/s)", 1),
    "at_fault": ("At fault", None),
    "avoidable": ("Avoidable", None),
    "off_road": ("Off road", None),
    "min_acceleration": ("Least accel. (m/s²)", 1),
    "min_gap": ("Least gap (m)", 2),
    "min_ttc": ("Least TTC (s)", 1),
    "rear_tet": ("Rear TET (s)", 2),
    "careful_driver_avoids": ("Careful driver gets through", None),
}
FILTERED_BY = ("request", "request_met", "hard_brake", "error", "rarity_is_bound", "preventable")


def write_report(run: Run | str | Path, comparison: Comparison | None = None) -> Path:
    """Write RUN/report.html. Without a `comparison`, it shows the verdict stored in the run, if there is one."""
    run = Run.open(run)
    comparison = comparison or Comparison.load(run.path)
    episodes, summary = run.episodes, run.summary()
    cases = _cases(comparison) if comparison else {}
    named = {case.episode_id for listed in cases.values() for case in listed[:CASES]}
    never = [name for name in MEASURES if summary[name].max() == 0]
    drawn = [name for name in MEASURES if name not in never and summary[name].is_not_null().any()]
    firsts = episodes.unique("request", keep="first", maintain_order=True).select("request", "episode_id").iter_rows()
    kinds = {request: run.scenario(name).label(with_value=False) for request, name in firsts}
    natural = ~pl.col("scripted_crash") & ~pl.col("request").str.starts_with(DESIGNED)
    by_kind = summary.filter(natural).with_columns(kind=pl.col("request").replace_strict(kinds))
    loader = jinja2.PackageLoader(__package__, "web")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        run=run,
        comparison=comparison,
        histories=episodes["history"].n_unique(),
        cases=cases,
        most_cases=CASES,
        families=families_of(episodes),
        outcomes=OUTCOMES,
        summary=summary.to_dicts(),
        median_rarity=median_rarity,
        measures=MEASURES,
        spread_of=charts.spread_of,
        columns=COLUMNS,
        requests=episodes["request"].unique(maintain_order=True),
        curves=[charts.against_request(by_kind, name, *MEASURES[name][:2]) for name in drawn if len(by_kind)],
        never=[MEASURES[name][0] for name in never],
        landings=[
            charts.landing(episodes, "generated_percentile", "Realized by the generator", "generated_value"),
            charts.landing(episodes.with_columns(percentile=PERCENTILE), "percentile", "Met by the planner", "value"),
        ],
        timelines=[
            charts.unfolding(episodes, "rear_tet_time", "Approached from behind with a TTC under 3 s, so far (%)"),
            charts.unfolding(episodes, "later_brake_time", "Braked harder than 4 m/s² after the takeover, so far (%)"),
        ],
        data=_data(run, named),
    )
    write_whole(run.path / REPORT, page.encode(errors="replace"))
    return run.path / REPORT


def _cases(comparison: Comparison) -> dict[str, list[Case]]:
    """A verdict's lists of episodes, by heading."""
    listed = {case.episode_id for case in comparison.failures}
    lists = {"Failures" if comparison.baseline is None else "New failures": list(comparison.failures)}
    for check in comparison.checks:
        if check.verdict != "pass":
            lists[f"Worst for {check.label}"] = [case for case in check.cases if case.episode_id not in listed]
    return {heading: cases for heading, cases in (lists | {"Fixed": list(comparison.fixes)}).items() if cases}


def _data(run: Run, named: set[str]) -> dict[str, Any]:
    """What the page's scripts read. Rows come worst first, after those that could not be driven."""
    ranked = run.worst(len(run.episodes))
    ranks = pl.DataFrame({"episode_id": ranked}, schema={"episode_id": str}).with_row_index("rank")
    table = run.episodes.join(ranks, "episode_id", "left", maintain_order="left").sort("rank", maintain_order=True)
    table = table.with_columns(percentile=pl.when(~at_cap(table)).then(PERCENTILE), preventable=PREVENTABLE)
    rough = pl.when("rarity_is_bound").then("rarity").otherwise(pl.col("rarity").round_sig_figs(2))
    table = table.with_columns(rarity=rough).select(*COLUMNS, *FILTERED_BY).with_columns(pl.col(pl.Float64).round(3))
    gap = uuid.uuid4().hex  # where the page puts an episode's id into a command
    return {
        "cells": table.to_dict(as_series=False),
        "columns": [{"name": name, "digits": digits} for name, (_, digits) in COLUMNS.items()],
        "playable": playable(run, [name for rank, name in enumerate(ranked) if rank < WORST or name in named]),
        "replay": run.replay_command(gap).split(gap),
        "render": shlex.join(["corner", "render", str(run.path), "--episode", gap]).split(gap),
        "colours": {name: colour for name, colour in vars(palette).items() if name.isupper() and name[0] != "_"},
        "dt": DT,
    }
