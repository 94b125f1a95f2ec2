"""How often events would happen in natural traffic, from a sweep that oversamples the tail (paper section 6).

Under a calibrated reference a natural future's percentile is uniform, so a stratum of p weighs as much as it is wide.
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError, check_count
from corner_metadrive.options import RunOptions
from corner_metadrive.request import RequestGrid, check_episodes, in_parts
from corner_metadrive.risk.scores import expected_pit
from corner_metadrive.runs.events import EVENTS
from corner_metadrive.runs.folder import RATES
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import HORIZON, RECORDED, Floats, Scenario
from corner_metadrive.stats import cluster_means, half_width, share_bounds
from corner_metadrive.text_table import text_table
from corner_metadrive.workers.runner import Content, Runner

EDGES = np.array([0.0, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0])
WIDTHS = np.diff(EDGES)
STRATA = [f"p={low:g}-{high:g}" for low, high in pairwise(EDGES)]
RESOLUTION = 1e-6  # of the percentiles that are drawn
DEFAULT_HISTORIES = 500
COUNTABLE = 10  # recorded episodes with the event; with fewer, they cannot check the estimate

ASSUMPTIONS = f"""\
Rates are per episode of {HORIZON:g} s, with 95 % intervals over clusters of histories. They assume that
- the held-out histories stand for the traffic that you care about;
- the reference is calibrated, so that the percentile of a natural future is uniform;
- generated futures are like the natural ones of the same percentile, in all that matters to the event;
- the other drivers keep to the traffic model, whatever the planner does.
The intervals cover sampling only. Replaying the recorded futures checks the second and the third."""


@dataclass(frozen=True)
class Estimate:
    """`rates` has a row per event. `strata` has one per event and stratum, to show where a disagreement arises."""

    rates: pl.DataFrame
    strata: pl.DataFrame
    run: Run

    def __str__(self) -> str:
        episodes, recorded = self.run.episodes, self.run.episodes["p"].null_count()
        title = f"{self.run.planner}: {len(episodes) - recorded} generated, {recorded} recorded"
        lines = [*self.run.notices, title, ""]
        headings = ["Event", "Estimate\n%", "Interval\n%", "Recorded\n%", "Recorded\nevents", "Check"]
        lines += [text_table(headings, map(_cells, self.rates.iter_rows(named=True)))]
        for row in self.rates.filter(~pl.col("check").is_in(["agrees", "too rare"])).iter_rows(named=True):
            lines += ["", _explanation(row, self.strata.filter(event=row["event"]))]
        counts = {
            "episodes could not be driven, and are left out": (episodes["status"] != "ok").sum(),
            "requests were missed, and count in the stratum that was asked for": (~episodes["request_met"]).sum(),
            "requests had a target of 0 s, and count as the crashes that they script": episodes["scripted_crash"].sum(),
        }
        return "\n".join([*lines, "", *(f"{count} {what}." for what, count in counts.items() if count), ASSUMPTIONS])


def estimate(planner: Any = "idm-mobil", *, histories: int | None = None, draws: int = 1, **options: Any) -> Estimate:
    """Drive `draws` futures in each stratum of each sampled history, and all the recorded futures of the pool.

    `options` are those of `RunOptions`.
    """
    draws = check_count("draws", draws)
    with Runner(planner, RunOptions.of(options, aim="generated", drive_on=False)) as runner:
        library, random = runner.library, np.random.default_rng(runner.options.seed)
        pool = library.pool(runner.options.split)
        count = min(DEFAULT_HISTORIES, len(pool)) if histories is None else histories
        check_episodes(len(pool) + check_count("histories", count, most=len(pool)) * draws * len(STRATA))
        # Not the balanced sample of a sweep: that would give rare kinds of history too much weight.
        chosen = [pool[int(index)] for index in np.sort(random.choice(len(pool), count, replace=False))]
        grids = [RequestGrid(list(pool))]
        for history, draw in product(chosen, range(draws)):
            percentiles = random.uniform(EDGES[:-1] + RESOLUTION, EDGES[1:] - RESOLUTION).round(6)
            grids.append(RequestGrid([history], "p", percentiles.tolist(), [draw]))
        settings = runner.origin(chosen) | {"strata": EDGES.tolist(), "draws": draws}
        notices = library.notices + library.tail_notices([EDGES[-2:].mean()])
        run = runner.run(Content(notices, settings, requested=in_parts(grids), label=_stratum), reuse=True)
    result = Estimate(*weigh(run.episodes), run)
    write_table(run.path / RATES, result.rates)
    return result


def weigh(episodes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables of an `Estimate`, from episodes whose requests are the strata and the recorded futures."""
    driven = episodes.filter(status="ok")
    member = driven["request"].to_numpy()[:, None] == np.array([*STRATA, RECORDED])
    if not member.any(axis=0).all():
        raise InputError(f"Too few episodes could be driven for an estimate: {episodes['error'].drop_nulls()[0]}")
    recorded, clusters = member[:, -1], driven["cluster"].to_numpy()
    sampled_clusters, sampled_histories = (driven[name].filter(~recorded).n_unique() for name in ("cluster", "history"))
    # Each recorded future's share in each stratum: one at an atom is spread over the percentiles that it may have.
    low, high = (driven[f"generated_percentile_{end}"].to_numpy()[recorded] for end in ("low", "high"))
    natural = np.diff(expected_pit(low, high, EDGES[1:-1]), prepend=0.0, append=1.0)

    rates, strata = [], []
    for event, happens in EVENTS.items():
        happened = driven.select(happens.cast(pl.Float64)).to_series().to_numpy()
        values = np.where(member, happened[:, None], np.nan)
        means, resampled = np.nanmean(values, axis=0), cluster_means(values, clusters)
        rate, count, rates_resampled = float(means[:-1] @ WIDTHS), happened[recorded].sum(), resampled[:, :-1] @ WIDTHS
        bounds = share_bounds(rate, half_width(rates_resampled, sampled_clusters), sampled_histories)
        # Both come from the same traffic, so their difference is known better than either.
        margin = half_width(rates_resampled - resampled[:, -1], sampled_clusters)
        check = "agrees" if abs(rate - means[-1]) <= margin else "agrees, but biased"
        check = check if bounds[0] <= means[-1] <= bounds[1] else "DISAGREES"
        rates.append(
            {
                "event": event,
                "rate": rate,
                "low": bounds[0],
                "high": bounds[1],
                "recorded": means[-1],
                "recorded_events": int(count),
                "recorded_clusters": len(set(clusters[recorded & (happened > 0)])),
                "check": "too rare" if count < COUNTABLE else check,
                "difference_margin": margin,
            }
        )
        strata.append(_by_stratum(event, means[:-1], natural, happened[recorded]))
    return pl.DataFrame(rates), pl.concat(strata)


