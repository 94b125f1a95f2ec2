import warnings
from itertools import zip_longest

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import corner_metadrive as cm
from tests.envs.making import ENV, engine_kept, metrics_of, steps  # noqa: F401
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene

pytestmark = pytest.mark.usefixtures("engine_kept")


@pytest.mark.parametrize("settings", [{}, {"interface": "metadrive", "physics": "bullet"}])
def test_gymnasiums_checker_passes(settings):
    with gymnasium.make(ENV, p=0.9, **settings) as env, warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", message=".*symmetric and normalized")  # ours is in m/s² and rad
        check_env(env.unwrapped, skip_render_check=True)


def test_a_reset_draws_from_dev_and_says_what_it_drew():
    library = cm.Library.open()
    with gymnasium.make(ENV, p=0.7) as env:
        infos = [env.reset(seed=0)[1], env.reset()[1]]
        assert infos[0]["draw"] != infos[1]["draw"]
        assert env.reset(seed=0)[1] == infos[0]
        assert "Simulated traffic" in infos[0]["notices"]
        history, draw = infos[0]["history"], infos[0]["draw"]
        assert history.id >= len(library.histories)
        assert np.array_equal(env.unwrapped.scenario.positions, library.generate(history, 0.7, draw).positions)

        metrics = metrics_of(env, cm.IDMMobil(), options={"history": 17, "p": 0.5, "draw": 2})
        assert (metrics["episode_id"], metrics["target"]) == (
            "h17-p0.5-d2",
            library.reference(library.history(17)).target(0.5),
        )
        env.reset(options={"history": 17, "p": None})
        assert np.array_equal(env.unwrapped.scenario.positions, library.recorded(library.history(17)).positions)


def test_p_is_a_number_a_list_a_function_or_none_and_can_be_set_later():
    with gymnasium.make(ENV, p=[0.2, None]) as env:
        assert {env.reset(seed=seed)[1]["p"] for seed in range(8)} == {0.2, None}
        for p, expected in [(0.3, 0.3), (None, None), (lambda: 0.6, 0.6), (lambda rng: rng.choice([0.4]), 0.4)]:
            env.set_wrapper_attr("p", p)
            assert env.reset()[1]["p"] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"p": 90}, "between 0 and 1"),
        ({"p": [0.5, 1.0]}, "between 0 and 1"),
        ({"p": []}, "between 0 and 1"),
        ({"split": "train"}, "split"),
        ({"traffic": "idm"}, "scripted, reactive"),
        ({"physics": "havok"}, "kinematic, bullet"),
        ({"policy": object, "interface": "corner"}, "interface='metadrive'"),
        ({"scenarios": [busy_scene(0)], "p": 0.5}, "have their request already"),
        ({"suite": "nowhere"}, "neither a finished run nor a frozen suite"),
    ],
)
def test_bad_arguments_are_refused_when_the_env_is_made(settings, message):
    with pytest.raises(cm.InputError, match=message):
        gymnasium.make(ENV, **settings)


def test_a_refused_reset_or_action_leaves_the_env_usable():
    with gymnasium.make(ENV) as env:
        env.reset()
        for options, message in [
            ({"histroy": 1}, "histroy"),
            ({"history": 10**9}, "no history"),
            ({"draw": -1}, "draw"),
        ]:
            with pytest.raises(cm.InputError, match=message):
                env.reset(options=options)
        env.reset(options={"scenario": busy_scene(0)})
        with pytest.raises(cm.InputError, match="finite"):
            env.step([np.nan, 0])
        assert env.step([0, 0])[0]["time"] == 0.04


def test_contact_terminates_the_horizon_truncates_and_rewards_add_up():
    with gymnasium.make(ENV) as env:
        for speed, flags in [(10, (True, False)), (30, (False, True))]:
            env.reset(options={"scenario": scenario(Car(), Car(50, speed=speed))})
            total, ended = 0.0, (False, False)
            while not any(ended):
                obs, reward, *ended, info = env.step((-1.0, 0.0))
                total += reward
                assert ("metrics" in info) == any(ended)
            assert tuple(ended) == flags
            assert env.observation_space.contains(obs)
            time = info["metrics"]["duration"]
            assert total == pytest.approx(time * (1 - time / 60 - 0.5 / 16) - 10 * flags[0], abs=0.01)
            assert info["metrics"]["reward"] == pytest.approx(total)
            with pytest.raises(gymnasium.error.ResetNeeded):
                env.step((0.0, 0.0))


def test_envs_in_one_process_take_turns_without_affecting_each_other():
    kinds = [{}, {"physics": "bullet", "traffic": "reactive"}, {"interface": "metadrive"}]
    scenes = [busy_scene(1), busy_scene(2), scenario(Car(), Car(30), lanes=2)]
    envs = [gymnasium.make(ENV, scenarios=[scene], **kind) for scene, kind in zip(scenes, kinds, strict=True)]
    alone = [list(steps(env, action=(0.001, 0.0002))) for env in envs]
    in_turns = zip(*zip_longest(*(steps(env, action=(0.001, 0.0002)) for env in envs)), strict=True)
    for expected, got in zip(alone, in_turns, strict=True):
        assert data_equivalence(expected, list(filter(None, got)), exact=True)
    envs[0].close()
    assert metrics_of(envs[1], action=(0.001, 0.0002)) == alone[1][-1][2]["metrics"]
    for env in envs:
        env.close()


@pytest.mark.extended
def test_memory_stays_flat_over_ten_thousand_resets():
    import psutil

    with gymnasium.make(ENV, scenarios=list(map(busy_scene, range(20)))) as env:
        used = []
        for resets in (500, 10_000):
            for _ in range(resets):
                env.reset()
                env.step((0.0, 0.0))
            used.append(psutil.Process().memory_info().rss)
    assert used[1] - used[0] < 5e6


def test_an_env_may_be_closed_in_the_middle_of_anothers_reset(monkeypatch):
    """As the finalizer of a dropped vector env does, whenever the garbage collector happens to run."""
    from corner_metadrive.plugin.road import RoadManager

    scenes = [scenario(Car(), Car(40, speed=25))]
    dropped = gymnasium.make(ENV, scenarios=scenes)
    expected, reset = metrics_of(dropped), RoadManager.reset
    monkeypatch.setattr(RoadManager, "reset", lambda manager: dropped.close() or reset(manager))
    with gymnasium.make(ENV, scenarios=scenes) as env:
        assert metrics_of(env) == expected
