from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import corner_metadrive as cm
from corner_metadrive.exposure import Exposure
from corner_metadrive.library.tally import count_moments
from corner_metadrive.risk import precursors
from corner_metadrive.runs.journal import Journal
from corner_metadrive.studies.allocation import Allocation, Candidates
from corner_metadrive.studies.coping import Coping
from corner_metadrive.studies.rates import Weighing

FORMAT_1 = Path(__file__).parents[1] / "stored" / "library-1"
QUICK = {"sim": "batched", "workers": 1, "progress": False}
EXPOSURE = Exposure(np.array([0.0, 6.0]), np.array([1.0, 1e6]))


def population(count=20_000):
    """Each m/s² is ten times rarer than the last, and failures come above 2 m/s², and at very high speed."""
    rng = np.random.default_rng(0)
    signs = np.full((count, precursors.COUNT), precursors.FAR)
    signs[:, precursors.SPEED] = rng.uniform(0, 40, count)
    demands = rng.exponential(1 / np.log(10), count)
    failed = (demands > 2) | (signs[:, precursors.SPEED] > 39.9)
    return Candidates(np.ones(count), demands, signs, np.arange(count) // 50), failed.astype(float)


def counted(demands, stretches, recordings="one"):
    return count_moments(pl.DataFrame({"demand": demands, "stretch": stretches, "recording": recordings}))


def weighted_share(happened, weights, clusters):
    """Of moments that all ask for nothing."""
    demands = np.zeros(len(weights))
    return Weighing(demands, weights, clusters, counted(demands, clusters)).share(happened)


def test_a_rate_is_in_doubt_where_the_traffic_is_even_if_the_planner_is_not():
    demands, stretches = np.repeat([0.0, 5.0, 0.0, 0.0], 100), np.repeat([0, 1, 2, 3], 100)
    alike, unlike = counted(demands, np.arange(400) % 4), counted(demands, stretches)
    sure, unsure = (
        Weighing(demands, np.ones(400), np.arange(400), each).share(demands > 1) for each in (alike, unlike)
    )
    assert sure[2] - sure[1] < (unsure[2] - unsure[1]) / 10
    assert unsure[1] < 0.05 < unsure[0] == 0.25 < 0.7 < unsure[2]


def test_favouring_danger_is_unbiased_covers_the_truth_and_beats_replay():
    (candidates, failed), found = population(), []
    tally = counted(candidates.demands, candidates.clusters)
    for seed in range(20):
        allocation = Allocation(candidates, 2000, seed)
        allocation.second(failed[allocation.first])
        assert len(set(allocation.driven)) == 2000
        demands, clusters = candidates.demands[allocation.driven], candidates.clusters[allocation.driven]
        found.append(Weighing(demands, allocation.weights, clusters, tally).share(failed[allocation.driven]))
    rates, low, high = np.array(found).T
    truth = failed.mean()
    assert rates.mean() == pytest.approx(truth, rel=0.08)
    assert ((low < truth) & (truth < high)).sum() >= 18
    assert rates.var() < truth * (1 - truth) / 2000 / 2


def test_with_room_for_every_moment_each_keeps_its_own_weight():
    candidates, failed = population(300)
    allocation = Allocation(candidates, 1000, 0)
    allocation.second(failed[allocation.first])
    assert (sorted(allocation.driven), set(allocation.weights)) == (list(range(300)), {1.0})


@pytest.mark.parametrize("events", [0, 3, 40])
def test_with_equal_weights_the_interval_is_the_exact_binomial_one(events):
    exact = binomtest(events, 1000).proportion_ci()
    found = weighted_share(np.arange(1000) < events, np.full(1000, 7.0), np.arange(1000))
    assert found == pytest.approx((events / 1000, exact.low, exact.high), rel=0.08)


def test_one_failure_in_a_rare_moment_does_not_vouch_for_the_common_ones():
    weights = np.r_[np.ones(500), np.full(500, 1000.0)]
    assert weighted_share(np.arange(1000) == 0, weights, np.arange(1000))[2] > 3 / 501


def coping(shares, each=200, **keywords):
    band = np.repeat(np.arange(len(shares)), each)
    columns = {
        "band": band,
        "demand": band * 1.0,
        "failed": np.arange(len(band)) % each < each * np.array(shares)[band],
    }
    episodes = pl.DataFrame(columns).with_columns(weight=1.0, cluster=pl.int_range(pl.len()))
    return Coping.of(episodes, "fault", 0.05, EXPOSURE, **keywords)


def test_a_planner_copes_up_to_where_its_failures_pass_the_tolerance():
    found = coping([0, 0.06, 0, 0.03, 0.13, 0.5])
    assert (found.low, found.up_to, found.high) == (2, pytest.approx(3.2), 4)
    assert found.answer == "copes up to 3.2 m/s² (2.0 to 4.0); this traffic asks for more once in 1,600 moments"
    assert coping([0] * 8).answer.endswith(
        "at least 7.0 m/s²; this traffic asks for more at most once in 1,000,000 moments"
    )
    assert "even at the lowest" in coping([0.2, 0.3]).answer
    assert "by any kind of threat" in coping([0, 0, 1], encounter="cut_in").answer


def test_a_few_clean_episodes_show_nothing():
    assert coping([0] * 8, each=10).answer == coping([0]).answer == "was driven too little to tell"
    assert coping([0, 0, 0, 1], each=10).low == 0


def test_an_estimate_agrees_with_replaying_the_pool_of_a_format_1_library():
    library = cm.Library.open(FORMAT_1)
    found = cm.estimate(lambda obs: (1.0, 0.0), data=library, failure="collision", **QUICK)
    replayed = cm.run_scenarios(lambda obs: (1.0, 0.0), library.fulfil(map(cm.Request, library.histories)), **QUICK)
    rates, share = found.rates.row(0, named=True), (replayed.episodes["collision"] != "none").mean()
    assert (rates["event"], rates["rate"]) == ("collision", pytest.approx(share))
    assert rates["rate_per_1000_km"] == pytest.approx(1e6 * share / replayed.episodes["progress"].mean())
    assert 0 < rates["low"] < share < rates["high"]


def test_an_estimate_resumes_in_its_second_stage(tmp_path, monkeypatch):
    options, add = {"histories": 200, "out": tmp_path, **QUICK}, Journal.add
    with monkeypatch.context() as patch:
        patch.setattr(
            Journal,
            "add",
            lambda journal, part, rows: (Mock(side_effect=KeyboardInterrupt) if part else add)(journal, part, rows),
        )
        with pytest.raises(KeyboardInterrupt):
            cm.estimate(**options)
    found = cm.estimate(**options)
    assert found.run.episodes["history"].n_unique() == 200
    assert found.rates.equals(cm.estimate(histories=200, **QUICK).rates)
    assert pl.read_parquet(tmp_path / "estimate.parquet").equals(found.rates)
