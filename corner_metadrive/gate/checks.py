"""From episode tables to checks: against a baseline's table, row for row, or against absolute limits."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.gate.metrics import COUNTS, METRICS
from corner_metadrive.gate.statistics import BoundedMean, bounded_means
from corner_metadrive.gate.verdict import DID_NOT_RUN, Case, Check, Verdict, worst_first
from corner_metadrive.runs.events import (
    AT_FAULT,
    BROKEN,
    COLLIDED,
    CUT_SHORT,
    FAILURE,
    GOT_THROUGH,
    INEXCUSABLE,
    OFF_ROAD,
    PREVENTABLE,
)
from corner_metadrive.scene import Floats
from corner_metadrive.sim.fault import FAULT_RULES
from corner_metadrive.sim.outcome import careful_verdict, describe_collision
from corner_metadrive.stats import mean_of

Replay = Callable[[str], str]  # from an episode's id to its command
FEW = 0.02  # of the episodes, or one: a baseline that lost no more still stands, and a failure there is new
MOST = 0.5
ROUNDING = 1e-4  # a change in a metric that is smaller than this is none


def against_limits(episodes: pl.DataFrame, limits: dict[str, float], replay: Replay) -> list[Check]:
    return [_did_not_run(episodes, replay), *_limit_checks(episodes, limits, replay)]


def failures(episodes: pl.DataFrame, limits: dict[str, float]) -> pl.DataFrame:
    """The episodes to list. Where the careful driver sets the level, fault does not matter."""
    by_careful_driver = "preventable" in _gated(limits)
    return episodes.filter(CUT_SHORT | (PREVENTABLE if by_careful_driver else AT_FAULT | INEXCUSABLE))


def against_baseline(
    before: pl.DataFrame, after: pl.DataFrame, margins: dict[str, float], limits: dict[str, float], replay: Replay
) -> list[Check]:
    """The tables hold the same scenarios in the same order. Where the baseline proves nothing, the limits decide."""
    # A baseline that got through is proof that a collision was avoidable, whatever the search for an escape found.
    after = after.with_columns(avoidable=pl.col("avoidable") | (COLLIDED & _mask(before, GOT_THROUGH)))
    unproven, by_limits = _mask(before, CUT_SHORT), proves_too_little(before)

    checks = [_did_not_run(after, replay)]
    for name, (label, events) in COUNTS.items():
        if math.isfinite(margins[name]):
            new = pl.any_horizontal(event & ~_mask(before, event) for event in events)
            if name == "new_stranded":  # stopping short of a crash that the baseline had is no loss
                new &= _mask(before, GOT_THROUGH)
            counted = after.filter(new & ~(unproven & by_limits))
            checks.append(_count(name, label, cases(counted, replay), margins[name]))
    if unproven.sum() <= MOST * len(after):
        checks += _margin_checks(before, after, margins, replay)
    # Limits are set for a whole suite, so they judge the whole run, and not the hard episodes that the baseline lost.
    if by_limits:
        return checks + _stand_ins(after, limits, replay)
    if rescues(before, after).sum() > MOST * len(after):
        of_driving = {name: limit for name, limit in limits.items() if not METRICS[name].factual}
        return checks + _stand_ins(after, of_driving, replay)
    return checks


def proves_too_little(before: pl.DataFrame) -> bool:
    """Whether the baseline was cut short so often that the absolute limits have to stand in for it."""
    return len(before.filter(CUT_SHORT)) > min(max(FEW * len(before), 1), MOST * len(before))


def unproven_failures(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The failures where the baseline was cut short, but for departures from the road that it shares."""
    return after.filter(FAILURE & _mask(before, CUT_SHORT) & ~(OFF_ROAD & _mask(before, OFF_ROAD)))


def rescues(before: pl.DataFrame, after: pl.DataFrame) -> pl.Series:
    """Where the baseline collided, and the other planner got through."""
    return _mask(before, COLLIDED) & _mask(after, GOT_THROUGH)


def fixed(before: pl.DataFrame, *after: pl.DataFrame) -> pl.DataFrame:
    """The baseline's rows of failures that are gone in every table. An episode with any collision is no fix."""
    return before.filter(FAILURE, *(_mask(each, GOT_THROUGH) for each in after))


def cases(episodes: pl.DataFrame, replay: Replay) -> tuple[Case, ...]:
    return worst_first(
        Case(row["episode_id"], _story(row), replay(row["episode_id"]), row["severity"], row["status"] == "ok")
        for row in episodes.iter_rows(named=True)
    )


