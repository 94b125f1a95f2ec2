"""The native vector env, held against Gymnasium's own SyncVectorEnv and against single envs."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import corner_metadrive as cm
from corner_metadrive.scene import DT, STEPS
from tests.envs.making import ENV, engine_kept  # noqa: F401
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene

pytestmark = pytest.mark.usefixtures("engine_kept")
SUITE = list(map(busy_scene, range(6)))
SOURCES = pytest.mark.parametrize("source", [{"p": [0.3, 0.8, None]}, {"scenarios": SUITE}], ids=["library", "frozen"])
ACTIONS = np.array([(0.0, 0.1), (0.0, -0.1), (-1.0, 0.0)])  # two soon leave the road


@pytest.fixture
def both():
    """Makes a native and a sync vector env with the same arguments."""
    made = []

    def make(num_envs=3, **arguments):
        made.extend(gymnasium.make_vec(ENV, num_envs, mode, **arguments) for mode in (None, "sync"))
        return made[-2:]

    yield make
    for envs in made:
        envs.close()


def started(info):
    return {int(env): info["episode_id"][env] for env in np.flatnonzero(info.get("_episode_id", []))}


def assert_same(ours, theirs):
    """The results of a reset or a step. A future's last digits depend on the batch that it was generated in."""
    for name, values in theirs[0].items():
        np.testing.assert_allclose(ours[0][name], values, atol=1e-3, strict=True)
    assert data_equivalence(ours[1:-1], theirs[1:-1])
    assert started(ours[-1]) == started(theirs[-1])
    assert data_equivalence(ours[-1].get("_metrics"), theirs[-1].get("_metrics"))


def step_both(pair, steps, actions=ACTIONS):
    for _ in range(steps):
        ours, theirs = (envs.step(actions) for envs in pair)
        assert_same(ours, theirs)
    return ours


def reset_both(pair, seed=None, **options):
    assert_same(*(envs.reset(seed=seed, options=dict(options)) for envs in pair))


@SOURCES
def test_seeds_and_masks_draw_what_the_sync_env_draws(both, source):
    pair = both(max_episode_steps=30, **source)
    for seed, options in [
        (5, {}),
        (None, {}),
        ([None, 9, None], {}),
        (None, {"reset_mask": np.array([False, True, True])}),
        (2**70, {"reset_mask": np.array([True, False, True])}),
        (None, {"reset_mask": np.array([False, True, False]), "scenario": SUITE[0]}),
    ]:
        reset_both(pair, seed, **options)
        step_both(pair, 40)


@SOURCES
def test_an_env_plays_as_a_single_env_with_its_seed_whatever_the_others_do(source):
    with gymnasium.make(ENV, **source) as env:
        expected = [env.reset(seed=seed)[1]["episode_id"] for seed in (11, *[None] * 7)]
    for num_envs, mine, seed in [(1, 0, 11), (4, 3, 8), (3, 1, [None, 11, 11])]:
        envs = gymnasium.make_vec(ENV, num_envs, max_episode_steps=3, **source)
        played = [envs.reset(seed=seed)[1]["episode_id"][mine]]
        for step in range(28):
            if mine and step % 9 == 2:
                envs.reset(options={"reset_mask": np.arange(num_envs) != mine})
            played.append(started(envs.step(np.zeros((num_envs, 2)))[4]).get(mine))
        assert list(filter(None, played)) == expected


def test_generating_ahead_leaves_no_trace_when_the_request_changes(both):
    pair = both(p=0.2)
    reset_both(pair, 0)
    reset_both(pair, reset_mask=np.array([True, False, False]))  # the other two are now generated ahead
    for envs in pair:
        envs.call("set_wrapper_attr", "p", [0.4, 0.6])
    reset_both(pair, reset_mask=np.array([False, True, False]))
    reset_both(pair, history=17, reset_mask=np.array([False, False, True]))
    reset_both(pair, reset_mask=np.array([False, False, True]))
    assert data_equivalence(*([rng.random() for rng in envs.np_random] for envs in pair))


def test_restarts_are_generated_in_batches(monkeypatch):
    envs, batches = gymnasium.make_vec(ENV, 4), []
    envs.reset(seed=0)
    library = type(envs.requests.library)
    fulfil = library.fulfil
    monkeypatch.setattr(library, "fulfil", lambda self, batch, ego: batches.append(len(batch)) or fulfil(self, batch))
    for env in range(4):
        envs.reset(options={"reset_mask": np.arange(4) == env})
    assert batches == [4]


