"""The careful driver, against the regulation's figures worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.scene import DT
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.rollout import roll_out
from tests.scenes import Car, scenario
from tests.sim.playing import brake, busy_scene, play

G, FULL = 9.81, 0.774 * 9.81
LEFT_OUT = "ignore:.*combinations"


def driven(scenes, **rules):
    return roll_out(Episodes(scenes, drive_on=True, **rules), cm.CarefulDriver().act_batch)


def braking_begins(outcome):
    """When the straight rise of its braking would have started."""
    braking = -outcome.ego[1:, 4]
    frame = np.flatnonzero(braking > FULL / 2)[0]
    return (frame + 0.5) * DT - braking[frame] / FULL * 0.6


def test_at_a_time_gap_of_2_s_it_avoids_a_leader_that_brakes_at_up_to_1_g():
    scenes = cm.design("braking_leader", speed_kmh=range(10, 131, 20), braking=np.arange(1, 11) * G / 10)
    assert {outcome.metrics["collision"] for outcome in driven(scenes)} == {"none"}


@pytest.mark.filterwarnings(LEFT_OUT)
@pytest.mark.parametrize("occlusion", [False, True])
def test_at_a_time_gap_of_2_s_it_avoids_a_standing_car_that_a_cut_out_uncovers(occlusion):
    scenes = cm.design("cut_out", speed_kmh=range(10, 61, 10), gap=[4, 7, 10, 14, 20, 40], sideways=[0.5, 1, 2, 3])
    outcomes = driven(scenes, sensors=cm.Sensors(occlusion=occlusion))
    assert len(outcomes) > 40
    assert {outcome.metrics["collision"] for outcome in outcomes} == {"none"}


def test_behind_a_leader_it_stops_where_the_regulations_times_put_it():
    (outcome,) = driven(cm.design("braking_leader", speed_kmh=108, braking=G))
    assert braking_begins(outcome) == pytest.approx(1 + 0.4 + 0.75, abs=0.01)
    assert -outcome.metrics["min_acceleration"] == pytest.approx(FULL)
    assert outcome.metrics["max_jerk"] >= FULL / 0.6 - 1e-6
    stopping = 30 * (0.4 + 0.75 + 0.3) + 30**2 / (2 * FULL) - FULL * 0.6**2 / 24
    assert outcome.ego[(outcome.ego[:, 3] == 0).argmax(), 0] == pytest.approx(30 + stopping, abs=0.3)


def test_a_shorter_time_gap_is_too_short_for_it():
    scenes = cm.design("braking_leader", speed_kmh=108, braking=G, time_gap=[1.8, 1.95])
    assert [outcome.metrics["collision"] for outcome in driven(scenes)] == ["front", "none"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(3, 13), st.floats(1.0, 1.7), st.floats(0.3, 3.5), st.sampled_from(["left", "right"]))
def test_it_brakes_for_a_cut_in_when_the_regulation_says(closing, sideways, ttc, side):
    """`ttc` is that of the moment at which it has judged the risk."""
    judged = sideways / 8 + 0.375 / sideways + 0.4  # after the onset; the sideways speed builds up at 4 m/s²
    parameters = {"slower_kmh": closing * 3.6, "gap": closing * (judged + ttc), "sideways": sideways, "side": side}
    (outcome,) = driven(cm.design("cut_in", speed_kmh=100, **parameters))
    room = closing * (min(ttc, 2) - 0.75 - 0.3) + FULL * 0.6**2 / 24 - closing**2 / (2 * FULL)
    if room > 0.1:
        assert outcome.metrics["collision"] == "none"
    if room < -0.1 and ttc > 1:  # any sooner, it may be past before the other arrives
        assert outcome.metrics["collision"] != "none"
    if 1.2 < ttc <= 2:
        assert braking_begins(outcome) == pytest.approx(1 + judged + 0.75, abs=0.02)


def test_a_cut_in_is_a_danger_only_once_the_ttc_is_under_2_s():
    (outcome,) = driven(cm.design("cut_in", speed_kmh=100, slower_kmh=36, gap=40, sideways=0.3))
    assert braking_begins(outcome) == pytest.approx(1 + (4 - 2) + 0.75, abs=0.02)


def test_it_does_not_speed_up_into_a_slow_cut_in_that_it_has_braked_for():
    (outcome,) = driven(cm.design("cut_in", speed_kmh=60, slower_kmh=10, gap=7, sideways=0.5))
    assert outcome.metrics["collision"] == "none"


def test_getting_past_a_cut_in_is_told_from_braking_for_it():
    past, ahead = cm.design("cut_in", speed_kmh=100, slower_kmh=36, gap=[5, 50], sideways=0.5)
    rows = [play(past, brake(4, start=1, seconds=2.5)).metrics, play(ahead).metrics]
    assert [(row["careful_driver_avoids"], row["careful_driver_got_past"]) for row in rows] == [
        (True, True),
        (True, False),
    ]


def test_it_holds_its_speed_past_a_vehicle_that_only_wanders():
    (outcome,) = driven([scenario(Car(), Car(x=45, lane=1, speed=20, to_lane=0.91, change=2))])
    assert outcome.metrics["min_acceleration"] == 0


def test_it_stops_gently_for_what_it_sees_from_afar():
    for outcome in driven(cm.design("queue_end", speed_kmh=[30, 130], other_kmh=[0, 10])):
        assert (outcome.metrics["collision"], outcome.metrics["hard_brake"]) == ("none", False)


def test_every_collision_says_whether_it_would_have_avoided_it():
    far, near = (scenario(Car(), Car(x=x, speed=0), lanes=1) for x in (150, 50))
    assert [play(scene).metrics["careful_driver_avoids"] for scene in (far, near)] == [True, False]
    assert play(far, ego=cm.Vehicle(max_braking=2.5)).metrics["careful_driver_avoids"] is False
    assert play(far, sensors=cm.Sensors(range=10)).metrics["careful_driver_avoids"] is True
    assert play(far, brake(5)).metrics["careful_driver_avoids"] is None


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.integers(0, 300), min_size=2, max_size=5), st.sampled_from(["scripted", "reactive"]))
def test_the_column_is_what_the_planner_does_in_any_batch(seeds, traffic):
    episodes = Episodes(list(map(busy_scene, seeds)), traffic=traffic, drive_on=True)
    roll_out(episodes, cm.CarefulDriver().act_batch)
    columns = [episodes.as_the_careful_driver({n: None})[n]["careful_driver_avoids"] for n in range(len(seeds))]
    assert columns == (~episodes.terminated).tolist()
