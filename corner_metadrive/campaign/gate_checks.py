"""From episode tables to checks: against a baseline's table, row for row, or against absolute limits."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.campaign.gate_metrics import AVOIDABLE_AT_FAULT, BROKEN, COUNTS, CUT_SHORT, METRICS, OFF_ROAD
from corner_metadrive.campaign.gate_statistics import Estimate, estimate_means
from corner_metadrive.campaign.gate_verdict import UNPAIRED, Case, Check, Verdict
from corner_metadrive.campaign.rows import count_histories
from corner_metadrive.scene import Floats

Replay = Callable[[str], str]  # from an episode's id to its command
FAILURE = CUT_SHORT | AVOIDABLE_AT_FAULT
MOST_UNPAIRED = 0.02  # of a baseline's episodes may have failed to run, before the rest no longer speak for the suite
ROUNDING = 1e-4  # a change in a metric that is smaller than this is none
STORY = ("episode_id", "status", "error", "off_road", "duration", "collision", "closing_speed", "fault_rule")


def against_limits(episodes: pl.DataFrame, limits: dict[str, float], replay: Replay) -> list[Check]:
    """A limit is on what these scenarios gave, so the mean decides. Its interval is there to be read."""
    names = _gated(limits)
    values, checks = _values(episodes, names), [_did_not_run(episodes, replay)]
    for name, column, estimate in zip(names, values.T, _estimates(values, episodes, names), strict=True):
        metric, (low, high) = METRICS[name], estimate.interval
        verdict: Verdict = "pass" if estimate.mean <= limits[name] else "fail"
        worst = () if verdict == "pass" else (_worst(episodes, column, metric.label, replay),)
        interval = max(low, 0.0), min(high, metric.worst)
        checks.append(
            Check(name, metric.label, metric.unit, verdict, estimate.mean, limits[name], None, interval, None, worst)
        )
    return checks


def against_baseline(
    before: pl.DataFrame, after: pl.DataFrame, margins: dict[str, float], replay: Replay
) -> list[Check]:
    """The tables hold the same scenarios in the same order."""
    checks = [_did_not_run(after, replay)]
    # A baseline that left the road had the worst outcome there; one that did not run excuses nothing.
    for name, (label, happened) in COUNTS.items():
        if math.isfinite(margins[name]):
            fresh = after.filter(happened & ~_mask(before, happened | OFF_ROAD))
            checks.append(_count(name, label, cases(fresh, replay), margins[name]))

    known, names = _mask(before, ~BROKEN), _gated(margins)
    if unpaired := int((~known).sum()):
        allowed = int(MOST_UNPAIRED * len(known))
        unsure: Verdict = "pass" if unpaired <= allowed else "inconclusive"
        checks.append(Check(UNPAIRED, "baseline episodes that did not run", "", unsure, unpaired, allowed))
    before, after = before.filter(known), after.filter(known)
    if after.is_empty():
        return checks
    old, new = _values(before, names), _values(after, names)
    # An episode cut short is never better than its baseline, and a baseline that left the road gives no credit.
    new = np.where(_mask(after, CUT_SHORT).to_numpy()[:, None], np.maximum(old, new), new)
    old = np.where(np.outer(_mask(before, OFF_ROAD).to_numpy(), [name != "off_road" for name in names]), new, old)
    changes, histories = new - old, count_histories(after)
    # With no change anywhere there is nothing to be unsure of, however few the episodes.
    changed = (np.abs(changes) > ROUNDING).any()
    estimates = _estimates(changes, after, names) if changed else [Estimate(0.0)] * len(names)
    for index, (name, estimate) in enumerate(zip(names, estimates, strict=True)):
        metric, verdict = METRICS[name], estimate.verdict(margins[name])
        worse = verdict != "pass" and changes[:, index].max() > 0
        checks.append(
            Check(
                name, metric.label, metric.unit, verdict, float(new[:, index].mean()), margins[name],
                baseline=float(old[:, index].mean()), interval=estimate.interval,
                more_histories=estimate.more_histories(margins[name], histories) if verdict == "inconclusive" else None,
                cases=(_worst(after, changes[:, index], metric.label, replay),) if worse else (),
            )
        )  # fmt: skip
    return checks


def fixed(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The baseline's rows of failures that are gone. A collision that is still the ego's fault is no fix."""
    return before.filter(FAILURE & ~_mask(after, FAILURE | pl.col("at_fault").fill_null(False)))


def cases(episodes: pl.DataFrame, replay: Replay) -> tuple[Case, ...]:
    rows = episodes.select(STORY).iter_rows(named=True)
    return tuple(Case(row["episode_id"], _story(row), replay(row["episode_id"])) for row in rows)


def _story(row: dict[str, Any]) -> str:
    if row["status"] != "ok":
        return f"{row['status']}: {row['error']}"
    if row["off_road"]:
        return f"left the road at {row['duration']:.2f} s"
    return (
        f"{row['collision']} collision at {row['duration']:.2f} s, {row['closing_speed']:.1f} m/s ({row['fault_rule']})"
    )


def _gated(amounts: dict[str, float]) -> list[str]:
    return [name for name in METRICS if math.isfinite(amounts.get(name, math.inf))]


def _mask(episodes: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    return episodes.select(condition).to_series()


def _values(episodes: pl.DataFrame, names: list[str]) -> Floats:
    table = episodes.select(**{name: METRICS[name].value for name in names})
    return table.to_numpy().reshape(len(episodes), len(names))


def _estimates(values: Floats, episodes: pl.DataFrame, names: list[str]) -> list[Estimate]:
    clusters = episodes["cluster"].rank("dense").to_numpy()
    return estimate_means(values, clusters, count_histories(episodes), [METRICS[name].unit == "%" for name in names])


def _did_not_run(episodes: pl.DataFrame, replay: Replay) -> Check:
    return _count("did_not_run", "episodes that did not run", cases(episodes.filter(BROKEN), replay), 0)


def _count(name: str, label: str, found: tuple[Case, ...], allowed: float) -> Check:
    return Check(name, label, "", "pass" if len(found) <= allowed else "fail", len(found), allowed, cases=found)


def _worst(episodes: pl.DataFrame, values: Floats, label: str, replay: Replay) -> Case:
    episode_id = episodes["episode_id"][int(np.argmax(values))]
    return Case(episode_id, f"the worst for: {label}", replay(episode_id))