def _by_stratum(event: str, generated: Floats, natural: Floats, happened: Floats) -> pl.DataFrame:
    with np.errstate(invalid="ignore"):
        recorded = happened @ natural / natural.sum(axis=0)
    columns = {"weight": WIDTHS, "recorded_weight": natural.mean(axis=0), "rate": generated, "recorded": recorded}
    return pl.DataFrame({"event": event, "stratum": STRATA, **columns}).fill_nan(None)


def _stratum(scenario: Scenario) -> str:
    return RECORDED if scenario.p is None else STRATA[int(np.searchsorted(EDGES, scenario.p)) - 1]


def _cells(row: dict[str, Any]) -> list[str]:
    rate, low, high, recorded = (f"{100 * row[name]:.2f}" for name in ("rate", "low", "high", "recorded"))
    return [row["event"], rate, f"{low} to {high}", recorded, str(row["recorded_events"]), row["check"]]


def _explanation(row: dict[str, Any], strata: pl.DataFrame) -> str:
    """Split the difference exactly in two: from the weights of the strata, and from the rates within them."""
    difference = row["rate"] - row["recorded"]
    calibration = ((strata["weight"] - strata["recorded_weight"]) * strata["rate"]).sum()
    within = strata["recorded_weight"] * (strata["rate"] - strata["recorded"]).fill_null(0)
    most = strata.row(within.abs().arg_max() or 0, named=True)
    chance = "within" if abs(difference) <= row["difference_margin"] else "beyond"
    return (
        f"{row['event']} is {100 * difference:+.2f} points from the recorded futures, which is {chance} "
        f"chance (±{100 * row['difference_margin']:.2f}). "
        f"Their events lie in {row['recorded_clusters']} clusters.\n"
        f"  {100 * float(calibration):+z.2f} from calibration: recorded futures fill the strata unevenly.\n"
        f"  {100 * float(within.sum()):+z.2f} from futures unlike the recorded ones of their percentile; most at "
        f"{most['stratum']}, {100 * most['rate']:.1f} % against {100 * (most['recorded'] or 0):.1f} %."
    )
