"""How often a planner would fail in natural traffic: its failures at each demand, weighed by how often that comes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.options import RunOptions
from corner_metadrive.request import RequestGrid, in_parts
from corner_metadrive.risk.precursors import precursors
from corner_metadrive.risk.yardstick import tracks_of
from corner_metadrive.runs.events import BROKEN, EVENTS, FAILURES
from corner_metadrive.runs.folder import RATES
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import HORIZON, Floats, History
from corner_metadrive.sim.resizing import suits
from corner_metadrive.studies.allocation import Allocation, Candidates
from corner_metadrive.studies.coping import TOLERANCE, Coping, check_tolerance
from corner_metadrive.studies.rates import STARTS, Weighing
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.runner import Content, Runner

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

DEFAULT_EPISODES = 4000
WEIGHTED = "moment"  # the run's request: not "recorded", which would pass for a fair sample

ASSUMPTIONS = f"""\
Rates are per episode of {HORIZON:g} s, with 95 % intervals over clusters of traffic. They assume that
- the library's recordings, in their mix of kinds of traffic, stand for the traffic that you care about;
- the other drivers do what they were recorded doing, unless reactive traffic makes them brake;
- the planner would be where the recorded drivers were. It takes over from one in each episode, so a rate by distance
  leaves out the gaps that it would keep of its own accord, and whatever builds up over longer than an episode.
Calm moments are driven sparsely. A failure there that is rarer than {{unseen}} can be missed altogether.
The run favours danger: its own summary is not a rate in natural traffic."""


@dataclass(frozen=True)
class Estimate:
    """`rates` has a row per event. `weights` says how many moments each episode of `run` stands for."""

    rates: pl.DataFrame
    coping: Coping
    weights: Floats
    unseen: float  # the rate that a failure in calm moments may have, and yet show in no episode
    run: Run

    def __str__(self) -> str:
        episodes = self.run.episodes
        title = f"{self.run.planner}: {len(episodes):,} episodes, which stand for {self.weights.sum():,.0f} moments"
        headings = ["Event", "Episodes\nwith it", "Rate\n%", "Interval\n%", "Per\n1,000 km", "Interval"]
        lines = [*self.run.notices, title, f"It {self.coping.answer}.", "", str(self.coping), ""]
        lines += [text_table(headings, map(_cells, self.rates.iter_rows(named=True))), ""]
        if broken := len(episodes.filter(BROKEN)):
            lines += [
                f"{broken} episodes could not be driven. They are failures in the curve, and in none of the rates."
            ]
        return "\n".join([*lines, ASSUMPTIONS.format(unseen=f"{100 * self.unseen:.2f} %")])


def estimate(
    planner: Any = "idm-mobil",
    *,
    histories: int = DEFAULT_EPISODES,
    failure: str = "at_fault",
    tolerance: float = TOLERANCE,
    **options: Any,
) -> Estimate:
    """Drive the recorded futures of so many of the library's moments, chosen to pin down how often `failure` happens.

    `options` are those of `RunOptions`.
    """
    check_choice("failure", failure, FAILURES)
    count, tolerance = check_count("histories", histories), check_tolerance(tolerance)
    with Runner(planner, RunOptions.of(options, aim="generated", drive_on=False)) as runner:
        library = runner.library
        moments, candidates = candidates_of(library, runner.options.split, runner.options.ego)
        allocation = Allocation(candidates, count, runner.options.seed)

        def parts(rows: np.ndarray) -> list[list[RequestGrid]]:
            return in_parts([RequestGrid([moments[row] for row in rows])]) if len(rows) else []

        def second_stage(episodes: pl.DataFrame) -> np.ndarray:
            return allocation.second(episodes.select(FAILURES[failure]).to_series().to_numpy().astype(float))

        settings = runner.origin(moments[row] for row in allocation.first) | {"estimate": failure, "episodes": count}
        content = Content(
            library.notices, settings, requested=parts(allocation.first), label=lambda _: WEIGHTED,
            then=lambda episodes: parts(second_stage(episodes)),
        )  # fmt: skip
        run = runner.run(content, reuse=True)
    if len(allocation.driven) < len(run.episodes):  # it was finished already, so no second stage was chosen
        second_stage(run.episodes.head(len(allocation.first)))
    if run.episodes["history"].to_list() != [moments[row].id for row in allocation.driven]:
        raise InputError(f"{run.path} holds other episodes than this estimate would choose now. Give --overwrite.")
    if len(run.episodes.filter(BROKEN)) == len(run.episodes):
        raise InputError(f"No episode could be driven, so there is no estimate: {run.episodes['error'][0]}")
    episodes, counted = run.episodes.with_columns(weight=allocation.weights), library.tally(runner.options.split)
    write_table(run.path / RATES, rates := _rates(episodes.filter(~BROKEN), counted))
    weighing, bands = _weighing(episodes, counted), np.searchsorted(STARTS, episodes["demand"], side="right")
    curve = episodes.select("demand", "cluster", failed=FAILURES[failure], weight=weighing.weights, band=bands)
    coping, unseen = Coping.of(curve, failure, tolerance, library.exposure), weighing.share(np.zeros(len(episodes)))[2]
    return Estimate(rates, coping, weighing.weights, unseen, run)


def candidates_of(library: "Library", split: str, ego: Vehicle = RECORDED_EGO) -> tuple[list[History], Candidates]:
    moments, histories, signs = library.moments_of(split), [], []
    rows = np.array([row for row in moments.rows_of(split) if ego == RECORDED_EGO or suits(moments[row], ego)], int)
    if not len(rows):
        raise InputError(f"{library.source.name} has no moments for this ego on the {split} side. Fit more recordings.")
    for row in rows:
        histories.append(history := moments[row])
        tracks = tracks_of(history.positions, moments.future(row))
        signs.append(precursors(tracks, history.velocities[0, -1, 0], history.sizes.copy()))
    clusters = np.unique([history.cluster for history in histories], return_inverse=True)[1]
    return histories, Candidates(moments.weights[rows], moments.demands[rows], np.array(signs), clusters)


def _weighing(episodes: pl.DataFrame, counted: pl.DataFrame) -> Weighing:
    demands, weights, clusters = (episodes[name].to_numpy() for name in ("demand", "weight", "cluster"))
    return Weighing(demands, weights, clusters, counted)


def _rates(driven: pl.DataFrame, counted: pl.DataFrame) -> pl.DataFrame:
    """A row for each event: its rate by episode and by distance, with intervals, and how many episodes had it."""
    weighing, rows = _weighing(driven, counted), []
    metres = max(float(np.average(driven["progress"].abs(), weights=weighing.weights)), 1e-9)
    for event, happens in (EVENTS | {"fault": FAILURES["fault"]}).items():
        happened = driven.select(happens).to_series().to_numpy()
        shares = dict(zip(("rate", "low", "high"), weighing.share(happened), strict=True))
        by_distance = {f"{name}_per_1000_km": share * 1e6 / metres for name, share in shares.items()}
        rows.append({"event": event, **shares, **by_distance, "episodes": int(happened.sum())})
    return pl.DataFrame(rows)


def _cells(row: dict[str, Any]) -> list[str]:
    rate, low, high = (f"{100 * row[name]:.3f}" for name in ("rate", "low", "high"))
    each, least, most = (f"{row[f'{name}_per_1000_km']:,.1f}" for name in ("rate", "low", "high"))
    return [row["event"], str(row["episodes"]), rate, f"{low} to {high}", each, f"{least} to {most}"]
