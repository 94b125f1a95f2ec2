"""What a planner met at each request, and how well the generator met the requests."""

from typing import Any

import polars as pl

from corner_metadrive.exposure import one_in
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.runs.events import BROKEN, EVENTS
from corner_metadrive.scene import HORIZON, RECORDED, TOLERANCE
from corner_metadrive.sim.metrics import TAKEOVER
from corner_metadrive.stats import cluster_means, half_width, share_bounds
from corner_metadrive.text_table import Looks, cell, figures_table, text_table

PERCENTILE = (pl.col("percentile_low") + pl.col("percentile_high")) / 2  # as `percentile`, but in any run format
AT_REQUEST = ~pl.col("no_encounter") & ((PERCENTILE - pl.col("p")).abs() <= TOLERANCE)
SHARES = EVENTS | {
    "takeover_brake": pl.col("hard_brake_time") <= TAKEOVER,
    "later_brake": pl.col("later_brake_time").is_not_null(),
    "no_encounter": pl.col("no_encounter"),
}
MEANS = SHARES | {"rear_tet": pl.col("rear_tet")}  # over the driven episodes
QUARTILES = {"lower_quartile": 0.25, "median_percentile": 0.5, "upper_quartile": 0.75}
SCRIPTED_CRASH = ", target 0"

_REACH = {
    "at_request": (f"Met within\n{TOLERANCE:g} %", ".1%"),
    "no_encounter": ("No\nencounter %", ".1%"),
    "lower_quartile": ("Percentile met:\nlower quartile", ".3f"),
    "median_percentile": ("Median", ".3f"),
    "upper_quartile": ("Upper\nquartile", ".3f"),
}
_OUTCOMES = {
    "collision": ("All\ncoll. %", ".2%"),
    "rear_collision": ("Rear\ncoll. %", ".2%"),
    "at_fault": ("At\nfault %", ".2%"),
    "preventable": ("Careful driver\navoids %", ".2%"),
    "takeover_brake": ("Hard brake\nat takeover %", ".2%"),
    "later_brake": ("Hard brake\nlater %", ".2%"),
    "pet_under_1s": ("PET\n< 1 s %", ".2%"),
    "median_pet": ("Median\nPET s", ".3f"),
    "rear_tet": ("Rear\nTET s", ".3f"),
}
_IF_ANY = {"off_road": ("Off\nroad %", ".2%"), "failed": ("Not\ndriven", "d")}
_AIMING = {
    "aim_met": ("Met %", ".1%"),
    "aim_no_encounter": ("No encounter,\nas asked %", ".1%"),
    "aim_safer": ("Planner\nstayed safer %", ".1%"),
    "aim_riskier": ("Planner\nwas riskier %", ".1%"),
    "aim_unsound": ("No sound\nfuture %", ".1%"),
    "rollouts": ("Mean\nrollouts", ".1f"),
}


def at_cap(episodes: pl.DataFrame, column: str = "value") -> pl.Expr:
    """Where a column of the requested measure says that there was no encounter."""
    caps = {name: float(risk_named(name).cap) for name in episodes["risk"].unique()}
    return pl.col(column) >= pl.col("risk").replace_strict(caps)


def summarise(episodes: pl.DataFrame) -> pl.DataFrame:
    """A row per request. Requests whose target is a crash have rows of their own, and count as no success."""
    label = pl.when("scripted_crash").then(pl.col("request") + SCRIPTED_CRASH).otherwise("request")
    groups = episodes.with_columns(request=label, no_encounter=at_cap(episodes)).group_by(
        "request", maintain_order=True
    )
    table = pl.DataFrame([_summary_row(rows) for _, rows in groups], infer_schema_length=None)
    table = table.cast({name: pl.Float64 for name, kind in table.schema.items() if kind == pl.Null})
    return table.sort(pl.col("request") != RECORDED, "scripted_crash", maintain_order=True)


