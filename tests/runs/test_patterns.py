import json
import re

import numpy as np
import polars as pl
import pytest
from junitparser import JUnitXml
from polars import col

import corner_metadrive as cm
from benchmarks.planted_faults import TRIGGERS, Planted
from corner_metadrive.gate.output import as_junit, as_markdown, as_text
from corner_metadrive.runs.patterns import find_patterns
from corner_metadrive.runs.rows import episode_table
from corner_metadrive.runs.situations import coverage, not_held
from corner_metadrive.runs.subgroups import scan
from tests.scenes import Car, scenario

QUIETLY = {"sim": "batched", "workers": 1, "progress": False}
FROM_THE_LEFT = (col("threat") == "cut_in") & (col("threat_side") == "left")
TRUCK = col("threat_size") == "truck"


def suite(count=600, draws=1):
    """Situations drawn by lot, each trait on its own. The draws of a history share theirs."""
    random, rows = np.random.default_rng(1), []
    for history in range(count):
        kind = random.choice(["cut_in", "lead_brake", "slow_leader"])
        row = {
            "history": history, "kind": "generated", "threat": kind, "vehicles": int(random.integers(3, 40)),
            "threat_side": random.choice(["left", "right"]) if kind == "cut_in" else "ahead",
            "threat_size": random.choice(["car", "truck"], p=[0.85, 0.15]), "demand": random.uniform(0.1, 9),
            **{name: random.uniform(1, 40) for name in ("ego_speed", "threat_gap", "threat_speed")},
            **{f"threat_{name}": random.uniform(0, 6) for name in ("closing_speed", "braking", "onset")},
        }  # fmt: skip
        rows += [row | {"episode_id": f"h{history}-d{draw}"} for draw in range(draws)]
    return episode_table(rows)


def failing(episodes, chance, seed=0):
    """Each episode fails with the chance that the expression gives it."""
    return pl.Series(np.random.default_rng(seed).random(len(episodes))) < episodes.with_columns(c=chance)["c"]


def patterns(episodes, failed):
    return find_patterns(episodes, failed, "new crashes", "suite")


def test_the_sentence_has_the_true_counts():
    episodes = suite()
    failed = failing(episodes, pl.when(FROM_THE_LEFT).then(0.15).otherwise(0.002))
    inside = episodes.select(FROM_THE_LEFT).to_series()
    (pattern,) = patterns(episodes, failed)
    share = round(100 * inside.mean())
    counts = f"{(failed & inside).sum()} of {failed.sum()} new crashes"
    assert pattern.text == f"{counts} are cut-ins from the left, which are {share} % of the suite."
    assert pattern.episode_ids == tuple(episodes.filter(failed & inside)["episode_id"])


def test_two_causes_give_two_patterns_and_a_joint_one_gives_one():
    episodes = suite()
    either = patterns(episodes, failing(episodes, 0.5 * TRUCK + 0.25 * FROM_THE_LEFT))
    assert [each.conditions for each in either] == [("with a truck as the threat",), ("cut-ins from the left",)]
    both = patterns(episodes, failing(episodes, 0.9 * (TRUCK & (col("ego_speed") >= 30))))
    assert [each.conditions for each in both] == [("with a truck as the threat", "with an ego speed of 30 m/s or more")]


def test_a_fault_that_knows_no_side_is_not_put_down_to_the_busier_one():
    sides = np.random.default_rng(2).choice(["left", "right", "ahead"], 600, p=[0.1, 0.25, 0.65])
    episodes = suite().with_columns(witness_side=sides)
    (pattern,) = patterns(episodes, failing(episodes, 0.2 * (col("witness_side") != "ahead")))
    assert pattern.conditions == ("where the vehicle hit or most nearly hit starts to one side or the other",)
    (pattern,) = patterns(episodes, failing(episodes, 0.2 * (col("witness_side") == "right")))
    assert pattern.conditions == ("where the vehicle hit or most nearly hit starts on the right",)


def test_difficulty_is_a_finding_only_where_most_episodes_fail_and_never_poses_as_another_cause():
    episodes = suite().with_columns(demand=pl.when(TRUCK).then(8.5).otherwise("demand"))
    assert patterns(episodes, failing(episodes, 0.3 * (col("demand") >= 8))) == []
    (pattern,) = patterns(episodes, failing(episodes, 0.95 * (col("demand") >= 5)))
    assert pattern.conditions == ("with a demand of 5 m/s² or more",)


@pytest.mark.parametrize("draws", [1, 8])
def test_random_failures_get_no_pattern_even_if_whole_histories_fail(draws):
    episodes, random = suite(120, draws), np.random.default_rng(0)
    drawn = (random.choice(120, random.integers(3, 30), replace=False).tolist() for _ in range(20))
    assert sum(bool(patterns(episodes, episodes["history"].is_in(each))) for each in drawn) <= 1


