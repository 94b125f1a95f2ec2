"""`time` and `desired_speed` are single numbers to planners, and stable-baselines3 trains on them."""

import re
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils.env_checker import data_equivalence

from tests.envs.making import ENV, engine_kept  # noqa: F401
from tests.scenes import Car, scenario

pytestmark = pytest.mark.usefixtures("engine_kept")
ROOT = Path(__file__).parents[2]
SCALARS = ("time", "desired_speed")
SCENES = [scenario(Car(lane=1), Car(80, 1, speed=25))]


def example(page, containing):
    """The names that a page's Python example defines."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {"gym": gymnasium}
    exec(next(block for block in blocks if containing in block), names)
    return names


def test_the_readmes_planner_drives_the_env_on_single_numbers():
    drive = example("README.md", "def drive")["drive"]
    with gymnasium.make(ENV, scenarios=SCENES) as env:
        obs, info = env.reset()
        while "metrics" not in info:
            obs, *_, info = env.step(drive(obs))
        assert np.array([obs["time"], obs["desired_speed"], 1.0]) == pytest.approx([6.96, 30, 1])
        space = env.observation_space
        assert data_equivalence(spaces.unflatten(space, spaces.flatten(space, obs)), obs)
        assert [float(space.sample()[name]) >= 0 for name in SCALARS] == [True, True]
        assert np.zeros(2) not in space["time"]


@pytest.mark.parametrize(
    ("mode", "options"),
    [(None, {}), ("sync", {}), ("sync", {"observation_mode": "different"}), ("async", {})],
)
def test_a_batch_has_one_number_for_each_env(mode, options):
    with closing(gymnasium.make_vec(ENV, 2, mode, options, scenarios=SCENES)) as envs:
        envs.reset(seed=0)
        obs = envs.step(np.zeros((2, 2)))[0]
        assert obs in envs.observation_space
        assert [obs[name].tolist() for name in SCALARS] == [[0.04, 0.04], pytest.approx([30, 30])]


def test_frames_stack_with_zeros_before_them():
    with wrappers.FrameStackObservation(gymnasium.make(ENV, scenarios=SCENES), 3, padding_type="zero") as env:
        assert env.reset()[0]["desired_speed"].tolist() == pytest.approx([0, 0, 30])


@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
def test_multi_input_policy_trains_and_its_saved_model_acts_on_observations(tmp_path, algorithm):
    import stable_baselines3

    settings = {"n_steps": 32, "batch_size": 16} if algorithm == "PPO" else {"buffer_size": 50, "learning_starts": 28}
    kind = getattr(stable_baselines3, algorithm)
    # A truncated episode's last observation takes a path of its own through stable-baselines3.
    with gymnasium.make(ENV, max_episode_steps=5) as env:
        kind("MultiInputPolicy", env, seed=0, device="cpu", **settings).learn(32).save(tmp_path / "model.zip")
        model = kind.load(tmp_path / "model.zip", env, device="cpu")
        action, _ = model.predict(env.reset(options={"scenario": SCENES[0]})[0], deterministic=True)
    batch, _ = gymnasium.make_vec(ENV, 3, scenarios=SCENES).reset()
    assert action.shape == (2,)
    np.testing.assert_allclose(model.predict(batch, deterministic=True)[0], [action] * 3, atol=1e-4)


@pytest.mark.extended
def test_multi_input_policy_trains_in_subprocesses_as_the_docs_say():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import SubprocVecEnv

    make_env = example("docs/env.md", "def make_env")["make_env"]
    with closing(SubprocVecEnv([lambda: wrappers.TimeLimit(make_env(), 5)] * 2)) as envs:
        PPO("MultiInputPolicy", envs, n_steps=8, batch_size=16, seed=0, device="cpu").learn(16)
