"""Policies from stable-baselines3 and from MetaDrive."""

import runpy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from corner_metadrive.errors import InputError
from corner_metadrive.planning.flat import Flat, flat_observation, physical_action
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.studies.sweep import sweep
from tests.planning.driving import EXAMPLES, drive, first_observation
from tests.scenes import Car, scenario

SCENE = scenario(Car(lane=1), Car(x=100, lane=1), Car(x=-25, lane=1, speed=32), Car(x=5, lane=2))
WRAPPERS = [Flat, gym.wrappers.FlattenObservation, gym.Wrapper]


def policy_for(env):
    return "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"


def completed_sweep(planner, **options):
    episodes = sweep(planner, p=0.9, histories=3, draws=1, workers=1, progress=False, **options).episodes
    assert episodes["status"].to_list() == ["ok"] * 6, episodes["error"].to_list()
    return episodes


def test_the_flat_observation_lists_the_nearest_first_relative_to_the_ego():
    flat = flat_observation(first_observation(SCENE))
    assert flat[:9] == pytest.approx([1, 0, 0, 0, 5.625 / 4, 5.625 / 4, 0, 0, 0.45])
    rows = flat[9:].reshape(8, 7)
    np.testing.assert_allclose(rows[:3, :4], [[1, -0.5, 0, 0.2], [1, 0.1, 3.75 / 4, 0], [1, 2, 0, 0]], atol=1e-6)
    assert not rows[3:].any()


def test_a_flat_action_is_a_share_of_the_limits():
    metrics = drive(lambda obs: physical_action([-0.5, 0.1], obs), SCENE).metrics
    assert metrics["min_acceleration"] == pytest.approx(-4.5)
    assert metrics["max_lateral_acceleration"] == pytest.approx(0.3, rel=0.01)


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_flat_env_passes_the_checker():
    with Flat(gym.make("CornerPercentile-v0", scenarios=[SCENE])) as env:
        check_env(env, skip_render_check=True)


def without_vehicle(env):
    return gym.wrappers.FilterObservation(env, [name for name in env.observation_space if name != "vehicle"])


def flattened_without_vehicle(env):
    flat = gym.wrappers.FlattenObservation(env)
    low, high = flat.observation_space.low[:-8], flat.observation_space.high[:-8]
    return gym.wrappers.TransformObservation(flat, lambda obs: obs[:-8], gym.spaces.Box(low, high, dtype=np.float64))


@pytest.mark.extended
@pytest.mark.parametrize("wrap", [*WRAPPERS, without_vehicle, flattened_without_vehicle])
def test_a_saved_policy_drives_as_it_did_in_its_env(tmp_path, wrap):
    from stable_baselines3 import SAC

    with wrap(gym.make("CornerPercentile-v0", scenarios=[SCENE])) as env:
        model = SAC(policy_for(env), env, seed=0, buffer_size=10, device="cpu")
        model.save(tmp_path / "sac.zip")
        obs, info = env.reset(seed=0)
        while "metrics" not in info:
            obs, *_, info = env.step(model.predict(obs, deterministic=True)[0])
    assert drive(f"sb3:{tmp_path}/sac.zip", SCENE, algorithm="SAC").metrics == info["metrics"]
    with pytest.raises(InputError, match="algorithm=SAC"):
        PlannerSpec(tmp_path / "sac.zip").load()


@pytest.mark.extended
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_policy_that_was_trained_on_normalized_observations_drives_only_with_their_statistics(tmp_path, wrap):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def trained(name, **normalizing):
        envs = VecNormalize(DummyVecEnv([lambda: env]), **normalizing)
        model = PPO(policy_for(env), envs, n_steps=32, batch_size=32, seed=0, device="cpu").learn(32)
        model.save(tmp_path / f"{name}.zip")
        envs.save(tmp_path / f"{name}.pkl")
        envs.training = False
        return model, envs

    with wrap(gym.make("CornerPercentile-v0", scenarios=[SCENE])) as env:
        trained("rewards-only", norm_obs=False)
        model, envs = trained("whole", norm_obs_keys=["ego", "others"] if wrap is gym.Wrapper else None)
        obs, infos = envs.reset(), [{}]
        while "metrics" not in infos[0]:
            obs, _, _, infos = envs.step(model.predict(obs, deterministic=True)[0])
    with pytest.raises(InputError, match="normalize=vecnormalize"):
        PlannerSpec(tmp_path / "whole.zip").load()
    driven = drive(f"sb3:{tmp_path}/whole.zip", SCENE, normalize=str(tmp_path / "whole.pkl"))
    assert driven.metrics == pytest.approx(infos[0]["metrics"], abs=1e-4)
    assert drive(f"sb3:{tmp_path}/rewards-only.zip", SCENE).metrics["status"] == "ok"


@pytest.mark.extended
def test_a_recurrent_policy_remembers_within_an_episode_only(tmp_path, monkeypatch):
    from stable_baselines3 import PPO

    def counting(self, obs, state, deterministic):
        return np.array([-(state or 0) / 900, 0]), (state or 0) + 1

    with Flat(gym.make("CornerPercentile-v0", scenarios=[SCENE])) as env:
        PPO("MlpPolicy", env, device="cpu").save(tmp_path / "ppo.zip")
    monkeypatch.setattr(PPO, "predict", counting)
    planner, alone = PlannerSpec(tmp_path / "ppo.zip").load(), scenario(Car(), Car(90))
    assert [drive(planner, alone).metrics["min_acceleration"] for _ in range(2)] == pytest.approx([-1.73] * 2)


@pytest.mark.extended
def test_a_briefly_trained_policy_completes_a_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train_ppo.py", str(tmp_path / "ppo.zip"), "1024"])
    runpy.run_path(str(EXAMPLES / "train_ppo.py"), run_name="__main__")
    completed_sweep(f"sb3:{tmp_path}/ppo.zip", sim="batched")


@pytest.mark.extended
@pytest.mark.parametrize("name", ["idm_policy:IDMPolicy", "expert_policy:ExpertPolicy"])
def test_metadrives_own_policies_complete_a_sweep(name):
    assert completed_sweep(f"metadrive.policy.{name}")["max_jerk"].max() > 0


@pytest.mark.extended
def test_the_metadrive_examples_run():
    assert completed_sweep(f"{EXAMPLES}/metadrive_policy.py:HighwayIDM")["progress_ratio"].median() > 0.7
    assert b"'percentile'" in subprocess.check_output([sys.executable, EXAMPLES / "own_env.py"])
