"""The user's vehicle: its limits, its slow actuators, and what has to obey them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.scene import DT
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.observation import first_of
from corner_metadrive.sim.rollout import roll_out
from tests.scenes import LANE, Car, scenario
from tests.sim.playing import brake, busy_scene, play

OPEN_ROAD = scenario(Car(lane=1), Car(x=-100), seconds=12)
VEHICLES = st.builds(
    cm.Vehicle, max_braking=st.floats(3, 12), max_acceleration=st.floats(0.5, 5), steering_rate=st.floats(0.2, 2),
    delay=st.floats(0, 0.3), lag=st.floats(0, 0.3),
)  # fmt: skip


def driven_by(planner, scene, ego):
    loaded, episodes = PlannerSpec(planner).load(), Episodes([scene], ego=ego)
    loaded.reset(episodes.history(0), 0, episodes.vehicle(0))
    return roll_out(episodes, lambda obs: [loaded.act(first_of(obs))])[0]


@pytest.mark.parametrize(("braking", "delay", "lag"), [(7, 0, 0), (11, 0, 0), (7, 0.2, 0), (7, 0.1, 0), (5, 0.3, 0.4)])
def test_a_full_stop_takes_the_distance_that_the_figures_give(braking, delay, lag):
    outcome = play(OPEN_ROAD, brake(20), ego=cm.Vehicle(max_braking=braking, delay=delay, lag=lag))
    expected = 30 * (delay + lag) + 30**2 / (2 * braking) - braking * lag**2 / 2
    assert outcome.metrics["progress"] == pytest.approx(expected, abs=30 * DT / 2 + 0.05 if lag else 0.01)
    assert outcome.metrics["min_acceleration"] == pytest.approx(-braking, abs=1e-3)


def test_acceleration_is_held_to_the_limit_and_counted():
    outcome = play(OPEN_ROAD, (2.0, 0.0), ego=cm.Vehicle(max_acceleration=0.5))
    assert (outcome.ego[-1, 3], outcome.metrics["clipped_actions"]) == (pytest.approx(36), 300)


def test_the_wheels_turn_at_the_steering_rate_and_the_ego_by_its_wheelbase():
    ego = cm.Vehicle(length=5, wheelbase=3.9, steering_rate=0.1)
    heading = play(scenario(Car(lane=1, speed=2), Car(x=-100), seconds=3), (0.0, 0.2), ego=ego).ego[:, 2]
    angles = np.arctan(np.diff(heading) / DT * 3.9 / 2)
    np.testing.assert_allclose(angles, np.minimum(0.1 * DT * np.arange(1, 76), 0.2), atol=1e-9)


def test_the_size_decides_contact_and_the_labels():
    scene = scenario(Car(), Car(x=100, speed=0), lanes=1)
    short, long = (play(scene, ego=cm.Vehicle(length=length)).metrics for length in (4.5, 16.5))
    assert short["contact_time"] - long["contact_time"] == pytest.approx(6 / 30, abs=DT)
    assert long["demand"] > short["demand"] + 0.3
    beside = scenario(Car(), Car(x=50, lane=0.55, speed=0))
    assert [play(beside, ego=cm.Vehicle(width=width)).metrics["at_fault"] for width in (1.8, 2.5)] == [False, True]


def test_an_ego_that_would_start_inside_another_vehicle_is_refused():
    with pytest.raises(cm.InputError, match="would start inside"):
        cm.run_scenarios("idm-mobil", [scenario(Car(), Car(x=9))], ego=cm.Vehicle(length=18), sim="batched")


@pytest.mark.parametrize(
    ("figures", "avoidable"), [({}, True), ({"max_braking": 6}, False), ({"delay": 0.6}, False), ({"lag": 0.7}, False)]
)
def test_an_escape_needs_the_brakes_that_the_vehicle_has(figures, avoidable):
    # Stopping from 30 m/s at 9 m/s² takes 50 m, of the 65.5 that there are.
    row = play(scenario(Car(), Car(x=70, speed=0), lanes=1), ego=cm.Vehicle(**figures)).metrics
    assert (row["collision"], row["avoidable"]) == ("front", avoidable)


def test_an_escape_needs_the_steering_that_the_vehicle_has():
    scene = scenario(Car(speed=15), Car(x=25, speed=0), lanes=2)
    rows = [play(scene, ego=cm.Vehicle(max_braking=2, steering_rate=rate)).metrics for rate in (1, 0.01)]
    assert [row["avoidable"] for row in rows] == [True, False]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 200), VEHICLES)
def test_every_escape_replays_clean_in_that_vehicle(seed, ego):
    scene = busy_scene(seed)
    if escape := play(scene, (0.3, 0.0), ego=ego).escape:
        actions = iter([*[(0.3, 0.0)] * escape.start, *escape.actions])
        row = play(scene, lambda *_: next(actions), ego=ego).metrics
        assert not row["off_road"]
        assert row["collision"] == "none"


class ChangesLane:
    """A cosine of 5 s to the left, and from 1 s on 1 m/s² of braking."""

    def plan(self, obs):
        later = np.arange(1, 16) * 0.2
        times = obs["time"] + later
        y = LANE * (1.5 + (1 - np.cos(np.pi * np.minimum(times / 5, 1))) / 2)
        return np.column_stack([later, 30 * times - np.maximum(times - 1, 0) ** 2 / 2, y])


@settings(derandomize=True, deadline=None, max_examples=15)
@given(VEHICLES, st.floats(2.2, 4.5))
def test_the_tracker_settles_on_its_waypoints_in_any_vehicle(ego, wheelbase):
    outcome = driven_by(ChangesLane, OPEN_ROAD, cm.Vehicle(**ego.changed(), length=5, wheelbase=wheelbase))
    assert outcome.ego[-1, :2] == pytest.approx([360 - 11**2 / 2, 2.5 * LANE], abs=0.15)
    assert outcome.metrics["max_lateral_acceleration"] < 1.5


@settings(derandomize=True, deadline=None, max_examples=15)
@given(VEHICLES, st.sampled_from(["idm-mobil", "careful-driver"]), st.sampled_from([8, 20, 36]))
def test_the_built_in_planners_do_not_weave_in_any_vehicle(ego, planner, speed):
    outcome = driven_by(planner, scenario(Car(lane=1.2, speed=speed), Car(x=-100, speed=0), seconds=25), ego)
    assert np.abs(outcome.ego[-50:, 1] - 1.5 * LANE).max() < 0.05
    assert outcome.metrics["lateral_travel"] < 1.1
