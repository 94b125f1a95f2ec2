"""The release gate: drive a planner through a suite, and judge the run."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corner_metadrive.campaign.compare import compare, judge
from corner_metadrive.campaign.conduct import Plan, conduct
from corner_metadrive.campaign.gate_baseline import check_data, data_hash, shared_recipe
from corner_metadrive.campaign.gate_verdict import Comparison
from corner_metadrive.campaign.job import Driving, make_job
from corner_metadrive.campaign.requests import in_parts
from corner_metadrive.campaign.run import Run
from corner_metadrive.campaign.suite import Suite, read_toml
from corner_metadrive.campaign.suite_frozen import Frozen, is_run, open_suite, record_of, suite_file
from corner_metadrive.campaign.suite_requests import choose_requests
from corner_metadrive.campaign.sweep import sample_settings
from corner_metadrive.errors import InputError
from corner_metadrive.planning.loading import PlannerSpec, UnwantedArguments

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

OF_THE_DATA = ("data_hash", "pool")  # in a run's record of its suite; known only where the scenarios were generated


def run_suite(
    suite: str | Path,
    planner: Any = "idm-mobil",
    *,
    baseline: Run | str | Path | None = None,
    planner_args: dict[str, Any] | None = None,
    data: str | Path | None = None,
    split: str | None = None,
    scale: int | None = None,
    margin: dict[str, float] | None = None,
    seed: int = 0,
    sim: str = "metadrive",
    timeout: float = Driving.timeout,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "cpu",
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> tuple[Run, Comparison]:
    """Drive and judge. The arguments that `sweep` also has mean the same here.

    suite: a built-in name, a TOML file, or the folder of a frozen suite or of a run.
    baseline: a run of the same suite. Its scenarios are driven, not new ones, and the suite's margins decide.
    data, split, scale: in place of the suite's own.
    margin: some margins by name, in place of the suite's own.
    seed: of the planner's random numbers. The suite's own seed chooses the histories.
    """
    given_data = str(Path(data).expanduser().absolute()) if data else None
    rules = open_suite(suite).with_keys(str(suite), data=given_data, split=split, scale=scale).with_margins(margin)
    before = None if baseline is None else Run.open(baseline)
    source = Run.open(rules.frozen) if rules.frozen and is_run(Path(rules.frozen)) else None
    _protect(out, before.path if before else None, rules.frozen)
    recipe = rules.recipe() if before is None else shared_recipe(suite, rules, before)
    inherited_arguments = rules.planner_args | _unrecorded_arguments(source, planner)
    spec = PlannerSpec(planner, inherited_arguments | (planner_args or {}))
    spec.fingerprint()  # a mistyped file is refused before any fitting
    drive_on = before is None or before.settings["drive_on"]  # an episode ends by the same rule as its baseline's
    driving = Driving(sim, recipe["traffic"], recipe["physics"], timeout=timeout, seed=seed, drive_on=drive_on)

    as_written = read_toml(suite_file(suite))["data"] if rules.data and not data else None
    record = record_of(suite, rules, recipe) | ({"data_as_written": as_written} if rules.data else {})
    if before is None and rules.frozen is None:
        plan, library = _generated(rules, record, device)
    else:
        notices = check_data(Path(rules.data), as_written, before) if before and rules.data else []
        inherited = before.settings.get("suite", {}) if before else {}
        record |= {key: inherited[key] for key in OF_THE_DATA if key in inherited} | _origin(rules, source)
        plan, library = _frozen(rules, before, {"suite": record}), None
        plan = replace(plan, notices=[*plan.notices, *notices])
    drive = partial(conduct, out=out, overwrite=overwrite, resume=resume, workers=workers, ray=ray, progress=progress)
    try:
        run = drive(plan, spec, make_job(spec, driving, library, device))
    except UnwantedArguments:
        # A run is a suite for any planner, and another one need not take the arguments of the one that made it.
        if not (source and inherited_arguments) or source.planner == spec.name:
            raise
        spec = PlannerSpec(planner, planner_args)
        run = drive(plan, spec, make_job(spec, driving))
    return run, judge(run, rules) if before is None else compare(before, run, rules)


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


def _frozen(rules: Suite, baseline: Run | None, settings: dict[str, Any]) -> Plan:
    folders = dict.fromkeys(Path(each).resolve() for each in (baseline and baseline.path, rules.frozen) if each)
    frozen, *others = map(Frozen.open, folders)
    if others and others[0].hash != frozen.hash:
        raise InputError(
            f"The baseline drove other scenarios (content hash {frozen.hash}) than those in {rules.frozen} "
            f"({others[0].hash}). Make a new baseline with this suite."
        )
    return Plan(frozen.notices, settings | {"frozen_hash": frozen.hash}, frozen=frozen.parts)


def _generated(rules: Suite, record: dict[str, Any], device: str) -> "tuple[Plan, Library]":
    from corner_metadrive.library.library import Library

    library = Library.open(rules.data, device=device)
    requests, notices = choose_requests(rules, library, record["built_in"])
    histories = {history.id: history for request in requests for history in request.histories}
    record = record | {"pool": len(library.pool(rules.split)), "data_hash": rules.data and data_hash(Path(rules.data))}
    settings = {"suite": record} | sample_settings(library, list(histories.values()), rules.split)
    return Plan(notices, settings, requested=in_parts(requests)), library
