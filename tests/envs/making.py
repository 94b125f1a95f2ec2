"""Helpers for tests of the envs."""

import gymnasium
import pytest

import corner_metadrive  # noqa: F401  (registers the env)

ENV = "CornerPercentile-v0"


@pytest.fixture(scope="module")
def engine_kept():
    """Closing MetaDrive's engine collects garbage twice, so one env keeps it up for a whole module."""
    from tests.scenes import Car, scenario

    with gymnasium.make(ENV, scenarios=[scenario(Car(), Car(50))]) as env:
        env.reset()
        yield


def steps(env, planner=None, action=(0.0, 0.0), **reset):
    """Yields the observation of the reset, then of each step, with its reward and info."""
    obs, info = env.reset(**reset)
    if planner:
        planner.reset(info["history"])
    yield obs, 0.0, info
    while "metrics" not in info:
        obs, reward, _, _, info = env.step(planner.act(obs) if planner else action)
        yield obs, reward, info


def metrics_of(env, planner=None, action=(0.0, 0.0), **reset):
    *_, (_, _, info) = steps(env, planner, action, **reset)
    return info["metrics"]