def _limit_checks(episodes: pl.DataFrame, limits: dict[str, float], replay: Replay) -> list[Check]:
    """A limit is on what these scenarios gave, so the mean decides. Its interval is there to be read."""
    names = _gated(limits)
    values, checks = _values(episodes, names), []
    for name, column, bounded in zip(names, values.T, _means(values, episodes, names), strict=True):
        metric, (low, high), mean = METRICS[name], bounded.interval, bounded.mean
        verdict: Verdict = "inconclusive" if math.isnan(mean) else "pass" if mean <= limits[name] else "fail"
        worst = (_worst(episodes, column, metric.label, replay),) if verdict == "fail" else ()
        interval = None if math.isnan(mean) else (max(low, 0.0), min(high, metric.worst))
        checks.append(Check(name, metric.label, metric.unit, verdict, mean, limits[name], None, interval, None, worst))
    return checks


def _stand_ins(episodes: pl.DataFrame, limits: dict[str, float], replay: Replay) -> list[Check]:
    return [
        replace(check, name=f"{check.name}_limit", label=f"{check.label}: absolute limit")
        for check in _limit_checks(episodes, limits, replay)
    ]


def _margin_checks(before: pl.DataFrame, after: pl.DataFrame, margins: dict[str, float], replay: Replay) -> list[Check]:
    names = _gated(margins)
    old, new = _values(before, names), _values(after, names)
    changes, histories, checks = _changes(before, after, new - old, names), after["history"].n_unique(), []
    means = _means(changes, after, names)
    if not (np.abs(changes) > ROUNDING).any():  # then there is nothing to be unsure of, however few the episodes
        means = [each if math.isnan(each.mean) else BoundedMean(0.0) for each in means]
    for index, (name, bounded) in enumerate(zip(names, means, strict=True)):
        metric, verdict = METRICS[name], bounded.verdict(margins[name])
        worse = verdict != "pass" and (changes[:, index] > 0).any()
        checks.append(
            Check(
                name, metric.label, metric.unit, verdict, mean_of(new[:, index]), margins[name],
                baseline=mean_of(old[:, index]), change=bounded.mean,
                interval=None if math.isnan(bounded.mean) else bounded.interval,
                more_histories=bounded.more_histories(margins[name], histories) if verdict == "inconclusive" else None,
                cases=(_worst(after, changes[:, index], metric.label, replay),) if worse else (),
            )
        )  # fmt: skip
    return checks


def _changes(before: pl.DataFrame, after: pl.DataFrame, changes: Floats, names: list[str]) -> Floats:
    """The differences (episodes, metrics) that count. NaN: this pair of episodes says nothing of the metric."""
    of_driving = np.array([not METRICS[name].factual for name in names], bool)
    not_off_road = np.array([name != "off_road" for name in names], bool)
    # Leaving the road ends an episode before its collision could come, in the baseline as in the other.
    changes[np.outer(_mask(before, OFF_ROAD), not_off_road)] = np.nan
    changes[np.outer(_mask(after, OFF_ROAD), not_off_road) & (changes < 0)] = 0.0
    # The braking and swerving that avoid a crash are no regression, and the distance that a crash cost is no credit.
    changes[np.outer(rescues(before, after), of_driving)] = 0.0
    return changes


def _story(row: dict[str, Any]) -> str:
    if row["status"] != "ok":
        return f"{row['status']}: {row['error']}"
    if row["off_road"]:
        return f"left the road at {row['duration']:.2f} s"
    if row["collision"] == "none":
        return f"covered only {row['progress_ratio']:.0%} of the way"
    escape = "" if row["avoidable"] else ", no escape found"
    when = f"at {row['contact_time']:.2f} s ({FAULT_RULES[row['fault_rule']]}{escape})"
    return f"{describe_collision(row)}, {when}; {careful_verdict(row)}"


def _gated(amounts: dict[str, float]) -> list[str]:
    return [name for name in METRICS if math.isfinite(amounts.get(name, math.inf))]


def _mask(episodes: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    return episodes.select(condition).to_series()


def _values(episodes: pl.DataFrame, names: list[str]) -> Floats:
    """NaN where an episode gives no measurement."""
    table = episodes.select(**{name: METRICS[name].value for name in names})
    return table.to_numpy().reshape(len(episodes), len(names))


def _means(values: Floats, episodes: pl.DataFrame, names: list[str]) -> list[BoundedMean]:
    clusters = episodes["cluster"].rank("dense").to_numpy()
    return bounded_means(
        values, clusters, episodes["history"].n_unique(), [METRICS[name].unit == "%" for name in names]
    )


def _did_not_run(episodes: pl.DataFrame, replay: Replay) -> Check:
    return _count(DID_NOT_RUN, "episodes that did not run", cases(episodes.filter(BROKEN), replay), 0)


def _count(name: str, label: str, found: tuple[Case, ...], allowed: float) -> Check:
    return Check(name, label, "", "pass" if len(found) <= allowed else "fail", len(found), allowed, cases=found)


def _worst(episodes: pl.DataFrame, values: Floats, label: str, replay: Replay) -> Case:
    episode_id = episodes["episode_id"][int(np.nanargmax(values))]
    return Case(episode_id, f"the worst for: {label}", replay(episode_id))
