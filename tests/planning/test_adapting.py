import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corner_metadrive.planning import adapting
from corner_metadrive.scene import Road
from corner_metadrive.sim.batch import Episodes
from tests.planning.driving import first_observation, observe
from tests.scenes import LANE, Car, history, scenario

TIMES = np.arange(61) * 0.1


def seeing(x=20.0, y=LANE / 2, vx=30.0, vy=0.0, heading=0.0, lanes=3):
    obs = first_observation(scenario(Car(), Car(x=20), lanes=lanes))
    obs["others"][0, :5] = x, y, vx, vy, heading
    return obs


def test_it_imports_nothing_heavy():
    script = "import sys, corner_metadrive.planning.adapting; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "metadrive", "numba", "polars"} & set(modules)


def test_lines_run_along_uneven_lanes_from_start_to_end():
    road = Road([0.5, 4.5, 7.5])
    assert adapting.centre_lines(road, -5, 10).tolist() == [[[x, y] for x in (-5, 2.5, 10)] for y in (2.5, 6)]
    assert adapting.borders(road, 0, 4, spacing=4).tolist() == [[[0, y], [4, y]] for y in (0.5, 4.5, 7.5)]
    assert adapting.road_of(seeing(lanes=2)).lane_edges.tolist() == [0, LANE, 2 * LANE]


def test_an_ego_that_is_about_to_cross_a_marking_is_headed_for_the_next_lane():
    past = history(Car(lane=0.4), Car(x=50))
    velocities = past.velocities.copy()
    velocities[0, :, 1] = 1.0
    assert adapting.lane_headed_for(past) == 0
    assert adapting.lane_headed_for(type(past)(past.positions, velocities, past.sizes, past.road)) == 1


def test_the_rear_axle_is_half_a_wheelbase_behind_the_centre():
    centres, headings, axles = [[10, 2], [10, 2]], [0, np.arctan2(3, 4)], [[5, 2], [6, -1]]
    np.testing.assert_allclose(adapting.to_rear_axle(centres, headings, 10), axles)
    np.testing.assert_allclose(adapting.to_centre(axles, headings, 10), centres)
    assert adapting.to_rear_axle((10, 2), 0.0, 3).tolist() == [8.5, 2]


def test_a_braking_vehicle_stops_and_one_that_speeds_up_does_so_for_two_seconds():
    [stopping], [leaving] = (adapting.predict(seeing(vx=20), [0, 1, 4, 6], change) for change in (-5, 1))
    np.testing.assert_allclose(stopping[:, [0, 2]], [[20, 20], [37.5, 15], [60, 0], [60, 0]])
    np.testing.assert_allclose(leaving[:, [0, 2]], [[20, 20], [40.5, 21], [106, 22], [150, 22]])


@pytest.mark.parametrize(
    ("lane", "vy", "ends_in"), [(0.1, 1.0, 1), (0.9, 1.0, 1), (1.8, -1.0, 1), (1.1, 0.1, 1.1), (2.1, 1.0, 2.1)]
)
def test_a_lane_change_ends_at_the_next_centre_if_there_is_one(lane, vy, ends_in):
    [track] = adapting.predict(seeing(y=(lane + 0.5) * LANE, vy=vy, heading=vy / 30), TIMES)
    assert track[-1, [1, 3]] == pytest.approx([(ends_in + 0.5) * LANE, 0])
    assert track[-1, 4] == (vy / 30 if ends_in == lane else 0)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(y=st.floats(0, 3 * LANE), vx=st.floats(-1, 50), vy=st.floats(-3, 3), change=st.floats(-10, 4))
def test_no_prediction_reverses_or_leaves_the_road_and_its_speeds_add_up_to_its_path(y, vx, vy, change):
    times = np.linspace(0, 6, 3001)
    [track] = adapting.predict(seeing(y=y, vx=vx, vy=vy), times, change)
    assert track[0, [0, 1, 5, 6]].tolist() == [20, y, 4.5, 1.8]
    assert np.diff(track[:, 0]).min() > -1e-9
    assert 0 <= track[:, 1].min() <= track[:, 1].max() <= 3 * LANE
    assert track[-1, :2] - track[0, :2] == pytest.approx(np.trapezoid(track[:, 2:4], times, axis=0), abs=0.01)


@pytest.mark.parametrize("every", [1, 8, 25])
def test_a_braking_leader_is_predicted_as_its_script_goes_on(every):
    played = scenario(Car(lane=2), Car(x=40, lane=1), Car(x=60, acceleration=-6, start=0.5))
    episodes, predictor = Episodes([played]), adapting.Predictor(played.history)
    for step in range(50):
        if step % every == 0:
            predictor.predict(observe(episodes), TIMES)
        episodes.step(np.zeros((1, 2)))
    predicted = predictor.predict(observe(episodes), np.arange(125) * 0.04)
    np.testing.assert_allclose(predicted[..., :2], played.positions[1:, 50:], atol=1e-6)


def test_vehicles_that_come_and_go_keep_their_own_accelerations():
    played = scenario(Car(), Car(x=40), Car(x=80, speed=20))
    predictor, obs = adapting.Predictor(played.history), first_observation(played)

    def accelerations(time, valid, speeds):
        obs["valid"][:2], obs["others"][:2, 2] = valid, speeds
        return predictor.accelerations(obs | {"time": time}).tolist()

    assert accelerations(0.5, [False, True], [0, 19]) == [-2]
    assert accelerations(1.0, [True, True], [27, 19]) == [-3, 0]
    assert accelerations(1.5, [False, False], [0, 0]) == []
    assert adapting.predict(obs, TIMES, []).shape == (0, 61, 7)
    assert accelerations(4.0, [True, False], [10, 0]) == [0]