@pytest.mark.parametrize("unit", ["history", "episode_id"])
def test_histories_with_unlike_numbers_of_episodes_give_chance_no_pattern(unit):
    """Cut-ins have eight episodes each, and the rest one. So they are most episodes, and few histories."""
    episodes = suite(150, 8).filter((col("threat") == "cut_in") | col("episode_id").str.ends_with("d0"))
    units, random = episodes[unit].unique().sort(), np.random.default_rng(0)
    drawn = (units[random.choice(len(units), 40, replace=False)].to_list() for _ in range(15))
    assert sum(bool(patterns(episodes, episodes[unit].is_in(each))) for each in drawn) <= 1


def test_the_p_value_is_that_of_drawing_from_an_urn():
    # Three failures among 20 episodes all lie in a group of 5: C(5, 3) / C(20, 3).
    members, failed = np.arange(20)[None] < 5, np.arange(20) < 3
    together, apart = (scan(members, np.array([0]), failed, strata) for strata in (np.zeros(20, int), members[0] * 1))
    assert together.p_values[0] == pytest.approx(10 / 1140, abs=0.007)
    assert together.evidence[0] == pytest.approx(-3 * np.log(5 / 20))
    assert (apart.evidence[0], apart.p_values[0]) == (0, 1)


def test_all_or_nearly_none_failing_is_no_pattern():
    episodes = suite(50)
    assert patterns(episodes, pl.Series([True] * 50)) == patterns(episodes, episodes["history"] < 2) == []


def test_coverage_counts_what_is_there_and_names_what_is_not():
    scenes = cm.design("cut_in", speed_kmh=[50, 90], slower_kmh=20, gap=[15, 25], side="right", other="truck")
    run = cm.run_scenarios("idm-mobil", scenes, **QUIETLY)
    held = run.coverage().filter(col("episodes") > 0)
    assert set(held["situation"]) == {"cut-in from the right"}
    assert held.filter(trait="ego speed").select("band", "episodes").rows() == [
        ("10 to 15 m/s", 2),
        ("25 to 30 m/s", 2),
    ]
    assert ("size", "car", "cut-in from the left", 0) in coverage(run.episodes).rows()
    gaps = not_held(run.episodes)
    assert {"cut-in from the left", "standing vehicle", "motorbike as the threat"} <= set(gaps)
    assert not {"cut-in from the right", "truck as the threat", "ego speed 25 to 30 m/s"} & set(gaps)


def test_a_sweep_says_first_that_scripted_followers_cannot_brake():
    scenes = [scenario(Car(), Car(x=-15 * (1 + 9 * index)), id=index) for index in range(2)]
    lead = str(cm.run_scenarios(lambda obs: (-3.0, 0.0), scenes, **QUIETLY)).splitlines()[0]
    assert "collided in 1 of 2 episodes, and was at fault in none" in lead
    assert "In every collision, a scripted follower ran into it" in lead


@pytest.fixture(scope="module")
def baseline():
    sizes, speeds = ["car", "truck", "motorbike"], [50, 80, 120]
    scenes = [
        *cm.design("cut_in", speed_kmh=speeds, slower_kmh=20, gap=[16, 22], side=["left", "right"], other=sizes),
        *cm.design("braking_leader", speed_kmh=speeds, braking=[2, 4], time_gap=[1.5, 2.5], other=sizes, waits=0),
        *cm.design("standing_vehicle", speed_kmh=[60, 80, 120], time_gap=[4, 7], other=sizes),
    ]
    return cm.run_scenarios("idm-mobil", scenes, **QUIETLY)


@pytest.mark.parametrize("trigger", ["left", "right", "long", "ego over 29 m/s", "standing, ego over 15 m/s"])
def test_every_output_of_a_gate_names_a_planted_fault_first(baseline, trigger):
    run = cm.run_scenarios(Planted(trigger, "unseen"), baseline.scenarios(), **QUIETLY)
    comparison = cm.compare(baseline, run)
    comparison.save(run.path)
    text = json.loads((run.path / "verdict.json").read_text())["patterns"][0]["text"]
    assert re.search(TRIGGERS[trigger][1], text)
    assert as_text(comparison).startswith(text)
    assert as_markdown(comparison).splitlines()[2] == f"**{text}**"
    failed = [case for each in JUnitXml.fromstring(as_junit(comparison)) for case in each if case.result]
    assert failed[0].result[0].message.startswith(text)
    assert cm.Comparison.load(run.path).patterns == comparison.patterns
    severities = [case.severity for case in comparison.failures]
    assert severities == sorted(severities, reverse=True)
    assert re.search(TRIGGERS[trigger][1], str(run).splitlines()[1])
