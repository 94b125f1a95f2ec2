"""A family's scenario is what its parameters say, measured from its tracks."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.scenario_store import content_hash, read_scenarios, scenario_bytes
from corner_metadrive.scene import DT
from corner_metadrive.sim.batch import Episodes
from tests.sim.playing import play

ONSET = 25  # frames
SIDES, OTHERS = st.sampled_from(["left", "right"]), st.sampled_from(["car", "truck", "motorbike"])


def gap(scene, behind, ahead):
    return scene.positions[ahead, ONSET, 0] - scene.positions[behind, ONSET, 0] - scene.sizes[[behind, ahead], 0].mean()


def velocities(scene):
    return np.diff(scene.positions, axis=1) / DT


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(60, 130), st.floats(0, 30), st.floats(1, 119), st.floats(0.2, 3), SIDES, OTHERS, st.floats(3, 18))
def test_a_cut_in(speed, slower, apart, sideways, side, other, length):
    (made,) = cm.design(
        "cut_in", speed_kmh=speed, slower_kmh=slower, gap=apart, sideways=sideways, side=side, other=other
    )
    (scene,) = Episodes([made], ego=cm.Vehicle(length=length)).scenarios
    assert (scene.sizes[0, 0], gap(scene, 0, 1)) == pytest.approx((length, apart), abs=1e-5)
    assert velocities(scene)[:, 0, 0] * 3.6 == pytest.approx([speed, speed - slower], abs=1e-5)
    assert np.abs(velocities(scene)[1, :, 1]).max() == pytest.approx(sideways, abs=1e-5)
    left_of_ego = scene.positions[1, :, 1] - scene.positions[0, 0, 1]
    assert left_of_ego[[ONSET, -1]] == pytest.approx([3.5 if side == "left" else -3.5, 0], abs=1e-6)
    np.testing.assert_allclose(scene.history.positions[:, -1], scene.positions[:, 0])


def test_a_cut_out():
    (scene,) = cm.design("cut_out", speed_kmh=72, time_gap=1.5, gap=50, other_kmh=18, side="right", other="truck")
    assert (gap(scene, 0, 1), gap(scene, 1, 2), scene.sizes[2, 0]) == pytest.approx((30, 50, 16.5))
    assert velocities(scene)[1:, -1, 0] == pytest.approx([20, 5])
    assert scene.history.road.lane_of(scene.positions[:, [0, -1], 1]).tolist() == [[1, 1], [1, 0], [1, 1]]


def test_a_braking_leader_stops_and_stays():
    (scene,) = cm.design("braking_leader", speed_kmh=72, braking=4)
    assert gap(scene, 0, 1) == pytest.approx(40)
    assert scene.positions[1, -1, 0] - scene.positions[1, ONSET, 0] == pytest.approx(20**2 / 8)
    assert velocities(scene)[1, :, 0].min() > -1e-9


def test_a_leader_that_waits_drives_off_again():
    (scene,) = cm.design("braking_leader", speed_kmh=36, braking=5, waits=4)
    speeds = velocities(scene)[1, :, 0]
    assert ((speeds < 1e-9).sum() * DT, speeds[-1]) == pytest.approx((4, 10))


def test_a_standing_vehicle_starts_as_far_off_as_it_is_asked_to():
    (scene,) = cm.design("standing_vehicle", speed_kmh=126, time_gap=15, offset=-1)
    assert (gap(scene, 0, 1), scene.duration, scene.positions[1, 0, 1]) == pytest.approx((525, 29, 0.75))
    assert play(scene).metrics["contact_time"] == pytest.approx(16, abs=DT + 1e-9)


def test_a_queue_blocks_every_lane():
    (scene,) = cm.design("queue_end", speed_kmh=90, other_kmh=9, lanes=3)
    assert np.bincount(scene.history.road.lane_of(scene.positions[1:, 0, 1])).tolist() == [3, 3, 3]
    assert (gap(scene, 0, 1), *np.unique(velocities(scene)[1:, :, 0].round(6))) == pytest.approx((200, 2.5))


def test_the_ego_wants_the_speed_that_was_asked_for_however_low():
    obs = Episodes(cm.design("braking_leader", speed_kmh=10, braking=1)).observe()
    assert obs["desired_speed"] == pytest.approx([10 / 3.6])


def test_lists_and_ranges_give_every_combination_once_under_its_own_name():
    scenes = cm.design("braking_leader", speed_kmh=[50, 50.0, 80], braking={"from": 0.1, "to": 0.7, "step": 0.2})
    found = [(each["speed_kmh"], each["braking"]) for each in (json.loads(scene.parameters) for scene in scenes)]
    assert found == [(speed, braking) for speed in (50, 80) for braking in (0.1, 0.3, 0.5, 0.7)]
    assert scenes[1].episode_id == "braking_leader-speed_kmh=50-braking=0.3"
    assert {scene.duration for scene in scenes} <= set(range(1, 31))


def test_they_are_designed_and_stay_so_when_stored():
    scenes = cm.design("queue_end", speed_kmh=[40, 90])
    stored = read_scenarios(scenario_bytes(scenes))
    assert content_hash(stored) == content_hash(scenes)
    row = play(stored[0]).metrics
    assert (row["kind"], row["family"], row["name"]) == ("designed", "queue_end", "queue_end speed_kmh=40")
    assert {row[name] for name in ("p", "percentile", "generated_percentile", "rarity", "request_met")} == {None}


def test_combinations_that_cannot_happen_are_left_out_and_counted():
    with pytest.warns(UserWarning, match="1 of 2 combinations of cut_out are left out, since the leader would hit"):
        (scene,) = cm.design("cut_out", speed_kmh=60, gap=[20, 60])
    assert gap(scene, 1, 2) == pytest.approx(60)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gap": -1}, "gap must be a number from 0.5 to 500 m"),
        ({"gap": [5, float("nan")]}, "gap must be"),
        ({"gap": "5"}, "gap must be"),
        ({"gap": []}, "gap has no value"),
        ({"gap": {"from": 9, "to": 1, "step": 1}}, "range of gap must ascend"),
        ({"gap": {"from": 1, "to": 9, "step": 0}}, "step of gap"),
        ({"gap": {"from": 1, "to": 9}}, "from, to and step"),
        ({"gap": {"from": 1, "to": 500, "step": 0.001}}, "the limit is 10,000"),
        ({"gap": range(1, 200), "speed_kmh": range(60, 160)}, "the limit is 10,000"),
        ({"side": "up"}, "Unknown side 'up'"),
        ({"speed": 20}, "no parameter 'speed'. Did you mean speed_kmh"),
        ({"slower_kmh": 70}, "slower_kmh is more than speed_kmh"),
        ({"slower_kmh": 59}, "sideways is over half"),
    ],
)
def test_an_impossible_parameter_is_named(change, message):
    with pytest.raises(cm.InputError, match=message):
        cm.design("cut_in", **{"speed_kmh": 60, "slower_kmh": 20, "gap": 10} | change)


def test_an_unknown_family_and_a_missing_parameter_are_named():
    with pytest.raises(cm.InputError, match="Unknown family 'cutin'"):
        cm.design("cutin")
    with pytest.raises(cm.InputError, match="cut_in needs slower_kmh and gap"):
        cm.design("cut_in", speed_kmh=60)
