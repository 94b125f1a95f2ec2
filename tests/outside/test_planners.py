"""The adapters in planners/: each outside planner drives here as it means to."""

import runpy

import numpy as np
import pytest
from highway_env.road.lane import StraightLane
from highway_env.road.road import Road, RoadNetwork
from highway_env.vehicle.behavior import IDMVehicle
from highway_env.vehicle.kinematics import Vehicle

from corner_metadrive.errors import InputError
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.planning.protocol import Planner
from corner_metadrive.studies.sweep import run_scenarios
from tests.planning.driving import EXAMPLES, drive
from tests.scenes import LANE, Car, scenario

pytestmark = pytest.mark.extended
HIGHWAY_ENV = f"{EXAMPLES}/highway_env_idm.py:HighwayEnvIDM"
COMMONROAD = f"{EXAMPLES}/commonroad_reactive.py:CommonRoadReactive"


def at_home(lanes, leader):
    """The track of an IDMVehicle in highway-env's own simulation, behind a steady leader."""
    network = RoadNetwork()
    for y in (np.arange(lanes) + 0.5) * LANE:
        network.add_lane("a", "b", StraightLane([-100, y], [1000, y], LANE, speed_limit=None))
    road = Road(network)
    ego = IDMVehicle(road, [0.0, LANE / 2], speed=30.0)
    road.vehicles = [ego, Vehicle(road, [leader.x, LANE / 2], speed=leader.speed)]
    track = [ego.position.copy()]
    for _ in range(174):
        road.act()
        road.step(0.04)
        track.append(ego.position.copy())
    return np.array(track)


@pytest.mark.parametrize(("lanes", "within"), [(1, 0.3), (2, 1.5)])
def test_the_idm_vehicle_follows_and_overtakes_as_in_its_own_simulator(lanes, within):
    """At home it changes lane faster than tyres allow, so here it is behind the leader a little longer."""
    leader = Car(x=90, speed=22, length=5)
    driven, own = drive(HIGHWAY_ENV, scenario(Car(length=5), leader, lanes=lanes)).ego[:, :2], at_home(lanes, leader)
    assert own[-1, 1] == pytest.approx((lanes - 0.5) * LANE, abs=0.01)
    np.testing.assert_allclose(driven[:, 0], own[:, 0], atol=within)
    np.testing.assert_allclose(driven[50:, 1], own[50:, 1], atol=0.2)


def test_the_idm_vehicle_keeps_its_gap_to_the_bumper_of_a_truck():
    car, truck = (Car(x=60 + length / 2, speed=0, length=length) for length in (5, 20))
    gaps = [
        drive(HIGHWAY_ENV, scenario(Car(speed=15), each, lanes=1, seconds=20)).metrics["min_gap"]
        for each in (car, truck)
    ]
    assert gaps[0] == pytest.approx(gaps[1])
    assert gaps[0] == pytest.approx(5, abs=1)


def test_planner_arguments_set_the_idm_vehicles_constants():
    sudden = scenario(Car(), Car(x=70, speed=0), lanes=1)
    assert drive(HIGHWAY_ENV, sudden).metrics["collision"] == "front"  # 6 m/s² takes 75 m
    assert drive(HIGHWAY_ENV, sudden, ACC_MAX=9).metrics["collision"] == "none"
    with pytest.raises(InputError, match="no constant ACC_MAXX"):
        PlannerSpec(HIGHWAY_ENV, {"ACC_MAXX": 9}).load()


@pytest.mark.parametrize(
    ("ego", "leader"),
    [(Car(speed=3.2), Car(x=12, speed=0)), (Car(speed=22, length=16, width=2.5), Car(x=45, speed=10))],
)
def test_the_ego_is_where_the_reactive_planner_planned_it_while_it_swerves(ego, leader):
    errors = []

    class Watched(runpy.run_path(COMMONROAD.rpartition(":")[0])["CommonRoadReactive"]):
        def replan(self, obs):
            if obs["time"] > 0:
                planned = np.array([state.position for state in self.states])
                expected = [np.interp(obs["time"] - self.planned_at, self.times, axis) for axis in planned.T]
                errors.append(np.hypot(*(obs["ego"][:2] - expected)))
            return super().replan(obs)

    planner = Planner(Watched())
    outcome = drive(planner, scenario(ego, leader, lanes=2, seconds=3))
    planner.close()
    assert outcome.metrics["collision"] == "none"
    assert outcome.metrics["lateral_travel"] > 1
    assert max(errors) < 0.05


def test_the_reactive_planner_stops_for_a_braking_leader_with_a_follower_close_behind():
    cars = (
        Car(speed=20),
        Car(x=25, speed=20, acceleration=-6, start=0.2),
        Car(x=-25, speed=20, acceleration=-5, start=0.5),
    )
    row = drive(COMMONROAD, scenario(*cars, lanes=1, seconds=5), horizon=4).metrics
    assert row["collision"] == "none"
    assert row["min_acceleration"] > -9  # by its own plans


def test_with_no_plan_the_ego_brakes_fully():
    row = drive(COMMONROAD, scenario(Car(speed=20), Car(x=28, speed=0), lanes=1, seconds=3), horizon=3).metrics
    assert (row["collision"], row["min_acceleration"]) == ("none", pytest.approx(-9))  # 22.2 of the 23.5 m


@pytest.mark.parametrize("planner", [HIGHWAY_ENV, COMMONROAD], ids=["highway-env", "commonroad"])
def test_a_worker_drives_off_from_rest_in_the_users_vehicle_while_the_others_come_and_go(planner, tmp_path):
    standing = scenario(Car(speed=0), Car(x=60, speed=0), Car(x=-20, lane=1, speed=0), lanes=2, seconds=3)
    equipment = {"ego": {"length": 6, "max_acceleration": 1.5, "delay": 0.2}, "sensors": {"dropout": 0.7}}
    run = run_scenarios(planner, [standing], sim="batched", workers=1, progress=False, out=tmp_path / "r", **equipment)
    [row] = run.episodes.rows(named=True)
    assert (row["status"], row["collision"]) == ("ok", "none"), row["error"]
    assert row["progress"] > 1
