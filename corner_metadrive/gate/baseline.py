"""Whether a baseline is a run of the suite that it is given with, and on the same traffic."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from corner_metadrive.equipment import EQUIPMENT
from corner_metadrive.errors import InputError
from corner_metadrive.gate.compare import ON_PURPOSE, differences
from corner_metadrive.gate.frozen import is_built_in
from corner_metadrive.gate.suite import Suite
from corner_metadrive.runs.run import Run
from corner_metadrive.scene import DESIGNED, History

SHOWN = 8  # differences


def shared_recipe(name: str | Path, suite: Suite, baseline: Run, given: Iterable[str], unlike: bool) -> dict[str, Any]:
    """The baseline's recipe, once it is known to be the suite's with its `given` keys. `check_data` does the data.

    With `unlike`, it has the suite's vehicle and sensors.
    """
    record, ours = baseline.settings.get("suite"), suite.recipe()
    own = f"To test on the baseline's own scenarios, give its folder as the suite: corner test {baseline.path} ..."
    if suite.frozen is not None:
        theirs = {key: baseline.settings[key] for key in ours}
    elif record is None:
        raise InputError(f"The baseline {baseline.path} is a sweep, not a run of the suite {name}. {own}")
    elif is_built_in(name) and record["built_in"] and record["name"] == name:
        # A later release may ask for other scenarios under the same name. The baseline's stand.
        theirs = record["recipe"]
        ours = theirs | {key: ours[key] for key in ("data", "split", *given) if key in ours}
    else:
        theirs = record["recipe"]
    if ours.get("data") and theirs.get("data"):
        ours["data"] = theirs["data"]  # a folder's name says nothing
    equipment = {name: ours.pop(name) for name in EQUIPMENT}
    of_scenarios = {key: value for key, value in theirs.items() if key not in EQUIPMENT}
    if found := differences(of_scenarios, ours, "the baseline", "the suite"):
        more = f"; and {len(found) - SHOWN} more" if len(found) > SHOWN else ""
        raise InputError(
            f"The baseline {baseline.path} is of another suite than {name}: {'; '.join(found[:SHOWN])}{more}. "
            f"Make a new baseline with this suite. {own}"
        )
    found = differences({name: theirs[name] for name in EQUIPMENT}, equipment, "the baseline", "this run")
    if found and not unlike:
        raise InputError(f"The baseline {baseline.path} is not like this run: {'; '.join(found)}. {ON_PURPOSE}")
    return dict(record["recipe"] if record else theirs) | equipment


def data_hash(data: Path) -> str:
    """Tells one library, or one set of recordings, from any other."""
    from corner_metadrive.library import store
    from corner_metadrive.library.library import Library

    return Library.open(data).id if store.is_library(data) else store.recordings_key(data)


def check_data(data: Path, as_written: str | None, baseline: Run) -> list[str]:
    """Refuse other traffic than the baseline's, and return notices. `as_written`: by a suite file, if one names it."""
    from corner_metadrive.library import store
    from corner_metadrive.library.library import Library

    record = baseline.settings["suite"]
    own = f"To test on the baseline's scenarios, give its folder as the suite: corner test {baseline.path} ..."
    if not data.exists():
        # A baseline outlives its library, as long as the suite still names the same one.
        if (
            as_written
            and record.get("data_as_written", as_written) == as_written
            and data.name == record["recipe"]["data"]
        ):
            return [f"{data} is not here, so it was not checked against the baseline's data."]
        raise InputError(f"The data {data} does not exist. {own}")
    if data_hash(data) == record.get("data_hash"):
        return []
    # Recordings that are known to differ are not fitted just to be refused.
    if store.is_library(data) or record.get("data_hash") in (None, baseline.settings.get("library")):
        library = Library.open(data)
        if library.id == baseline.settings.get("library"):
            return []
        # By their motion, since the baseline's ego may have another size.
        natural = (played.scenario for played in baseline.played() if played.scenario.kind != DESIGNED)
        keys = {_motion(scenario.history) for scenario in natural}
        pools = (library.pool(split) for split in ("test", "dev") if library.manifest["clips"][split])
        held = {_motion(history) for pool in pools for history in pool}
        if keys <= held or (library.exposure and keys <= held | set(map(_motion, library.levels.moments))):
            return [f"{data} has been fitted again since the baseline, whose scenarios were driven as they are."]
    raise InputError(
        f"The baseline {baseline.path} was made from other data than {data} holds now. "
        f"Make a new baseline with this data. {own}"
    )


def _motion(history: History) -> int:
    return hash(history.positions.tobytes())
