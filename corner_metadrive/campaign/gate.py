"""The release gate: drive a planner through a suite, and judge the run."""

from pathlib import Path
from typing import Any

from corner_metadrive.campaign.compare import compare, differences, judge
from corner_metadrive.campaign.conduct import Plan, conduct
from corner_metadrive.campaign.gate_verdict import Comparison
from corner_metadrive.campaign.job import Driving, Job, make_job
from corner_metadrive.campaign.requests import in_parts
from corner_metadrive.campaign.run import Run
from corner_metadrive.campaign.suite import Suite, parse_suite
from corner_metadrive.campaign.suite_frozen import Frozen, is_built_in, is_run, open_suite, record_of
from corner_metadrive.campaign.suite_requests import choose_requests
from corner_metadrive.campaign.sweep import sample_settings
from corner_metadrive.errors import InputError
from corner_metadrive.planning.loading import PlannerSpec


def run_suite(
    suite: str | Path,
    planner: Any = "idm-mobil",
    *,
    baseline: Run | str | Path | None = None,
    planner_args: dict[str, Any] | None = None,
    data: str | Path | None = None,
    split: str | None = None,
    seed: int = 0,
    sim: str = "metadrive",
    timeout: float = Driving.timeout,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "cpu",
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> tuple[Run, Comparison]:
    """Drive and judge. The arguments that `sweep` also has mean the same here.

    suite: a built-in name, a TOML file, or the folder of a frozen suite or of a run.
    baseline: a run of the same suite. Its scenarios are driven, not new ones, and the suite's margins decide.
    data, split: in place of the suite's own.
    seed: of the planner's random numbers. The suite's own seed chooses the histories.
    """
    rules = _with(open_suite(suite), suite, data=str(Path(data).expanduser().absolute()) if data else None, split=split)
    before = None if baseline is None else Run.open(baseline)
    _protect(out, before.path if before else None, rules.frozen)
    recipe = rules.recipe() if before is None else _shared_recipe(suite, rules, before)
    spec = PlannerSpec(planner, rules.planner_args | (planner_args or {}))
    spec.fingerprint()  # a mistyped file is refused before any fitting
    driving = Driving(sim, recipe["traffic"], recipe["physics"], timeout=timeout, seed=seed)

    settings = {"suite": record_of(suite, rules, recipe) | _origin(rules)}
    if before is None and rules.frozen is None:
        plan, job = _generated(rules, settings, spec, driving, device)
    else:
        plan, job = _frozen(rules, before, settings), make_job(spec, driving)
    run = conduct(plan, spec, job, out=out, overwrite=overwrite, workers=workers, ray=ray, progress=progress)
    return run, judge(run, rules) if before is None else compare(before, run, rules)


def _with(rules: Suite, name: str | Path, **overrides: str | None) -> Suite:
    given = {key: value for key, value in overrides.items() if value}
    return parse_suite(rules.model_dump(exclude_unset=True) | given, str(name)) if given else rules


def _origin(rules: Suite) -> dict[str, Any]:
    """Driving a run's scenarios again, by the same rules, makes a run of the suite that it was made by."""
    if rules.frozen is None or not is_run(Path(rules.frozen)):
        return {}
    record = Run.open(rules.frozen).settings.get("suite")
    if record is None or not rules.recipe().items() <= record["recipe"].items():
        return {}
    return {key: record[key] for key in ("name", "built_in", "recipe")}


def _protect(out: str | Path | None, *sources: str | Path | None) -> None:
    if out is not None and Path(out).expanduser().resolve() in [Path(each).resolve() for each in sources if each]:
        raise InputError(f"{out} holds the scenarios that this test reads. Write the new run to another folder.")


def _shared_recipe(name: str | Path, rules: Suite, baseline: Run) -> dict[str, Any]:
    """The baseline's recipe, once it is known to be the suite's."""
    record, ours = baseline.settings.get("suite"), rules.recipe()
    own = f"To test on the baseline's own scenarios, give its folder as the suite: corner test {baseline.path} ..."
    if rules.frozen is not None:
        theirs = {key: baseline.settings[key] for key in ours}
    elif record is None:
        raise InputError(f"The baseline {baseline.path} is a sweep, not a run of the suite {name}. {own}")
    elif is_built_in(name) and record["built_in"] and record["name"] == name:
        # A later release may ask for other scenarios under the same name. The baseline's stand.
        theirs = record["recipe"]
        ours = theirs | {key: ours[key] for key in ("data", "split")}
    else:
        theirs = record["recipe"]
    if found := differences(theirs, ours, "the baseline", "the suite"):
        more = f"; and {len(found) - 8} more" if len(found) > 8 else ""
        raise InputError(
            f"The baseline {baseline.path} is of another suite than {name}: {'; '.join(found[:8])}{more}. "
            f"Make a new baseline with this suite. {own}"
        )
    return dict(record["recipe"] if record else theirs)


def _frozen(rules: Suite, baseline: Run | None, settings: dict[str, Any]) -> Plan:
    folders = dict.fromkeys(Path(each).resolve() for each in (baseline and baseline.path, rules.frozen) if each)
    frozen, *others = map(Frozen.open, folders)
    if others and others[0].hash != frozen.hash:
        raise InputError(
            f"The baseline drove other scenarios (content hash {frozen.hash}) than those in {rules.frozen} "
            f"({others[0].hash}). Make a new baseline with this suite."
        )
    return Plan(frozen.notices, settings | {"frozen_hash": frozen.hash}, frozen=frozen.parts)


def _generated(
    rules: Suite, settings: dict[str, Any], spec: PlannerSpec, driving: Driving, device: str
) -> tuple[Plan, Job]:
    from corner_metadrive.library.library import Library

    library = Library.open(rules.data, device=device)
    requests, notices = choose_requests(rules, library, settings["suite"]["built_in"])
    histories = {history.id: history for request in requests for history in request.histories}
    settings = settings | sample_settings(library, list(histories.values()), rules.split)
    return Plan(notices, settings, requested=in_parts(requests)), make_job(spec, driving, library, device)
