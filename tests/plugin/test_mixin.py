"""Users' own MetaDrive envs: with our mixin, and beside our env."""

import logging
import subprocess
import sys
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from metadrive.engine import base_engine
from metadrive.envs import MetaDriveEnv, SafeMetaDriveEnv
from metadrive.policy.idm_policy import IDMPolicy

import corner_metadrive as cm
from corner_metadrive.scene import DT, HORIZON
from tests.envs.making import ENV, metrics_of, steps
from tests.scenes import Car, scenario

QUIET = {"log_level": logging.ERROR}
CALM = scenario(
    Car(lane=1, length=6.0, width=2.1), Car(40, 1, speed=33, length=18), Car(-20, 0, acceleration=-2), p=0.9
)


class Theirs(MetaDriveEnv):
    def reward_function(self, vehicle_id):
        return self.agents[vehicle_id].speed, {"theirs": True}


class Mine(cm.plugin.CornerEnvMixin, Theirs):
    pass


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """Stock envs ask for MetaDrive's assets. This notes it in place of downloading them."""
    asked = []
    monkeypatch.setattr(base_engine, "pull_asset", lambda update: asked.append(update))
    return asked


def test_the_mixin_keeps_the_users_sensors_and_reward_and_adds_our_traffic_and_metrics(downloads):
    lidar = {"num_lasers": 60, "num_others": 2, "add_others_navi": True}
    with Mine({**QUIET, "vehicle_config": {"lidar": lidar}}, scenarios=[CALM]) as env:
        for step, (obs, reward, info) in enumerate(steps(env, seed=12345)):
            assert obs.shape == (19 + 16 + 60,)
            assert info["theirs"]
            assert reward == (env.agent.speed if step else 0)
            assert obs[35] * 50 == pytest.approx(min(31 + 3.3 * step - env.agent.position[0], 50), abs=0.05)
            slowing = env.engine.traffic_manager.traffic_vehicles[1]
            assert slowing.position[0] == pytest.approx(-20 + 3 * step - (step / 10) ** 2, abs=0.01)
        assert (step, env.agent.LENGTH, env.agent.WIDTH) == (70, 6.0, 2.1)
        assert env.render(mode="topdown", window=False, film_size=(400, 400)).std() > 0
        coasting = info["metrics"]
        assert coasting == metrics_of(env, seed=12345)
        assert (coasting["duration"], coasting["p"], coasting["encounter"]) == (HORIZON, 0.9, "leader")
        assert coasting["progress"] == pytest.approx(30 * HORIZON - 0.36 * HORIZON**2 / 2, abs=0.5)  # MetaDrive's drag
        assert metrics_of(env, action=(0, 0.3))["progress"] > 30 * HORIZON + 10

        for gap in (30.0, 30.2, 30.4, 30.6):  # contact at each phase of MetaDrive's step
            crash = metrics_of(env, options={"scenario": scenario(Car(lane=1), Car(gap, 1, speed=20))})
            assert (crash["collision"], crash["at_fault"], crash["hard_brake"]) == ("front", True, False)
            assert env.agent.crash_vehicle
        tailgated = scenario(Car(lane=1), Car(-4.8, 1, acceleration=-0.5))
        assert metrics_of(env, options={"scenario": tailgated})["duration"] == HORIZON
        astray = metrics_of(env, action=(0.02, 0), options={"scenario": scenario(Car(lane=1), Car(300))})
        assert (astray["off_road"], astray["pet"]) == (True, None)
    assert not downloads


def test_the_mixin_keeps_the_users_policy_and_horizon_and_drops_their_obstacles():
    class Safe(cm.plugin.CornerEnvMixin, SafeMetaDriveEnv):
        pass

    with Safe({**QUIET, "agent_policy": IDMPolicy, "horizon": 10}, scenarios=[CALM]) as env:
        metrics = metrics_of(env)
        assert len(env.engine.get_objects()) == 3
    assert metrics["hard_brake"]
    assert (metrics["status"], metrics["duration"], metrics["pet"]) == ("ended_early", pytest.approx(25 * DT), None)


def test_the_manager_alone_generates_and_scores_on_a_stock_engine():
    class Plain(MetaDriveEnv):
        def setup_engine(self):
            super().setup_engine()
            self.engine.update_manager("map_manager", cm.plugin.RoadManager())
            self.engine.update_manager("traffic_manager", cm.plugin.CornerScenarioManager(cm.plugin.Requests(p=0.7)))

    with Plain(QUIET) as env:
        env.reset()
        manager = env.engine.traffic_manager
        for _ in range(4):
            env.step([0, 0])
        scene, outcome = manager.scenario, manager.finish()
        assert np.array([v.position for v in manager.traffic_vehicles]) == pytest.approx(
            scene.positions[1:, 10], abs=1e-4
        )
    assert scene.p == outcome.metrics["p"] == 0.7
    assert outcome.ego[10, 0] == pytest.approx(0.4 * scene.history.velocities[0, -1, 0], abs=0.1)


def test_the_mixin_refuses_what_it_cannot_honour(downloads):
    with pytest.raises(cm.InputError, match="random_agent_model"):
        Mine({**QUIET, "random_agent_model": True})
    with pytest.raises(cm.InputError, match="pull_asset"):
        Mine({**QUIET, "use_render": True}, scenarios=[CALM]).reset()
    assert not downloads


def test_beside_a_stock_env_each_order_gets_one_message_and_closing_is_the_remedy(downloads):
    ours, made_earlier = gymnasium.make(ENV, scenarios=[CALM]), MetaDriveEnv({**QUIET, "map": "S"})
    expected = metrics_of(ours)
    assert not downloads
    for start in (made_earlier.reset, MetaDriveEnv, Mine):
        with pytest.raises(cm.InputError, match="one engine in a process"):
            start()
    assert metrics_of(ours) == expected
    ours.close()

    made_earlier.reset()
    with pytest.raises(cm.InputError, match="one engine in a process"):
        ours.reset()
    assert np.isfinite(made_earlier.step([0, 1])[1])
    made_earlier.close()

    assert metrics_of(ours) == expected
    del ours  # never closed
    MetaDriveEnv(QUIET)


@pytest.mark.extended
def test_without_libgl_the_user_learns_what_to_install(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    code = f"import gymnasium; gymnasium.make('corner_metadrive:{ENV}').reset()"
    error = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False
    ).stderr
    assert "apt-get install libgl1" in error.splitlines()[-1]
    assert error.count("Traceback") == 1


def test_a_running_env_with_the_mixin_refuses_to_be_copied():
    with Mine(QUIET, scenarios=[CALM]) as env:
        env.reset(seed=0)
        with pytest.raises(cm.InputError, match="cannot be copied"):
            deepcopy(env)
