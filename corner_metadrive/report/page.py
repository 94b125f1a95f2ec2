"""The report: one HTML file that needs nothing else."""

import shlex
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.gate.checks import cases
from corner_metadrive.gate.verdict import Case, Comparison, grouped
from corner_metadrive.notices import caption
from corner_metadrive.render import palette
from corner_metadrive.report import curves, playback
from corner_metadrive.report.coverage import coverage_rows
from corner_metadrive.report.families import OUTCOMES, families_of
from corner_metadrive.report.table import in_order, table_data
from corner_metadrive.report.terms import terms_in
from corner_metadrive.runs.events import BROKEN, COLLIDED, CUT_SHORT, FAILURE
from corner_metadrive.runs.findings import scripted_followers
from corner_metadrive.runs.folder import REPORT
from corner_metadrive.runs.run import Run
from corner_metadrive.runs.situations import KINDS, not_held
from corner_metadrive.runs.summary import median_rarity
from corner_metadrive.scene import DT
from corner_metadrive.storage import write_whole

PAGE_BYTES = 9_800_000
LEAST_FOR_PLAYING = 2_000_000  # bytes, however long the table is

# Columns of the summary, a table of each kind: heading, scale and digits.
MET = {
    "request_met": ("Generated as asked (%)", 100, 1),
    "at_request": ("Met within 0.05 (%)", 100, 1),
    "no_encounter": ("No encounter (%)", 100, 1),
    "median_percentile": ("Median percentile met", 1, 3),
    "median_pet": ("Median PET (s)", 1, 3),
    "pet_under_1s": ("PET under 1 s (%)", 100, 1),
}
HAPPENED = {
    "collision": ("All collisions (%)", 100, 2),
    "rear_collision": ("Rear collisions in the script (%)", 100, 2),
    "at_fault": ("At fault (%)", 100, 2),
    "avoidable": ("Avoidable (%)", 100, 2),
    "preventable": ("Avoided by the careful driver (%)", 100, 2),
    "off_road": ("Off road (%)", 100, 2),
    "takeover_brake": ("Hard brakes at takeover (%)", 100, 2),
    "later_brake": ("Hard brakes later in the script (%)", 100, 2),
    "rear_tet": ("Rear TET (s)", 1, 3),
}
MEASURES = MET | HAPPENED
AGAINST_P = ("rear_collision", "later_brake", "median_pet", "rear_tet")
UNFOLDING = {
    "rear_tet_time": "Approached from behind with a TTC under 3 s, so far (%)",
    "later_brake_time": "Had a hard brake after the takeover, so far (%)",
}


def write_report(run: Run | str | Path, comparison: Comparison | None = None) -> Path:
    """Write RUN/report.html. Without a `comparison`, it shows the verdict stored in the run, if there is one."""
    run = Run.open(run)
    comparison = comparison or Comparison.load(run.path)
    failures = comparison.failures if comparison else cases(run.episodes.filter(FAILURE), run.replay_command)
    baseline, episodes = _baseline(run, comparison), in_order(run, [case.episode_id for case in failures])
    loader = jinja2.PackageLoader(__package__, "web")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals["terms_in"] = terms_in
    gap = uuid.uuid4().hex  # where the tracks go, once it is known how much room the rest leaves
    content = _findings(run, comparison, baseline, episodes, failures) | _figures(run, comparison, baseline)
    page = templates.get_template("report.html").render(content, tracks=gap).encode(errors="replace")

    driven = episodes.with_row_index("rank").filter(~BROKEN)
    ranks = dict(driven.select("row", "rank").iter_rows())
    packed = playback.playable(run, baseline, list(ranks), max(PAGE_BYTES - len(page), LEAST_FOR_PLAYING))
    tracks = templates.from_string("{{ tracks | tojson }}").render(tracks={ranks[row]: packed[row] for row in packed})
    write_whole(run.path / REPORT, page.replace(gap.encode(), tracks.encode()))
    return run.path / REPORT


