"""The paper's Table 6 for an episode table, and how well the requests were met."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.campaign.rows import RECORDED
from corner_metadrive.risk.scores import cluster_means

_PET = pl.when(pl.col("off_road")).then(0.0).otherwise("pet")  # leaving the road must not look safe
# Means over the driven episodes. All but the last are shares.
MEANS = {
    "rear_collision": pl.col("rear_collision"),
    "collision": pl.col("collision") != "none",
    "at_fault": pl.col("at_fault"),
    "avoidable": pl.col("avoidable"),
    "off_road": pl.col("off_road"),
    "hard_brake": pl.col("hard_brake"),
    "pet_under_1s": _PET < 1,
    "rear_tet": pl.col("rear_tet"),
}
SCRIPTED_CRASH = ", target 0"

# Column: heading, scale and format.
_TABLE_6 = {
    "episodes": ("Episodes", 1, "d"),
    "request_met": ("Requests\nmet %", 100, ".1f"),
    "median_percentile": ("Median\npercentile", 1, ".3f"),
    "rear_collision": ("Rear\ncoll. %", 100, ".2f"),
    "hard_brake": ("Hard\nbrake %", 100, ".2f"),
    "pet_under_1s": ("PET\n< 1 s %", 100, ".2f"),
    "median_pet": ("Median\nPET s", 1, ".3f"),
    "rear_tet": ("Rear\nTET s", 1, ".3f"),
    "at_fault": ("At\nfault %", 100, ".2f"),
}
_IF_ANY = {"off_road": ("Off\nroad %", 100, ".2f"), "failed": ("Not\ndriven", 1, "d")}
_AIMING = {
    "aim_met": ("Met %", 100, ".1f"),
    "aim_safer": ("Planner\nstayed safer %", 100, ".1f"),
    "aim_riskier": ("Planner\nwas riskier %", 100, ".1f"),
    "rollouts": ("Mean\nrollouts", 1, ".1f"),
}


def summarise(episodes: pl.DataFrame) -> pl.DataFrame:
    """A row per request. Requests whose target is a crash have rows of their own, and count as no success."""
    label = pl.when("scripted_crash").then(pl.col("request") + SCRIPTED_CRASH).otherwise("request")
    groups = episodes.with_columns(request=label).group_by("request", maintain_order=True)
    table = pl.DataFrame([_summary_row(rows) for _, rows in groups], infer_schema_length=None)
    table = table.cast({name: pl.Float64 for name, kind in table.schema.items() if kind == pl.Null})
    return table.sort(pl.col("request") != RECORDED, "scripted_crash", maintain_order=True)


def _summary_row(rows: pl.DataFrame) -> dict[str, Any]:
    driven, crash = rows.filter(pl.col("status") == "ok"), rows["scripted_crash"][0]
    summary = {
        "request": rows["request"][0],
        "p": rows["p"].median(),
        "scripted_crash": crash,
        "episodes": len(rows),
        "failed": len(rows) - len(driven),
        "request_met": None if crash else rows["request_met"].mean(),
        "median_percentile": driven.select(pl.when("off_road").then(1.0).otherwise("percentile").median()).item(),
        "median_pet": driven.select(_PET.median()).item(),
    }
    values = driven.select(**{name: value.cast(pl.Float64).fill_null(0) for name, value in MEANS.items()})
    for name, (low, high) in zip(MEANS, _intervals(values, driven), strict=True):
        summary |= {name: values[name].mean(), f"{name}_low": low, f"{name}_high": high}
    summary |= {f"aim_{verdict}": (rows["aim"] == verdict).mean() for verdict in ("met", "safer", "riskier")}
    return summary | {"rollouts": rows["rollouts"].mean()}


def _intervals(values: pl.DataFrame, driven: pl.DataFrame) -> list[tuple[float | None, float | None]]:
    """95 % intervals of the means, by resampling clusters."""
    if driven["cluster"].n_unique() < 2:
        return [(None, None)] * values.width
    resampled = cluster_means(values.to_numpy(), driven["cluster"].to_numpy())
    intervals = dict(zip(values.columns, np.quantile(resampled, [0.025, 0.975], axis=0).T.tolist(), strict=True))
    unseen = unseen_bound(driven["history"].n_unique())
    for name in values.columns[:-1]:
        intervals[name] = {0: (0.0, unseen), 1: (1 - unseen, 1.0)}.get(values[name].mean(), intervals[name])  # type: ignore
    return list(intervals.values())


def unseen_bound(histories: int) -> float:
    """The upper end of the exact 95 % interval for what no history showed. Resampling would call it impossible."""
    return float(1 - 0.025 ** (1 / histories))


def describe(episodes: pl.DataFrame) -> str:
    table = summarise(episodes)
    lines = [_columns(table, _TABLE_6 | {name: look for name, look in _IF_ANY.items() if table[name].sum()}), ""]
    lines += ["The median percentile, and all to its right, is what the planner met."]
    requested = episodes.filter(~pl.col("scripted_crash"))["request_met"].drop_nulls()
    if missed := int((~requested).sum()):
        lines += [f"Missed: {missed} of {len(requested)} requests. They were driven all the same, and are counted."]
    if crashes := episodes["scripted_crash"].sum():
        lines += [f"Scripted crashes: {crashes} requests have a target of 0 s. They are shown apart, and not as met."]
    if len(aimed := table.drop_nulls("rollouts")):
        lines += ["", "Aimed at the planner:", _columns(aimed, _AIMING)]
    return "\n".join(lines)


def _columns(table: pl.DataFrame, looks: dict[str, tuple[str, int, str]]) -> str:
    def cells(row: dict[str, Any]) -> list[str]:
        return [
            "-" if row[name] is None else format(row[name] * scale, form) for name, (_, scale, form) in looks.items()
        ]

    headings = ["Request", *(heading for heading, _, _ in looks.values())]
    return text_table(headings, ([row["request"], *cells(row)] for row in table.iter_rows(named=True)))


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Plain text that no terminal's width cuts short. A heading may have two lines."""
    above, _, below = zip(*(heading.rpartition("\n") for heading in headings), strict=True)
    lines = [line for line in (above, below, *rows) if any(line)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join("  ".join([line[0].ljust(first), *map(str.rjust, line[1:], widths)]).rstrip() for line in lines)
