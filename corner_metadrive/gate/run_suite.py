"""The release gate: drive a planner through a suite, and judge the run."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.errors import InputError
from corner_metadrive.gate.baseline import check_data, data_hash, shared_recipe
from corner_metadrive.gate.blocks import choose_requests, design_scenarios
from corner_metadrive.gate.cache import CachedScenarios
from corner_metadrive.gate.compare import compare, hold_to_limits
from corner_metadrive.gate.frozen import frozen_content, is_built_in, is_run, open_suite, record_of, suite_file
from corner_metadrive.gate.output import as_text, withdraw_verdict, write_verdict
from corner_metadrive.gate.suite import Suite, read_toml
from corner_metadrive.gate.verdict import Comparison
from corner_metadrive.options import WORLD_OPTIONS, RunOptions
from corner_metadrive.planning.loading import PlannerSpec, UnwantedArguments
from corner_metadrive.request import in_parts, pieces
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.runs.run import Run
from corner_metadrive.workers.runner import Content, Runner

OF_THE_DATA = ("data_hash", "pool")  # in a run's record of its suite; known only where the scenarios were generated


def run_suite(
    suite: str | Path,
    planner: Any = "idm-mobil",
    *,
    baseline: Run | str | Path | None = None,
    scale: int | None = None,
    margin: dict[str, float] | None = None,
    unlike: bool = False,
    **options: Any,
) -> tuple[Run, Comparison]:
    """Drive and judge.

    suite: a built-in name, a TOML file, or the folder of a frozen suite or of a run.
    baseline: a run of the same suite. Its scenarios are driven, not new ones, and the suite's margins decide.
    scale, margin: the suite's scale, and some of its margins by name, in place of its own.
    unlike: the vehicle and the sensors may differ from the baseline's, to see what that costs.
    options: those of `RunOptions`. One that is also a key of the suite replaces it, but `seed` is only the planner's.
    """
    before = None if baseline is None else Run.open(baseline)
    drive_on = before is None or before.settings["drive_on"]  # an episode ends by the same rule as its baseline's
    # Figures of the ego are checked once they are joined to the suite's: a wheelbase may rely on its length.
    others = {name: value for name, value in options.items() if name not in EQUIPMENT}
    given, rules = RunOptions.of(others, aim="generated", drive_on=drive_on), open_suite(suite)
    if before is not None and is_built_in(suite):  # so that a flag changes one figure, and the baseline's others stay
        rules = rules.model_copy(update={name: before.settings[name] for name in EQUIPMENT})
    keys = {name: options.get(name) for name in ("split", *WORLD_OPTIONS)}
    keys |= {"data": _data_folder(given, rules), "scale": scale}
    keys = {name: value for name, value in keys.items() if value is not None}
    rules = rules.with_keys(str(suite), **keys).with_margins(margin)
    source = Run.open(rules.frozen) if rules.frozen and is_run(Path(rules.frozen)) else None
    _protect(given.out, before.path if before else None, rules.frozen)
    recipe = rules.recipe() if before is None else shared_recipe(suite, rules, before, keys, unlike)
    world = {name: recipe[name] for name in WORLD_OPTIONS}
    given = replace(given, data=rules.data, models=None, split=rules.split, **world)
    inherited = rules.planner_args | _unrecorded_arguments(source, planner)

    as_written = read_toml(suite_file(suite))["data"] if rules.data and "data" not in keys else None
    record = record_of(suite, rules, recipe) | ({"data_as_written": as_written} if rules.data else {})
    try:
        with Runner(planner, replace(given, planner_args=inherited | (given.planner_args or {}))) as runner:
            if before is None and rules.frozen is None:
                run = _run_generated(runner, rules, record)
            else:
                content = _stored(rules, before, record, _origin(rules, source))
                run = runner.run(content)
    except UnwantedArguments:
        # A run is a suite for any planner, and another one need not take the arguments of the one that made it.
        if not (source and inherited) or source.planner == PlannerSpec(planner).name:
            raise
        with Runner(planner, given) as runner:
            run = runner.run(content)
    return run, hold_to_limits(run, rules) if before is None else compare(before, run, rules, unlike=unlike)


def check_suite(suite: str | Path, planner: Any = "idm-mobil", **options: Any) -> Comparison:
    """Raise AssertionError, with the table and the replay commands, unless the verdict is pass.

    The options are those of `run_suite`. Without `out`, a run is kept only if it does not pass, in a temporary folder.
    """
    __tracebackhide__ = True  # pytest shows the caller's line, not these
    with ExitStack() as cleanup:
        if options.get("out") is None:
            options["out"] = tempfile.mkdtemp(prefix="corner-test-")
            cleanup.callback(shutil.rmtree, options["out"])
        withdraw_verdict(Path(options["out"]).expanduser(), None, "The latest check did not finish.")
        run, comparison = run_suite(suite, planner, **{"progress": False, **options})
        write_verdict(comparison, run.path)
        if comparison.verdict != "pass":
            cleanup.pop_all()
            raise AssertionError(f"{comparison.headline}\n\n{as_text(comparison)}")
    return comparison


def _data_folder(options: RunOptions, rules: Suite) -> str | None:
    """What replaces the suite's data. Recordings under borrowed models are a library of their own."""
    if options.models is None and isinstance(options.data, str | Path | None):
        return str(Path(options.data).expanduser().absolute()) if options.data else None
    from corner_metadrive.library.library import Library

    return str(Library.open(options.data or rules.data, models=options.models).path)