def _baseline(run: Run, comparison: Comparison | None) -> Run | None:
    """The run that the verdict was against, if it is still where it was, and unchanged."""
    if comparison and (place := comparison.baseline_run):
        with suppress(InputError, OSError):
            baseline = Run((run.path.resolve() / place.folder).resolve())
            return baseline if baseline.manifest["checksum"] == place.checksum else None
    return None


def _findings(
    run: Run, comparison: Comparison | None, baseline: Run | None, episodes: pl.DataFrame, failures: tuple[Case, ...]
) -> dict[str, Any]:
    """What failed, and what the scripts need to show it."""
    patterns = comparison.patterns if comparison else run.patterns
    words = "failures" if comparison is None or comparison.baseline is None else "new failures"
    listed = {"new": (words, [case.episode_id for case in failures])}
    listed["fixed"] = "fixed since the baseline", _own_ids(comparison.fixes if comparison else (), baseline, run)
    failed = pl.col("episode_id").is_in(listed["new"][1])
    counted = failed if comparison else CUT_SHORT | COLLIDED
    player = {"commands": _commands(run, baseline), "dt": DT, "stride": playback.STRIDE, "units": playback.UNITS}
    player["colours"] = {name: colour for name, colour in vars(palette).items() if name.isupper() and name[0] != "_"}
    return {
        "run": run,
        "comparison": comparison,
        "baseline": baseline,
        "source": caption(run.notices),
        "patterns": patterns,
        "failures": grouped(failures),
        "failing_histories": episodes.filter(failed)["history"].n_unique(),
        "followers": scripted_followers(episodes, run.settings["traffic"]),
        "kinds": list(KINDS),
        "coverage": coverage_rows(episodes, episodes.filter(counted)),
        "not_held": not_held(episodes),
        "data": table_data(episodes, listed, patterns) | player,
    }


def _own_ids(fixes: tuple[Case, ...], baseline: Run | None, run: Run) -> list[str]:
    """A fix is named by its id in the baseline, which an earlier release may have spelt otherwise."""
    ours = dict(zip((baseline or run).episodes["episode_id"], run.episodes["episode_id"], strict=True))
    return [ours.get(case.episode_id, case.episode_id) for case in fixes]


def _commands(run: Run, baseline: Run | None) -> dict[str, list[str]]:
    """Each in two parts, between which the page puts an episode's id. They work from any folder."""
    gap = uuid.uuid4().hex
    versus = [] if baseline is None else ["--versus", str(baseline.path)]
    render = shlex.join(["corner", "render", str(run.path.resolve()), "--episode", gap, *versus])
    return {"replay": run.replay_command(gap, anywhere=True).split(gap), "render": render.split(gap)}


def _figures(run: Run, comparison: Comparison | None, baseline: Run | None) -> dict[str, Any]:
    """The tables and the charts. How a planner fares along p is a sweep's question, and not a gate's."""
    episodes, summary, of_a_sweep = run.episodes, run.summary(), []
    if comparison is None and "suite" not in run.settings:
        kind = pl.col("request").str.replace(r"=\S+", "")
        by_kind = summary.with_columns(kind=kind)
        of_a_sweep += [curves.against_p(by_kind, name, *MEASURES[name][:2]) for name in AGAINST_P]
        of_a_sweep += [curves.percentile_met(by_kind)]
        of_a_sweep += [curves.unfolding(episodes, name, title) for name, title in UNFOLDING.items()]
    known = {name: look for name, look in MEASURES.items() if summary[name].is_not_null().any()}
    return {
        "crashes": curves.crashes_by_demand(episodes, None if baseline is None else baseline.episodes),
        "curves": [chart for chart in of_a_sweep if chart],
        "families": families_of(episodes),
        "outcomes": OUTCOMES,
        "summary": summary.to_dicts(),
        "median_rarity": median_rarity,
        "met": {name: look for name, look in known.items() if name in MET},
        "happened": {name: look for name, look in known.items() if name in HAPPENED},
    }
