from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corner_metadrive.errors import InputError
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.sim.batch import Episodes
from tests.planning.driving import drive, first_observation
from tests.scenes import LANE, Car, scenario

FAR = Car(x=-500)


def drifting(scene, rate):
    velocities = scene.history.velocities.copy()
    velocities[0, :, 1] = rate
    return replace(scene, history=replace(scene.history, velocities=velocities))


@pytest.mark.parametrize(("gap", "time_gap"), [(12.0, 0.6), (30.0, 1.0), (90.0, 1.5)])
def test_acceleration_is_idm_with_the_observed_time_gap(gap, time_gap):
    obs = first_observation(scenario(Car(), Car(x=gap + 4.5, speed=29), lanes=1))
    wanted = 2 + 30 * time_gap + 30 * 1 / (2 * np.sqrt(1 * 2))
    assert IDMMobil().act(obs)[0] == pytest.approx(-((wanted / gap) ** 2))


def test_free_road_and_braking_floor():
    obs = first_observation(scenario(Car(speed=20), FAR))
    assert IDMMobil().act({**obs, "desired_speed": 40.0})[0] == pytest.approx(1 - 0.5**4)
    assert IDMMobil().act(first_observation(scenario(Car(), Car(x=30, speed=0))))[0] == -9


@pytest.mark.parametrize(("overlap", "minded"), [(0.29, False), (0.31, True)])
def test_a_vehicle_is_in_the_lane_once_it_overlaps_by_30_cm(overlap, minded):
    beside = Car(x=20, lane=(LANE + 0.9 - overlap) / LANE - 0.5)
    assert (IDMMobil().act(first_observation(scenario(Car(), beside)))[0] < -0.1) == minded


def test_overtakes_a_slow_truck_in_four_seconds():
    outcome = drive(IDMMobil, scenario(Car(), Car(x=80, speed=22, length=16, width=2.5)))
    y = outcome.ego[:, 1]
    assert y[50] == pytest.approx(LANE, abs=0.3)
    assert y[100:] == pytest.approx(1.5 * LANE, abs=0.05)
    assert outcome.metrics["max_lateral_acceleration"] < 1.5


@pytest.mark.parametrize("other", [Car(x=-25, lane=1, speed=36), Car(x=1, lane=1, speed=26)])
def test_waits_for_a_vehicle_in_the_next_lane(other):
    outcome = drive(IDMMobil, scenario(Car(), Car(x=80, speed=22), other))
    assert outcome.ego[:20, 1] == pytest.approx(LANE / 2)
    assert outcome.metrics["collision"] == "none"


@pytest.mark.parametrize(("lane", "rate", "goal"), [(0.35, 0.8, 1), (0.65, -0.8, 0), (0.35, -0.8, 0), (0.8, 1.4, 1)])
def test_finishes_the_lane_change_that_it_starts_in(lane, rate, goal):
    outcome = drive(IDMMobil, drifting(scenario(Car(lane=lane), FAR), rate))
    assert outcome.ego[100:, 1] == pytest.approx((goal + 0.5) * LANE, abs=0.05)


def test_stops_behind_a_queue_and_moves_off_with_it():
    stopping = drive(IDMMobil, scenario(Car(speed=8), Car(x=20, speed=0), lanes=1))
    assert stopping.ego[-1, 3] < 0.5
    assert 1.5 < stopping.metrics["min_gap"] < 3
    leaving = drive(IDMMobil, scenario(Car(speed=0), Car(x=7, speed=0, acceleration=1.5), lanes=1))
    assert leaving.ego[-1, 3] > 4


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-0.2, 2.2), st.floats(0, 45), st.floats(-0.04, 0.04), st.floats(0.3, 1), st.sampled_from([4.5, 18]))
def test_stays_on_the_road_and_steers_gently(lane, speed, slope, share, length):
    ego, leader = (
        Car(lane=lane, speed=speed, length=length),
        Car(x=25 + 3 * speed, lane=round(lane), speed=share * speed),
    )
    metrics = drive(IDMMobil, drifting(scenario(ego, leader), slope * speed)).metrics
    assert (metrics["off_road"], metrics["collision"]) == (False, "none")
    assert metrics["max_lateral_acceleration"] < 5


def test_a_batch_drives_as_its_episodes_do_alone_and_starts_again_by_itself():
    scenes = [scenario(Car(), Car(x=x, speed=24), Car(x=-x, lane=1)) for x in (30, 60, 90)]
    planner = IDMMobil()
    for order in (scenes, scenes[::-1]):
        episodes = Episodes(order)
        while not episodes.done.all():
            episodes.step(planner.act_batch(episodes.observe()))
        for index, scene in enumerate(order):
            np.testing.assert_array_equal(episodes.outcome(index).ego, drive(IDMMobil, scene).ego)


@pytest.mark.parametrize("arguments", [{"time_gap": 0}, {"braking": -1}, {"min_gap": "2"}, {"politeness": np.nan}])
def test_refuses_senseless_figures(arguments):
    with pytest.raises(InputError, match="IDM/MOBIL"):
        IDMMobil(**arguments)
