"""`copy.deepcopy(env)`, as tree search uses it. The answers come from envs that were never copied."""

import gc
import weakref
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import corner_metadrive as cm
from corner_metadrive.scene import STEPS
from tests.envs.making import ENV, engine_kept, metrics_of  # noqa: F401
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene

pytestmark = pytest.mark.usefixtures("engine_kept")
FOLLOWED = scenario(Car(lane=1), Car(-18, 1), Car(40, 0), Car(10, 2, speed=28))
SUITE = [FOLLOWED, *map(busy_scene, range(4))]
KINDS = {
    "default": lambda: gymnasium.make(ENV, scenarios=SUITE),
    "reactive": lambda: gymnasium.make(ENV, scenarios=SUITE, traffic="reactive"),
    "lidar": lambda: gymnasium.make(ENV, scenarios=SUITE, interface="metadrive", traffic="reactive"),
    "bullet": lambda: gymnasium.make(ENV, scenarios=SUITE, physics="bullet"),
    "bullet-lidar": lambda: gymnasium.make(ENV, scenarios=SUITE, physics="bullet", interface="metadrive"),
    "flat": lambda: cm.Flat(gymnasium.make(ENV, scenarios=SUITE)),
}


def braking(env, seed):
    """A whole episode's actions: uneven braking and a little steering."""
    along, across = np.random.default_rng(seed).uniform((-0.6, -0.002), (0.1, 0.002), (STEPS, 2)).T
    if env.unwrapped.interface == "metadrive":
        return np.column_stack([across, along])
    return np.column_stack([along * (1 if isinstance(env, cm.Flat) else 9), across])


def play(env, actions):
    """Yields each step until the actions or the episode end."""
    for action in actions:
        yield (step := env.step(action))
        if step[2] or step[3]:
            return


def later_resets(env):
    return [(env.reset(), env.step((0.0, 0.0))) for _ in range(3)]


def same(first, second):
    return data_equivalence(first, second, exact=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_and_its_original_each_go_on_as_an_env_that_was_never_copied(kind):
    with KINDS[kind]() as env:
        start, futures, expected = braking(env, 0)[:20], [braking(env, 1), braking(env, 2)], []
        for future in futures:
            env.reset(seed=3, options={"scenario": FOLLOWED})
            expected.append((list(play(env, [*start, *future]))[20:], later_resets(env)))
        assert not same(expected[0][0], expected[1][0])

        env.reset(seed=3, options={"scenario": FOLLOWED})
        list(play(env, start))
        with deepcopy(env) as copy:
            pairs = zip((env, copy), futures, strict=True)
            first = [list(play(each, future[:5])) for each, future in pairs]
            with deepcopy(copy) as copy_of_copy:
                for each, branch in [(copy, 1), (env, 0), (copy_of_copy, 1)]:
                    steps = first[branch] + list(play(each, futures[branch][5:]))
                    assert same((steps, later_resets(each)), expected[branch])


def test_a_copy_before_the_first_reset_or_after_the_end_draws_what_the_original_draws():
    with gymnasium.make(ENV, p=[0.3, 0.7]) as env:
        with deepcopy(env) as copy:
            assert same(later_resets(copy), later_resets(env))
        metrics = metrics_of(env, action=(0.0, 0.1))
        with deepcopy(env) as copy:
            assert copy.unwrapped.outcome.metrics == metrics
            with pytest.raises(gymnasium.error.ResetNeeded):
                copy.step((0.0, 0.0))
            assert same(later_resets(copy), later_resets(env))
            copy.set_wrapper_attr("p", 0.5)
            assert env.reset()[1]["p"] != 0.5


def test_a_copy_outlives_its_original_and_shows_the_same():
    env = gymnasium.make(ENV, scenarios=[FOLLOWED], render_mode="rgb_array", view="top")
    env.reset()
    list(play(env, braking(env, 0)[:10]))
    frame, positions = env.render(), [tuple(each.position) for each in env.unwrapped.engine.traffic_manager.vehicles]
    with deepcopy(env) as copy:
        expected = list(play(env, braking(env, 1)))
        env.close()
        assert np.array_equal(copy.render(), frame)
        assert [tuple(each.position) for each in copy.unwrapped.engine.traffic_manager.vehicles] == positions
        assert same(list(play(copy, braking(copy, 1))), expected)


def test_copies_share_what_cannot_change(bundled):
    with gymnasium.make(ENV, data=bundled) as env:
        env.reset(seed=0)
        assert env.spec.kwargs["data"] is deepcopy(env).spec.kwargs["data"]
        ours, theirs = env.unwrapped, deepcopy(env).unwrapped
        assert ours.requests.histories is theirs.requests.histories
        assert ours.scenario is theirs.scenario


@pytest.mark.parametrize("kind", ["default", "lidar"])
def test_dropped_copies_leave_nothing_behind(kind):
    with KINDS[kind]() as env:
        env.reset(seed=0)
        engine, copies = env.unwrapped.engine, []
        gc.collect()
        worlds = len(engine.worlds)
        for _ in range(10):
            copy = deepcopy(env)
            copy.step((0.0, 0.0))
            copies.append(weakref.ref(copy.unwrapped))
            del copy
        assert not any(copy() for copy in copies)
        assert len(engine.worlds) <= worlds + 1  # the last goes when the next comes


def test_what_cannot_be_copied_exactly_is_refused():
    from metadrive.policy.idm_policy import IDMPolicy

    with gymnasium.make(ENV, scenarios=SUITE, policy=IDMPolicy) as env:
        with deepcopy(env) as copy:
            assert metrics_of(copy) == metrics_of(env)
        with deepcopy(env) as copy:
            assert metrics_of(copy) == metrics_of(env)
        env.reset()
        with pytest.raises(cm.InputError, match="MetaDrive policy"):
            deepcopy(env)
    with KINDS["bullet"]() as env:
        env.reset(options={"scenario": FOLLOWED})
        env.unwrapped.engine.traffic_manager.ego.set_velocity((10.0, 0.0))
        env.step((0.0, 0.0))
        with pytest.raises(cm.InputError, match="through its engine"):
            deepcopy(env).step((0.0, 0.0))


@pytest.mark.parametrize("source", [{"p": [0.3, 0.8]}, {"scenarios": SUITE}], ids=["library", "frozen"])
def test_the_vector_env_is_copied_with_its_restarts(source):
    envs = gymnasium.make_vec(ENV, 3, traffic="reactive", max_episode_steps=30, **source)
    actions = np.array([(0.0, 0.1), (-4.0, 0.0), (1.0, 0.0)])
    copy = deepcopy(envs)
    assert same(copy.reset()[0], envs.reset()[0])
    envs.reset(options={"reset_mask": np.array([True, False, False])})  # the others are now generated ahead
    copy = deepcopy(envs)
    ours, theirs = ([each.step(actions)[:4] for _ in range(70)] for each in (copy, envs))
    assert same(ours, theirs)
