"""A suite as one test."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from corner_metadrive.campaign.gate import run_suite
from corner_metadrive.campaign.gate_output import as_text, withdraw_verdict, write_verdict
from corner_metadrive.campaign.gate_verdict import Comparison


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