def _unrecorded_arguments(source: Run | None, planner: Any) -> dict[str, Any]:
    """Run format 1 did not keep a suite file's planner arguments apart. They hold for its own planner only."""
    record = source.settings.get("suite") if source and source.format == 1 else None
    same_planner = source and record and not record["built_in"] and source.planner == PlannerSpec(planner).name
    return source.settings["planner_args"] if source and same_planner else {}


def _origin(rules: Suite, source: Run | None) -> dict[str, Any]:
    """Driving a run's scenarios again, by the same rules, makes a run of the suite that it was made by."""
    record = source.settings.get("suite") if source else None
    if record is None or not rules.recipe().items() <= record["recipe"].items():
        return {}
    return {key: value for key, value in record.items() if key not in ("format", "limits", "margins", "planner_args")}


def _protect(out: str | Path | None, *sources: str | Path | None) -> None:
    if out is not None and Path(out).expanduser().resolve() in [Path(each).resolve() for each in sources if each]:
        raise InputError(f"{out} holds the scenarios that this test reads. Write the new run to another folder.")


def _stored(rules: Suite, baseline: Run | None, record: dict[str, Any], origin: dict[str, Any]) -> Content:
    notices = []
    if baseline and rules.data and rules.requests:
        notices = check_data(Path(rules.data), record["data_as_written"], baseline)
    if baseline and record["built_in"] and rules.recipe().keys() - record["recipe"].keys() - {"scale"}:
        notices += [f"{record['name']} has changed since the baseline, whose scenarios stand. A new one tests more."]
    folders = dict.fromkeys(Path(each).resolve() for each in (baseline and baseline.path, rules.frozen) if each)
    content, *others = map(frozen_content, folders)
    if others and others[0].settings != content.settings:
        raise InputError(
            f"The baseline drove other scenarios (content hash {content.settings['frozen_hash']}) than those in "
            f"{rules.frozen} ({others[0].settings['frozen_hash']}). Make a new baseline with this suite."
        )
    theirs = baseline.settings.get("suite", {}) if baseline else {}
    record = record | {key: theirs[key] for key in OF_THE_DATA if key in theirs} | origin
    return replace(content, notices=[*content.notices, *notices], settings={"suite": record} | content.settings)


def _run_generated(runner: Runner, rules: Suite, record: dict[str, Any]) -> Run:
    def run(content: Content) -> Run:
        of_the_data = record | content.settings["suite"]
        if rules.requests:
            of_the_data["data_hash"] = rules.data and data_hash(Path(rules.data))
        return runner.run(replace(content, settings=content.settings | {"suite": of_the_data}))

    generate = partial(_generated, runner, rules, record["built_in"])
    if not all(risk_named(block.grid().risk).built_in for block in rules.blocks()):
        return run(generate())  # the cache would not notice that a user's measure has changed
    made_of = {name: value for name, value in rules.recipe().items() if name not in ("data", "sensors")}
    made_of |= {"built_in": record["built_in"], "device": runner.options.device}
    made_of["library"] = runner.library.manifest["checksum"] if rules.requests else None
    cached = CachedScenarios(made_of, runner.options.ego)
    content = cached.content(generate)
    afresh = runner.options.overwrite or not (runner.folder / "scenarios").exists()  # or they may be older code's
    made = run(content)
    if afresh:
        cached.keep(content, made)
    return made


def _generated(runner: Runner, rules: Suite, built_in: bool) -> Content:
    designed, about_them = design_scenarios(rules, built_in)
    if not rules.requests:  # then no library is opened
        return Content(about_them, {"suite": {"pool": 0}}, frozen=pieces(designed))
    grids, notices = choose_requests(rules, runner.library, built_in)
    histories = {history.id: history for grid in grids for history in grid.histories}
    settings = {"suite": {"pool": len(runner.library.pool(rules.split))}} | runner.origin(histories.values())
    return Content([*notices, *about_them], settings, frozen=pieces(designed), requested=in_parts(grids))