def test_a_mask_calls_off_a_restart_that_was_due(both):
    pair = both(scenarios=SUITE, max_episode_steps=2)
    reset_both(pair, 0)
    assert step_both(pair, 2)[3].all()
    reset_both(pair, reset_mask=np.array([True, False, False]))
    assert step_both(pair, 1)[0]["time"].tolist() == [DT, 0, 0]


@pytest.mark.parametrize("size", [1, 2, 6, 10])
def test_consecutive_seeds_cover_a_suite_and_each_env_plays_all_of_it_in_a_pass(size):
    scenes = list(map(busy_scene, range(size)))
    envs = gymnasium.make_vec(ENV, size, scenarios=scenes)
    rounds = np.array([envs.reset(seed=seed)[1]["episode_id"] for seed in (7, *[None] * (2 * size - 1))])
    assert len(set(rounds[0])) == size
    assert {len(set(one_pass)) for one_pass in (*rounds[:size].T, *rounds[size:].T)} == {size}


def test_envs_without_a_seed_share_one_pass():
    envs = gymnasium.make_vec(ENV, 2, scenarios=SUITE)
    for _ in range(3):
        assert len({name for _ in range(3) for name in envs.reset()[1]["episode_id"]}) == len(SUITE)


def test_call_and_get_attr_answer_for_each_env(both):
    native, sync = pair = both(scenarios=SUITE, traffic="reactive", max_episode_steps=100)
    reset_both(pair, 4)
    for name in ("np_random_seed", "scenario", "traffic", "physics", "render_mode", "observation_space", "outcome"):
        assert native.call(name) == native.get_attr(name) == sync.call(name), name
    assert native.np_random_seed == sync.np_random_seed == (4, 5, 6)
    assert native.call("has_wrapper_attr", "p") == sync.call("has_wrapper_attr", "p")
    for ours, theirs in zip(native.get_attr("spec"), sync.get_attr("spec"), strict=True):
        assert (ours.max_episode_steps, ours.kwargs.keys()) == (theirs.max_episode_steps, theirs.kwargs.keys())
    ended = []
    while not any(ended):
        step_both(pair, 1)
        ended, expected = ([outcome and outcome.metrics for outcome in envs.get_attr("outcome")] for envs in pair)
        assert ended == expected
    step_both(pair, 1)
    assert native.get_attr("scenario") == sync.get_attr("scenario")
    assert [each is None for each in native.get_attr("outcome")] == [each is None for each in sync.get_attr("outcome")]
    for envs in pair:
        with pytest.raises(AttributeError):
            envs.call("nothing")


def test_the_spec_states_the_episodes_length():
    assert gymnasium.spec(ENV).max_episode_steps == STEPS
    with gymnasium.make(ENV) as env, closing(gymnasium.make_vec(ENV, 2)) as envs:
        assert env.spec.max_episode_steps == envs.spec.max_episode_steps == STEPS
        assert gymnasium.make_vec(ENV, 2, max_episode_steps=20).spec.max_episode_steps == 20
        assert gymnasium.make_vec(envs.spec).get_attr("spec")[0].max_episode_steps == STEPS


@pytest.mark.parametrize("limit", [None, 500, -1])
def test_contact_on_the_last_step_gives_the_sync_envs_flags(both, limit):
    gap = 5 * (STEPS - 0.5) * DT  # closed at 5 m/s, half a step before the end
    scene = scenario(Car(speed=30), Car(gap + 4.5, speed=25))
    pair = both(2, scenarios=[scene], max_episode_steps=limit)
    reset_both(pair, 0)
    _, _, terminated, truncated, info = step_both(pair, STEPS, np.array([(0.0, 0.0), (-1.0, 0.0)]))
    assert (terminated.tolist(), info["metrics"]["duration"].tolist()) == ([True, False], [6.96, 6.96])
    assert truncated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1, 2]}, "each of the 3 envs"),
        ({"seed": -1}, "A seed"),
        ({"seed": [0, 1.5, 2]}, "A seed"),
        ({"options": {"reset_mask": np.array([0, 1, 2])}}, "3 booleans"),
        ({"options": {"reset_mask": np.ones(2, bool)}}, "3 booleans"),
        ({"options": {"reset_mask": np.zeros(3, bool)}}, "at least one"),
    ],
)
def test_bad_seeds_and_masks_are_refused(arguments, message):
    with pytest.raises(cm.InputError, match=message):
        gymnasium.make_vec(ENV, 3, scenarios=SUITE).reset(**arguments)


def test_what_the_batch_cannot_do_is_refused():
    envs = gymnasium.make_vec(ENV, 2, scenarios=SUITE)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(cm.InputError, match="reset_mask"):
        envs.call("reset")
    with pytest.raises(cm.InputError, match="max_episode_steps"):
        gymnasium.make_vec(ENV, 2, max_episode_steps=0)
