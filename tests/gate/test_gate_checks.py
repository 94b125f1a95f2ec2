"""The gate's decisions, on made-up episode tables."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from corner_metadrive.gate import checks as gate_checks
from corner_metadrive.gate.metrics import LIMITS, MARGINS
from corner_metadrive.gate.statistics import BoundedMean, bounded_means
from corner_metadrive.gate.verdict import overall
from corner_metadrive.runs.rows import episode_table

CALM = {
    "status": "ok", "collision": "none", "at_fault": False, "avoidable": False, "off_road": False, "hard_brake": False,
    "duration": 6.96, "pet": 1.5, "rear_tet": 0.0, "progress_ratio": 1.0, "overspeed": 0.0, "max_jerk": 1.0,
    "max_lateral_acceleration": 0.1, "lateral_travel": 0.2, "straddle_time": 0.0,
}  # fmt: skip
CRASH = {
    "collision": "front", "at_fault": True, "avoidable": True, "pet": 0.0, "fault_rule": "front", "duration": 3.0,
    "contact_time": 3.0, "closing_speed": 3.0, "impact_speed": 3.0, "severity": 3.0,
}  # fmt: skip
OFF_ROAD = {"off_road": True, "pet": None, "duration": 1.0}
BROKEN = dict.fromkeys(CALM) | {"status": "timeout", "error": "too slow"}
BRAKE = {"hard_brake": True}


def table(changes=(), histories=600, clusters=40, draws=1):
    """`changes` maps histories to what differs from a calm episode."""
    changes = dict(changes)
    labels = [(history, draw) for history in range(histories) for draw in range(draws)]
    names = [{"episode_id": f"h{h}-d{draw}", "history": h, "cluster": f"c{h % clusters}"} for h, draw in labels]
    return episode_table([CALM | name | changes.get(name["history"], {}) for name in names])


def checks(before, after, **margins):
    found = gate_checks.against_baseline(before, after, MARGINS | margins, LIMITS, lambda name: f"replay {name}")
    return {check.name: check for check in found}


def not_passed(found):
    return {name: check.verdict for name, check in found.items() if check.verdict != "pass"}


@pytest.mark.parametrize("histories", [1, 3, 600])
def test_identical_runs_pass_however_small_and_however_bad(histories):
    run = table({0: CRASH, 1: CRASH | {"avoidable": False}}, histories)
    assert not_passed(checks(run, run, hard_brake=0)) == {}


@pytest.mark.parametrize(("worse", "verdict"), [(2, "pass"), (17, "inconclusive"), (20, "inconclusive"), (40, "fail")])
def test_a_change_is_judged_against_its_margin(worse, verdict):
    check = checks(table(), table(dict.fromkeys(range(worse), BRAKE)))["hard_brake"]
    assert (check.verdict, check.value, check.baseline) == (verdict, pytest.approx(worse / 600), 0)
    assert [case.replay for case in check.cases] == ["replay h0-d0"] * (verdict != "pass")


def test_a_few_histories_cannot_show_that_a_changed_planner_is_no_worse():
    found = checks(table(histories=20), table({0: {"pet": 0.99}}, 20))
    assert found["at_fault"].verdict == "inconclusive"
    enough = 20 + found["at_fault"].more_histories
    verdicts = [
        checks(table(histories=n), table({0: {"pet": 0.99}}, n))["at_fault"].verdict for n in (enough - 2, enough)
    ]
    assert verdicts == ["inconclusive", "pass"]


def test_more_draws_of_the_same_histories_add_no_certainty():
    changes = dict.fromkeys(range(0, 90, 7), BRAKE)
    one, five = (checks(table(draws=n), table(changes, draws=n))["hard_brake"].interval for n in (1, 5))
    assert one == pytest.approx(five)


def test_changes_in_one_cluster_are_less_certain_than_changes_in_many():
    spread, together = (
        checks(table(), table(dict.fromkeys(histories, BRAKE)), hard_brake=0.005)["hard_brake"].verdict
        for histories in (range(15), range(0, 600, 40))
    )
    assert (spread, together) == ("fail", "inconclusive")


def test_one_cluster_settles_nothing():
    assert checks(table(clusters=1), table({0: BRAKE}, clusters=1))["hard_brake"].interval == (-math.inf, math.inf)


def test_a_fix_does_not_make_up_for_a_new_collision():
    before, after = table({1: CRASH, 2: CRASH, 3: CRASH}), table({2: CRASH, 3: CRASH | {"avoidable": False}, 4: CRASH})
    found = checks(before, after)
    assert not_passed(found) == {"new_avoidable_at_fault": "fail"}
    assert [case.episode_id for case in found["new_avoidable_at_fault"].cases] == ["h4-d0"]
    assert gate_checks.fixed(before, after)["episode_id"].to_list() == ["h1-d0"]
    assert not_passed(checks(before, after, new_avoidable_at_fault=1)) == {}


@pytest.mark.parametrize("before", [{}, OFF_ROAD, BROKEN, CRASH | {"at_fault": False}])
def test_a_new_collision_counts_though_no_escape_was_found(before):
    found = checks(table({0: before}), table({0: CRASH | {"avoidable": False, "impact_speed": 20.0}}))
    assert found["new_avoidable_at_fault"].verdict == "fail"


def test_an_episode_that_still_collides_is_not_fixed():
    still = {0: CRASH | {"avoidable": False}, 1: CRASH | {"at_fault": False}, 2: OFF_ROAD, 3: BROKEN}
    assert gate_checks.fixed(table(dict.fromkeys(range(5), CRASH)), table(still))["episode_id"].to_list() == ["h4-d0"]


@pytest.mark.parametrize(("ending", "count"), [(OFF_ROAD, "new_off_road"), (BROKEN, "did_not_run")])
def test_ending_early_fails_earns_no_credit_and_is_no_measurement(ending, count):
    found = checks(table({0: CRASH}), table({0: ending}))
    assert not_passed(found) == {count: "fail"}
    assert found["collision"].difference == 0
    measured = {name: found[name].value for name in ("hard_brake", "rear_tet", "lateral_travel")}
    assert measured == pytest.approx({"hard_brake": 0, "rear_tet": 0, "lateral_travel": 0.2})


@pytest.mark.parametrize("ending", [OFF_ROAD, BROKEN])
@pytest.mark.parametrize("lost", [1, 50, 600])
def test_a_baseline_that_ended_early_excuses_no_collision(ending, lost):
    before = table(dict.fromkeys(range(lost), ending))
    assert not_passed(checks(before, table())) == {}
    found = checks(before, table({0: CRASH}))
    assert not_passed(found) == {"new_avoidable_at_fault" if lost == 1 else "avoidable_at_fault_limit": "fail"}
    assert not any(check.baseline for check in found.values() if "fault" in check.name)


def test_the_limits_judge_the_whole_run_and_not_the_hard_episodes_that_a_baseline_lost():
    before, after = table(dict.fromkeys(range(50), OFF_ROAD)), table(dict.fromkeys(range(6), CRASH))
    for limit, verdict in ((0.01, "pass"), (0.009, "fail")):
        found = gate_checks.against_baseline(before, after, MARGINS, LIMITS | {"avoidable_at_fault": limit}, str)
        assert overall(found) == verdict


def test_one_departure_that_the_baseline_shares_is_not_new_in_a_small_suite():
    run = table({0: OFF_ROAD}, 48)
    assert not_passed(checks(run, run)) == {}


def test_a_planner_that_avoids_the_baselines_crashes_passes_however_hard_it_brakes_there():
    # All in two clusters, which is what makes the spread of an improvement large.
    crashes = [history for history in range(600) if history % 40 < 2]
    before = table(dict.fromkeys(crashes, CRASH | {"impact_speed": 25.0, "progress_ratio": 0.4}))
    escaping = BRAKE | {"max_jerk": 30.0, "max_lateral_acceleration": 6.0, "lateral_travel": 3.75, "rear_tet": 2.0}
    assert not_passed(checks(before, table(dict.fromkeys(crashes, escaping)))) == {}
    elsewhere = dict.fromkeys((history for history in range(120) if history not in crashes), BRAKE)
    assert not_passed(checks(before, table(dict.fromkeys(crashes, escaping) | elsewhere))) == {"hard_brake": "fail"}


def test_a_baseline_that_always_crashed_does_not_let_a_planner_stand_still():
    found = checks(table(dict.fromkeys(range(600), CRASH)), table().with_columns(progress_ratio=0.1))
    assert not_passed(found) == {"lost_progress_limit": "fail"}


def test_an_infinite_margin_turns_a_check_off():
    found = checks(table(), table({0: CRASH}), new_avoidable_at_fault=math.inf, collision=math.inf)
    assert not {"new_avoidable_at_fault", "collision"} & set(found)


def test_absolute_limits_decide_on_what_was_seen():
    run = table(dict.fromkeys(range(30), BRAKE))
    for limit, verdict in ((0.05, "pass"), (0.049, "fail")):
        found = gate_checks.against_limits(run, LIMITS | {"hard_brake": limit}, str)
        assert {check.name: check.verdict for check in found if check.value} == {"hard_brake": verdict}
    crashed = run.with_columns(at_fault=pl.col("history") == 7, avoidable=True)
    assert [check.name for check in gate_checks.against_limits(crashed, LIMITS, str) if check.verdict == "fail"] == [
        "avoidable_at_fault"
    ]


def test_equal_clusters_give_students_interval_on_their_means():
    values = np.random.default_rng(0).normal(size=(12, 5))
    estimate = bounded_means(values.reshape(-1, 1), np.arange(12).repeat(5), 60, [False])[0]
    students = stats.ttest_1samp(values.mean(axis=1), 0)
    expected = students.confidence_interval(0.9).low, students.confidence_interval(0.98).high
    assert np.subtract(estimate.interval, values.mean()) == pytest.approx(
        np.subtract(expected, values.mean()), rel=0.05
    )


@pytest.mark.parametrize(("clusters", "rate"), [(5, 0.05), (8, 0.05), (40, 0.01), (40, 0.05)])
def test_a_planner_on_the_margin_is_seldom_passed_or_failed(clusters, rate):
    """Ten rare, clustered events, each truly at the margin: a pass on one, or a fail on any, is an error."""
    random, member = np.random.default_rng(1), np.arange(400) % clusters
    passes = fails = 0
    for _ in range(150):
        rates = rate * random.gamma(2.0, 0.5, (clusters, 10))
        found = bounded_means((random.random((400, 10)) < rates[member]) * 1.0, member, 400, [True] * 10)
        verdicts = [estimate.verdict(rate) for estimate in found]
        passes, fails = passes + verdicts.count("pass") / 10, fails + ("fail" in verdicts)
    assert max(passes, fails) / 150 <= 0.05


@settings(derandomize=True)
@given(st.floats(-1, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_the_promised_histories_settle_the_verdict(mean, seen, unseen, margin):
    estimate = BoundedMean(mean, seen, seen, unseen)
    if estimate.verdict(margin) == "inconclusive" and (more := estimate.more_histories(margin, 100)):
        growth = (101 + more) / 100
        assert BoundedMean(mean, *[seen / math.sqrt(growth)] * 2, unseen / growth).verdict(margin) != "inconclusive"


def test_a_baseline_that_left_the_road_gives_no_credit():
    before = table(dict.fromkeys(range(60), OFF_ROAD))
    assert not_passed(checks(before, table())) == {}
    assert not_passed(checks(before, table(dict.fromkeys(range(60, 110), BRAKE)))) == {"hard_brake": "fail"}


def test_leaving_the_road_is_not_shown_as_a_collision():
    found = gate_checks.against_limits(table({0: OFF_ROAD}), LIMITS, str)
    assert [check.name for check in found if check.verdict == "fail"] == ["off_road"]


def test_the_same_collisions_at_a_higher_speed_fail():
    gentle, violent = (table(dict.fromkeys(range(20), CRASH | {"impact_speed": speed})) for speed in (0.5, 25.0))
    assert not_passed(checks(gentle, violent)) == {"impact_speed": "fail"}


def test_stopping_does_not_pass_the_default_limits():
    stopping = table(histories=5).with_columns(progress_ratio=0.55)
    assert gate_checks.against_limits(stopping, LIMITS, str)[-1].verdict == "fail"


def test_rounding_is_no_change():
    assert not_passed(checks(table(histories=5), table({0: {"lateral_travel": 0.2000001}}, 5))) == {}