def _summary_row(rows: pl.DataFrame) -> dict[str, Any]:
    driven, crash = rows.filter(~BROKEN), rows["scripted_crash"][0]
    summary = {
        "request": rows["request"][0],
        "p": rows["p"].median(),
        "scripted_crash": crash,
        "episodes": len(rows),
        "failed": len(rows) - len(driven),
        "request_met": None if crash else rows["request_met"].mean(),
        "at_request": driven.drop_nulls("p").select(AT_REQUEST.fill_null(False).mean()).item(),
        **{name: driven.select(PERCENTILE.quantile(level, "linear")).item() for name, level in QUARTILES.items()},
        "median_pet": driven["pet"].median(),
        # Of the middle episode, so that the three belong together.
        **{f"median_{name}": rows.sort("demand")[name][len(rows) // 2] for name in ("demand", "rarity")},
        "rarity_is_bound": rows.sort("demand")["rarity_is_bound"][len(rows) // 2],
        "level": rows["requested_demand"].median(),
        "highest_demand": rows["demand"].max(),
    }
    values = driven.select(**{name: value.cast(pl.Float64).fill_null(0) for name, value in MEANS.items()})
    clusters, histories = driven["cluster"].n_unique(), driven["history"].n_unique()
    resampled = cluster_means(values.to_numpy(), driven["cluster"].to_numpy()) if clusters > 1 else None
    for column, name in enumerate(MEANS):
        mean = values.select(pl.mean(name)).item()
        bounds: tuple[float | None, float | None] = None, None
        if resampled is not None:
            spread = half_width(resampled[:, column], clusters)
            bounds = (
                share_bounds(mean, spread, histories) if name in SHARES else (max(mean - spread, 0.0), mean + spread)
            )
        summary |= {name: mean, f"{name}_low": bounds[0], f"{name}_high": bounds[1]}
    aims = rows.select(pl.when("no_encounter", aim="met").then(pl.lit("no_encounter")).otherwise("aim"))
    summary |= {name: (aims.to_series() == name.removeprefix("aim_")).mean() for name in _AIMING if name != "rollouts"}
    return summary | {"rollouts": rows["rollouts"].mean()}


def describe(episodes: pl.DataFrame) -> str:
    table = summarise(episodes)
    outcomes = _OUTCOMES | {name: look for name, look in _IF_ANY.items() if table[name].sum()}
    lines = [_demands(table), "", _columns(table, outcomes), ""]
    lines += [
        "Demand is the braking that a scenario asks of a fixed driver; rarity, how often this traffic asks as much."
    ]
    if table["p"].is_not_null().any():
        lines = [_columns(table.filter(pl.col("level").is_null()), _REACH), "", *lines]
        lines += ["The planner replaces the generated ego, so the percentile that it meets differs from the request."]
    lines += [f"A hard brake at the takeover begins within {TAKEOVER:g} s: it answers the history, not the future."]
    if (episodes["duration"] > HORIZON).any():
        lines += ["Rear collisions, hard brakes, PET and TET cover the script, and not what is driven after it."]
    if table["off_road"].sum():
        lines += [
            "An episode that left the road during its script has no PET or percentile, and is in neither's figures."
        ]
    requested = episodes.filter(~pl.col("scripted_crash"))["request_met"].drop_nulls()
    if missed := int((~requested).sum()):
        lines += [f"Missed: {missed} of {len(requested)} requests. They were driven all the same, and are counted."]
    if crashes := episodes["scripted_crash"].sum():
        lines += [f"Scripted crashes: {crashes} requests have a target of 0 s. They are shown apart, and not as met."]
    if len(aimed := table.drop_nulls("rollouts")):
        lines += ["", "Aimed at the planner:", _columns(aimed, _AIMING)]
    return "\n".join(lines)


def median_rarity(row: dict[str, Any]) -> str:
    """Of a row of the summary, in words."""
    return "-" if row["median_rarity"] is None else one_in(row["median_rarity"], row["rarity_is_bound"])


def _demands(table: pl.DataFrame) -> str:
    headings = ["Request", "Episodes", "Generated\nas asked %", "Median\ndemand m/s²", "Its\nrarity", "Highest\ndemand"]
    rows = (
        [
            row["request"], str(row["episodes"]), cell(row["request_met"], ".1%"), f"{row['median_demand']:.2f}",
            median_rarity(row), f"{row['highest_demand']:.2f}",
        ]
        for row in table.iter_rows(named=True)
    )  # fmt: skip
    return text_table(headings, rows)


def _columns(table: pl.DataFrame, looks: Looks) -> str:
    return figures_table({row["request"]: row for row in table.iter_rows(named=True)}, looks, "Request")
