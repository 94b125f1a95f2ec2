"""Judging a finished run: against a baseline on the same scenarios, or against absolute limits."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.errors import InputError
from corner_metadrive.gate import checks as gate_checks
from corner_metadrive.gate.advice import advise
from corner_metadrive.gate.frozen import open_suite, suite_of_run
from corner_metadrive.gate.suite import Suite
from corner_metadrive.gate.verdict import BaselineRun, Case, Check, Comparison, worst_first
from corner_metadrive.options import WORLD_OPTIONS
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.runs.events import COLLIDED, CUT_SHORT, FAILURE
from corner_metadrive.runs.patterns import Pattern, find_patterns
from corner_metadrive.runs.rescoring import rescored
from corner_metadrive.runs.run import Run
from corner_metadrive.runs.situations import not_held
from corner_metadrive.scenario_store import joint_hash
from corner_metadrive.scene import BY_DEMAND
from corner_metadrive.sim.careful import EMERGENCY_BRAKING

ORIGINS = ("source", "library", "split", "seed", "histories", "p", *BY_DEMAND, "draws", "risk", "encounter", "aim")
FEW_CLUSTERS = 10
ON_PURPOSE = "To see what that difference costs, add --unlike (unlike=True)."


def compare(
    baseline: Run | str | Path,
    run: Run | str | Path,
    suite: Suite | str | Path | None = None,
    *,
    margin: dict[str, float] | None = None,
    unlike: bool = False,
) -> Comparison:
    """Is `run` worse than `baseline`? The margins are those of `suite`, or of the suite that made the runs.

    margin: some margins by name, in place of those.
    unlike: the vehicle and the sensors may differ, to see what that costs.
    """
    baseline, run = Run.open(baseline), Run.open(run)
    _require_alike(baseline, run)
    changes = differences(_equipment(baseline), _equipment(run), "the baseline", "this run")
    if changes and not unlike:
        raise InputError(f"These runs are not alike: {'; '.join(changes)}. {ON_PURPOSE}")
    suite = suite or suite_of_run(run if "suite" in run.settings else baseline)
    suite = (suite if isinstance(suite, Suite) else open_suite(suite)).with_margins(margin)
    drove_on = baseline.settings["drive_on"] and run.settings["drive_on"]
    before, after = (
        each.episodes if each.format > 1 and each.settings["drive_on"] == drove_on else rescored(each)
        for each in (baseline, run)
    )
    checks = gate_checks.against_baseline(before, after, suite.all_margins, suite.all_limits, run.replay_command)
    failures = {case.episode_id: case for check in checks if not check.unit for case in check.cases}
    if gate_checks.proves_too_little(before):
        unproven = gate_checks.unproven_failures(before, after)
        failures |= {case.episode_id: case for case in gate_checks.cases(unproven, run.replay_command)}
    # What went wrong after the baseline's end is not judged, but it is no fix.
    fixes = gate_checks.cases(gate_checks.fixed(before, after, run.episodes), baseline.replay_command)

    notices = [*baseline.notices, *run.notices, *_pairing_notices(before, after)]
    if changes:
        notices += [f"These runs are unlike on purpose: {'; '.join(changes)}."]
    if not drove_on:
        unjudged = len(run.episodes.filter(FAILURE & ~after.select(FAILURE).to_series()))
        later = f" This run has {unjudged:,} later failures, which are not judged." * bool(unjudged)
        notices += [
            "A run that stopped with its scripts says nothing of what came after, so both are judged up to there, "
            f"with crashes that were certain by then.{later} A new baseline from `corner test` drives on."
        ]
    if baseline.settings["version"] != run.settings["version"]:
        notices += [
            f"Release {baseline.settings['version']} drove the baseline; see the changelog for changed metrics."
        ]
    comparison = _comparison(run, baseline, checks, failures.values(), fixes, notices)
    if comparison.verdict != "inconclusive":
        return comparison
    return replace(comparison, advice=advise(comparison, baseline, run, suite.all_margins))


def hold_to_limits(run: Run, suite: Suite) -> Comparison:
    """Is `run` within the suite's absolute limits?"""
    checks = gate_checks.against_limits(run.episodes, suite.all_limits, run.replay_command)
    failed = gate_checks.failures(run.episodes, suite.all_limits)
    return _comparison(run, None, checks, gate_checks.cases(failed, run.replay_command), (), list(run.notices))


