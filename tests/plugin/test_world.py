"""What MetaDrive itself holds while CornerPercentile-v0 runs."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
import shapely
from metadrive.constants import CollisionGroup
from metadrive.manager.base_manager import BaseManager
from metadrive.policy.expert_policy import ExpertPolicy
from metadrive.policy.idm_policy import IDMPolicy
from metadrive.utils.pg.utils import ray_localization

import corner_metadrive as cm
from corner_metadrive.scene import DT, HORIZON
from tests.envs.making import ENV, engine_kept, metrics_of, steps  # noqa: F401
from tests.scenes import LANE, Car, scenario
from tests.sim.playing import busy_scene, polygon

pytestmark = pytest.mark.usefixtures("engine_kept")
ALONE = scenario(Car(lane=1, speed=40), Car(300, speed=60))


def bodies(engine):
    """x, y, heading, and the length and width of the shape that collides, for each vehicle in the world."""
    vehicles = engine.traffic_manager.vehicles
    assert set(vehicles) == set(engine.get_objects().values())
    assert vehicles[0] is engine.agents["default_agent"]
    halves = [vehicle.body.getShape(0).getHalfExtentsWithMargin() for vehicle in vehicles]
    return np.array([[*v.position, v.heading_theta, 2 * h.y, 2 * h.x] for v, h in zip(vehicles, halves, strict=True)])


@pytest.mark.parametrize("physics", ["kinematic", "bullet"])
def test_metadrive_holds_every_vehicle_at_its_pose_and_size_and_finds_the_same_contacts(physics):
    collisions = 0
    with gymnasium.make(ENV, physics=physics) as env:
        for scene in map(busy_scene, (0, 1, 7, 8, 9, 10, 11)):
            for frame, (obs, _, info) in enumerate(steps(env, options={"scenario": scene})):
                engine = env.unwrapped.engine
                held, seen = bodies(engine), np.vstack([obs["ego"], obs["others"][obs["valid"]]])
                assert np.abs(held[1:, :2] - scene.positions[1:, frame]).max() < 1e-4
                assert np.abs(held - seen[:, [0, 1, 4, 5, 6]]).max() < 1e-4
                assert np.array_equal([v.velocity for v in engine.traffic_manager.vehicles[1:]], seen[1:, 2:4])
                crashed = info.get("metrics", {}).get("collision", "none") != "none"
                assert engine.agents["default_agent"].crash_vehicle == crashed
                assert engine.agents["default_agent"].touches_vehicle() == crashed
            assert polygon(*held[0]).intersects(shapely.union_all([polygon(*row) for row in held[1:]])) == crashed
            assert np.array_equal(seen[:, 5:], scene.sizes)
            collisions += crashed
        assert isinstance(engine.traffic_manager, cm.plugin.CornerScenarioManager)
        assert isinstance(engine.traffic_manager, BaseManager)
    assert 2 <= collisions <= 5


def test_rays_find_the_lanes_and_the_road_edges_everywhere():
    with gymnasium.make(ENV, scenarios=[ALONE]) as env:
        env.reset()
        engine = env.unwrapped.engine
        for x, y in np.random.default_rng(0).uniform([-100, 0.1], [500, 3 * LANE - 0.1], (300, 2)):
            assert ray_localization((1, 0), (x, y), engine)[0][1][2] == 2 - y // LANE
            hit = engine.physics_world.static_world.rayTestClosest(
                (x, y, 0.2), (x + 9, y - 12, 0.2), CollisionGroup.ContinuousLaneLine
            )
            assert hit.getHitPos().y == pytest.approx(0, abs=0.06)


def test_bullet_delivers_the_action_and_reports_no_lag():
    with gymnasium.make(ENV, physics="bullet", scenarios=[ALONE]) as env:
        assert metrics_of(env)["progress"] == pytest.approx(40 * HORIZON, abs=0.01)
        for acceleration in (2.0, -5.0):
            metrics_of(env, action=(acceleration, 0.0))
            assert env.unwrapped.outcome.ego[2:, 4] == pytest.approx(acceleration, abs=0.02)
        metrics_of(env, action=(0.0, 0.002))
        assert env.unwrapped.outcome.ego[25, 2] == pytest.approx(40 * 0.002 / 2.7, rel=0.15)
        struck = metrics_of(env, options={"scenario": scenario(Car(), Car(-30, speed=45))})
        assert (struck["collision"], struck["hard_brake"]) == ("rear", False)


@pytest.mark.parametrize("physics", ["kinematic", "bullet"])
def test_the_metadrive_interface_has_lidar_and_steering_first_at_10_hz(physics):
    scene = scenario(Car(), Car(40, speed=33, length=18, width=2.5), Car(-20, speed=25))
    with gymnasium.make(ENV, interface="metadrive", physics=physics, scenarios=[scene]) as env:
        seen = [obs for obs, _, _ in steps(env)]
        assert len(seen) == 1 + 70
        assert all(map(env.observation_space.contains, seen))
        ahead, behind, left = (np.array(seen)[:30, 19 + ray] * 50 for ray in (0, 120, 60))
        assert ahead == pytest.approx(31 + 0.3 * np.arange(30), abs=0.03)
        assert behind == pytest.approx(17.75 + 0.5 * np.arange(30), abs=0.03)
        assert (left == 50).all()
        assert metrics_of(env, action=(0.0, -0.3))["min_acceleration"] == pytest.approx(-2.7, abs=0.02)
        assert metrics_of(env, action=(0.0, 1.5), options={"scenario": ALONE})["clipped_actions"] == 70
        metrics_of(env, action=(0.01, 0.0), options={"scenario": ALONE})
        assert env.unwrapped.outcome.ego[-1, 1] > 3 * LANE


@pytest.mark.parametrize("physics", ["kinematic", "bullet"])
@pytest.mark.parametrize("policy", [IDMPolicy, ExpertPolicy])
def test_metadrives_own_policies_drive_and_repeat(policy, physics):
    leader = Car(25, speed=3) if policy is IDMPolicy else Car(30, speed=8)
    scene = scenario(Car(speed=8), leader, Car(-31, 2, speed=8))
    with gymnasium.make(ENV, policy=policy, physics=physics, scenarios=[scene]) as env:
        metrics = metrics_of(env, seed=1)
        assert metrics == metrics_of(env, action=(1.0, 1.0), seed=1)
    assert (metrics["duration"], metrics["collision"]) == (HORIZON, "none")
    assert abs(metrics["progress"] - 8 * HORIZON) > 10  # neither merely coasts


def test_an_ego_that_starts_off_the_road_ends_at_once():
    with gymnasium.make(ENV, interface="metadrive", scenarios=[scenario(Car(lane=-1), Car(50))]) as env:
        metrics = metrics_of(env)
    assert (metrics["off_road"], metrics["duration"]) == (True, DT)


def test_an_env_runs_off_the_main_thread():
    with gymnasium.make(ENV, scenarios=[ALONE]) as env, ThreadPoolExecutor(1) as thread:
        assert thread.submit(metrics_of, env).result() == metrics_of(env)
