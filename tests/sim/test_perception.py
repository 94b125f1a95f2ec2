"""What sensors show, against the truth."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.scene import DT
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.observation import first_of, observation_space
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene, play, polygon

CONVOY = scenario(Car(), *(Car(x=20 * place, lane=lane) for place in range(-4, 5) for lane in (1, 2)))
POOR = cm.Sensors(range=60, latency=0.1, position_noise=0.3, velocity_noise=0.5, dropout=0.2, occlusion=True)


def watched(scene, action=(0.0, 0.0), **figures):
    """The history, and each key of the observations with a leading axis of time."""
    episodes, seen = Episodes([scene], sensors=cm.Sensors(**figures)), []
    while not episodes.done[0]:
        seen.append(first_of(episodes.observe()))
        episodes.step([action])
    return episodes.history(0), {name: np.array([obs[name] for obs in seen]) for name in seen[0]}


def test_a_vehicle_appears_at_the_range_and_keeps_its_row():
    history, obs = watched(scenario(Car(), Car(x=140, speed=20), Car(x=-30)), range=80)
    assert obs["time"][obs["valid"][:, 0].argmax()] == pytest.approx(6, abs=DT + 1e-9)
    assert obs["valid"][:, 1].all()
    assert not obs["others"][~obs["valid"]].any()
    assert history.valid.all(axis=1).tolist() == [True, False, True]
    assert not any(array[1].any() for array in (history.positions, history.velocities, history.sizes))


@pytest.mark.parametrize("latency", [0.2, 0.1, 1.5])
def test_latency_shows_the_others_as_they_were_and_the_ego_as_it_is(latency):
    leader = Car(x=90, speed=25, acceleration=-2, to_lane=1, start=1)
    history, obs = watched(scenario(Car(), leader), latency=latency)
    np.testing.assert_allclose(obs["others"][:, 0, :2], leader.at(obs["time"] - latency), atol=1e-3)
    np.testing.assert_allclose(obs["ego"][:, 0], 30 * obs["time"], atol=1e-9)
    np.testing.assert_allclose(history.positions[1], leader.at(np.arange(-12, 1) * 0.08 - latency), atol=1e-9)


def test_noise_and_dropouts_have_the_size_that_was_asked_for():
    truth = watched(CONVOY)[1]
    history, obs = watched(CONVOY, position_noise=0.3, velocity_noise=0.7, dropout=0.25)
    errors = (obs["others"] - truth["others"])[obs["valid"]]
    assert errors.std(axis=0) == pytest.approx([0.3, 0.3, 0.7, 0.7, 0, 0, 0], rel=0.06)
    assert np.abs(errors.mean(axis=0)).max() < 0.05
    assert obs["valid"].sum() / truth["valid"].sum() == pytest.approx(0.75, abs=0.025)
    assert history.valid[1:].mean() == pytest.approx(0.75, abs=0.08)
    assert (history.positions - CONVOY.history.positions)[1:][history.valid[1:]].std() == pytest.approx(0.3, rel=0.15)
    np.testing.assert_array_equal(history.positions[1:, -1], obs["others"][0, :18, :2])


def test_errors_follow_from_the_scenario_and_not_from_the_driving():
    figures = {"position_noise": 0.3, "dropout": 0.2}
    coasting, braking = (watched(CONVOY, action, **figures)[1]["others"] for action in ((0, 0), (-3, 0)))
    np.testing.assert_array_equal(coasting, braking)
    draws = [watched(busy_scene(0, p), (-9, 0), dropout=0.5)[1]["valid"][:20] for p in (0.5, 0.6)]
    assert (draws[0] != draws[1]).any()


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 500))
def test_occlusion_is_what_lines_of_sight_give(seed):
    scene = busy_scene(seed)
    truth, obs = watched(scene)[1], watched(scene, occlusion=True)[1]
    for frame in range(0, len(obs["time"]), 12):
        boxes = [polygon(*row[[0, 1, 4, 5, 6]]) for row in truth["others"][frame][truth["valid"][frame]]]
        for row, box in enumerate(boxes):
            points, rest = (
                [box.centroid.coords[0], *box.exterior.coords],
                shapely.union_all(boxes[:row] + boxes[row + 1 :]),
            )
            clear = any(not shapely.LineString([truth["ego"][frame, :2], point]).intersects(rest) for point in points)
            assert obs["valid"][frame, row] == clear


def test_a_leader_hides_a_car_until_it_moves_over():
    _, obs = watched(scenario(Car(), Car(x=40, to_lane=1, start=2), Car(x=250, speed=0)), occlusion=True)
    assert 2.5 < obs["time"][obs["valid"][:, 1].argmax()] < 3.5


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 500))
def test_metrics_use_the_truth(seed):
    sensed, true = (play(busy_scene(seed), **equipment).metrics for equipment in ({"sensors": POOR}, {}))
    assert all(sensed[name] == true[name] for name in true if not name.startswith("careful_driver"))


def test_a_place_in_a_batch_keeps_nothing_of_its_last_episode():
    episodes, alone = Episodes([CONVOY, busy_scene(1)], sensors=POOR), Episodes([busy_scene(2)], sensors=POOR)
    episodes.load(0, busy_scene(2))
    for _ in range(40):
        ours, theirs = first_of(episodes.observe()), first_of(alone.observe())
        assert ours in observation_space()
        np.testing.assert_array_equal(ours["others"], theirs["others"])
        episodes.step(np.zeros((2, 2)))
        alone.step(np.zeros((1, 2)))
    np.testing.assert_array_equal(episodes.history(0).positions, alone.history(0).positions)