def _pairing_notices(before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    if unproven := len(before.filter(CUT_SHORT)):
        rule = (
            "The absolute limits apply too"
            if gate_checks.proves_too_little(before)
            else "Any other failure there is new"
        )
        yield (
            f"The baseline left the road or did not run in {unproven:,} episodes, and proves nothing there. {rule}, "
            "and each change is over the episodes that can be compared."
        )
    if rescued := gate_checks.rescues(before, after).sum():
        yield (
            f"In {rescued:,} of the episodes, the baseline collided and this planner got through. "
            "How it drove there counts as no change."
        )
    if (clusters := after["cluster"].n_unique()) < FEW_CLUSTERS:
        yield f"The histories form only {clusters} clusters, so the intervals are rough."


def differences(theirs: dict[str, Any], ours: dict[str, Any], their_name: str, our_name: str) -> list[str]:
    def shown(value: Any) -> str:
        return "not set" if value is None else repr(value)

    theirs, ours = _by_figure(theirs), _by_figure(ours)
    return [
        f"{name} is {shown(theirs.get(name))} in {their_name} and {shown(ours.get(name))} in {our_name}"
        for name in theirs | ours
        if theirs.get(name) != ours.get(name)
    ]


def _equipment(run: Run) -> dict[str, Any]:
    return {name: run.settings[name] for name in EQUIPMENT}


def _by_figure(settings: dict[str, Any]) -> dict[str, Any]:
    """With "ego.delay" and so on in place of their tables."""
    flat = {name: value for name, value in settings.items() if name not in EQUIPMENT}
    for name in (name for name in EQUIPMENT if name in settings):
        flat |= {f"{name}.{figure}": value for figure, value in vars(EQUIPMENT[name].of(settings[name])).items()}
    return flat


def _require_alike(baseline: Run, run: Run) -> None:
    def differing(names: list[str], with_recipe: bool = False) -> list[str]:
        settings = [{name: each.settings.get(name) for name in names} for each in (baseline, run)]
        if with_recipe and all("suite" in each.settings for each in (baseline, run)):
            settings = [each.settings["suite"]["recipe"] for each in (baseline, run)]
        return differences(settings[0], settings[1], str(baseline.path), str(run.path))

    found = differing([name for name in WORLD_OPTIONS if name not in EQUIPMENT])
    if not found and not baseline.episodes["scenario_hash"].equals(run.episodes["scenario_hash"]):
        found = differing([*ORIGINS, *RISKS], with_recipe=True) or ["they were asked for alike, but generated apart"]
        if len(baseline.episodes) != len(run.episodes):
            found.insert(0, f"they have {len(baseline.episodes):,} and {len(run.episodes):,} episodes")
    if found:
        raise InputError(
            f"These runs did not drive the same episodes: {'; '.join(found)}. To drive a planner through the "
            f"baseline's own, use: corner test {baseline.path} --baseline {baseline.path} --planner P"
        )


def _comparison(
    run: Run,
    baseline: Run | None,
    checks: list[Check],
    failures: Iterable[Case],
    fixes: tuple[Case, ...],
    notices: list[str],
) -> Comparison:
    episodes = run.episodes
    if lost := len(episodes.filter(CUT_SHORT)):
        notices += [f"{lost:,} episodes left the road or did not run, and are in no figure of how the planner drove."]
    if missed := len(episodes.filter(~pl.col("request_met"))):
        notices += [f"The generator missed {missed:,} of its requests. They were driven all the same, and are counted."]
    slowed = run.ego.max_braking < EMERGENCY_BRAKING or run.ego.delay or run.ego.lag
    if slowed and any("preventable" in check.name for check in checks):
        notices += ["The careful driver has this vehicle's brakes, so it avoids less than the regulation's would."]
    failures = worst_first(failures)
    return Comparison(
        patterns=_patterns(run, baseline, failures),
        planner=run.title(baseline),
        baseline=baseline.title(run) if baseline else None,
        suite=run.settings.get("suite", {}).get("name", "sweep"),
        scenario_hash=joint_hash(episodes["scenario_hash"]),
        episodes=len(episodes),
        histories=episodes["history"].n_unique(),
        clusters=episodes["cluster"].n_unique(),
        checks=tuple(checks),
        failures=failures,
        fixes=fixes,
        equipment=run.equipment,
        notices=tuple(dict.fromkeys(notices)),
        baseline_run=None if baseline is None else _where(baseline, run),
        not_held=tuple(not_held(episodes)),
    )


def _patterns(run: Run, baseline: Run | None, failures: tuple[Case, ...]) -> tuple[Pattern, ...]:
    failed = run.episodes["episode_id"].is_in([case.episode_id for case in failures])
    what = "crashes" if run.episodes.filter(failed).select(COLLIDED.all()).item() else "failures"
    at_risk = None if baseline is None else baseline.episodes.select(~FAILURE).to_series()
    return tuple(find_patterns(run.episodes, failed, what if baseline is None else f"new {what}", "suite", at_risk))


def _where(baseline: Run, run: Run) -> BaselineRun:
    return BaselineRun(os.path.relpath(baseline.path.resolve(), run.path.resolve()), baseline.manifest["checksum"])
