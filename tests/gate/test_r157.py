"""Designed blocks in suites, the suite r157, and the careful driver as a limit."""

import re

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from benchmarks.further_faults import DropsStanding
from corner_metadrive.report.families import families_of
from tests.hand_built import table

OPTIONS = {"sim": "batched", "progress": False}
SUITE = """
[[requests]]
p = 0.5
histories = 3

[[designed]]
family = "braking_leader"
speed_kmh = [60, 108]
braking = 9.81
time_gap = { from = 1, to = 3, step = 1 }

[[designed]]
family = "cut_out"
speed_kmh = 60
gap = [5, 60]

[limits]
preventable = 0
"""


class Late(cm.CarefulDriver):
    def act_batch(self, obs):
        actions = super().act_batch(obs)
        if not obs["time"].any():
            self.queue = [np.zeros(len(actions))] * 8
        self.queue.append(actions[:, 0].copy())
        actions[:, 0] = self.queue.pop(0)
        return actions


class Weak(cm.CarefulDriver):
    def act_batch(self, obs):
        return np.maximum(super().act_batch(obs), [-6.5, -1])


class BlindOnTheRight(cm.CarefulDriver):
    def act_batch(self, obs):
        return super().act_batch(obs | {"valid": obs["valid"] & (obs["others"][..., 1] > obs["ego"][:, 1:2] - 1.5)})


class Harder(cm.CarefulDriver):
    def act_batch(self, obs):
        return super().act_batch(obs) * [1.15, 1]


class NeverMovesOff(cm.IDMMobil):
    def act_batch(self, obs):
        actions = super().act_batch(obs)
        actions[obs["ego"][:, 2] < 0.5, 0] = -1.0
        return actions


class Stops:
    def act_batch(self, obs):
        return np.tile([-9.0, 0.0], (len(obs["ego"]), 1))


def failed(comparison):
    return [check.name for check in comparison.checks if check.verdict == "fail"]


@pytest.fixture(scope="module")
def careful():
    return cm.run_suite("r157", "careful-driver", **OPTIONS)


def test_the_careful_driver_passes_r157_from_10_to_130_kmh(careful):
    run, comparison = careful
    assert (comparison.verdict, comparison.failures) == ("pass", ())
    speeds = run.episodes["parameters"].str.json_path_match("$.speed_kmh").cast(float)
    assert (speeds.min(), speeds.max(), run.episodes["family"].n_unique()) == (10, 130, 5)
    assert 0.1 < (run.episodes["collision"] != "none").mean() < 0.5  # the grids lie across its boundary
    assert "Simulated" not in " ".join(run.notices)


@pytest.mark.parametrize(
    ("planner", "check"),
    [(Late, "preventable"), (Weak, "preventable"), (BlindOnTheRight, "preventable"), (Stops, "dawdling")],
)
def test_late_weak_blind_and_timid_planners_fail_r157(planner, check):
    run, comparison = cm.run_suite("r157", planner, **OPTIONS)
    assert check in failed(comparison)
    assert all(case.what.endswith("the careful driver avoids it") for case in comparison.failures)
    if planner is BlindOnTheRight:
        assert all("side=right" in case.episode_id for case in comparison.failures)
        assert sum(family.failures for family in families_of(run.episodes)) == len(comparison.failures)


def test_a_planner_that_brakes_harder_than_the_careful_driver_passes_though_cut_ins_catch_it():
    run, comparison = cm.run_suite("r157", Harder, **OPTIONS)
    assert comparison.verdict == "pass"
    assert run.episodes["careful_driver_got_past"].any()


def test_against_a_baseline_r157_allows_no_new_collision_that_the_careful_driver_avoids(careful):
    assert "new_preventable" in failed(cm.run_suite("r157", Weak, baseline=careful[0], **OPTIONS)[1])


@pytest.mark.extended
def test_regression_fails_a_planner_that_drops_standing_vehicles():
    baseline, comparison = cm.run_suite("regression", **OPTIONS)
    assert comparison.verdict == "pass"
    run, comparison = cm.run_suite("regression", DropsStanding, baseline=baseline, **OPTIONS)
    assert "new_avoidable_at_fault" in failed(comparison)
    assert run.episodes.filter(family="standing_vehicle")["at_fault"].sum() > 20
    assert "preventable_designed" in failed(cm.run_suite(baseline.path, DropsStanding, **OPTIONS)[1])
    assert "new_stranded" in failed(cm.run_suite("regression", NeverMovesOff, baseline=baseline, **OPTIONS)[1])
    assert cm.run_suite(baseline.path, "careful-driver", **OPTIONS)[1].verdict == "pass"


def test_a_suite_mixes_requests_and_families_and_the_report_draws_the_boundary(tmp_path):
    (suite := tmp_path / "mixed.toml").write_text(SUITE)
    run, comparison = cm.run_suite(suite, lambda obs: (0, 0), workers=1, **OPTIONS)
    assert run.episodes["kind"].to_list() == ["generated"] * 3 + ["designed"] * 7
    assert "designed[2]: 1 of 2 combinations of cut_out are left out" in " ".join(run.notices)
    assert failed(comparison)[0] in ("avoidable_at_fault", "preventable")
    in_metadrive = cm.run_suite(suite, lambda obs: (0, 0), baseline=run, workers=1, progress=False)[0]
    assert table(in_metadrive).equals(table(run))

    # Behind a leader at 1 g, the careful driver needs a time gap of 1.7 s at 60 km/h, and 1.9 s at 108.
    (panel,) = families_of(run.episodes)[0].panels
    assert (panel.across.values, panel.down.values) == (["1", "2", "3"], ["108", "60"])
    assert [panel.cells[column, 0].outcome for column in range(3)] == ["excused", "preventable", "preventable"]
    assert sorted(panel.boundary) == [(1, 0, 1, 1), (1, 1, 1, 2)]
    page = cm.write_report(run, comparison).read_text()
    drawn = re.findall(r'<rect class="\w+" data-episode="([^"]+)"', page)
    assert sorted(drawn) == sorted(run.episodes.filter(pl.col("kind") == "designed")["episode_id"])

    suite.write_text(SUITE.replace("braking = 9.81", "braking = 9"))
    with pytest.raises(cm.InputError, match=r"designed\[1\].braking is \[9.81\] in the baseline and \[9.0\]"):
        cm.run_suite(suite, baseline=run, **OPTIONS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("braking = 9.81", "braking = 98.1", r"designed\[1\]: braking must be a number from 0.1 to 12"),
        ("braking = 9.81", "breaking = 9", "Did you mean braking"),
        ('family = "cut_out"', "", r"designed\[2\]: Unknown family"),
        ("gap = [5, 60]", "gap = 5", r"designed\[2\]: No such cut_out can happen"),
    ],
)
def test_a_wrong_block_is_named(old, new, message, tmp_path):
    (tmp_path / "wrong.toml").write_text(SUITE.replace(old, new))
    with pytest.raises(cm.InputError, match=message):
        cm.run_suite(tmp_path / "wrong.toml", **OPTIONS)
