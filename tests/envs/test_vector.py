from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

import corner_metadrive as cm
from corner_metadrive.envs.vector import CornerPercentileVectorEnv
from corner_metadrive.gate.frozen import save_suite
from corner_metadrive.scene import FRAMES
from tests.envs.making import ENV, engine_kept, metrics_of  # noqa: F401
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene

pytestmark = pytest.mark.usefixtures("engine_kept")
RAMMED = scenario(Car(), Car(-20, speed=45))
SWERVE = (0.0, 0.1)  # off the road within two seconds


@pytest.mark.parametrize("traffic", ["scripted", "reactive"])
def test_the_batched_path_gives_metadrives_rows_exactly(traffic):
    library = cm.Library.open()
    scenes = [*library.generate_many(library.sample(4, "dev"), 0.9), *map(busy_scene, range(10_000, 10_005)), RAMMED]
    envs, planner, rows = gymnasium.make_vec(ENV, len(scenes), scenarios=scenes, traffic=traffic), cm.IDMMobil(), {}
    assert isinstance(envs, CornerPercentileVectorEnv)
    obs, _ = envs.reset(seed=0)
    for _ in range(FRAMES - 1):
        obs, *_ = envs.step(planner.act_batch(obs))
        rows |= {outcome.metrics["episode_id"]: outcome.metrics for outcome in filter(None, envs.outcomes)}
    assert len(rows) == len(scenes)
    assert {row["collision"] == "none" for row in rows.values()} == {True, False}
    with gymnasium.make(ENV, traffic=traffic) as env:
        for scene in scenes:
            row = metrics_of(env, cm.IDMMobil(), options={"scenario": scene})
            assert row == rows[row["episode_id"]]


@pytest.mark.skipif(gymnasium.__version__ < "1.2.3", reason="Gymnasium's two wrappers failed together on any env")
def test_it_steps_and_restarts_as_gymnasiums_sync_env_does():
    scenes = [scenario(Car(lane=1), Car(60, 1, speed=15), p=0.5)]
    native, sync = (gymnasium.make_vec(ENV, 3, mode, scenarios=scenes) for mode in (None, "sync"))
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert native.metadata["autoreset_mode"] == sync.metadata["autoreset_mode"]
    native, sync = (DictInfoToList(RecordEpisodeStatistics(envs)) for envs in (native, sync))
    assert data_equivalence(native.reset(seed=0)[0], sync.reset(seed=0)[0], exact=True)
    endings = Counter()
    for _ in range(FRAMES + 5):
        ours, theirs = (envs.step(np.array([(0.0, 0.0), SWERVE, (-3.0, 0.0)])) for envs in (native, sync))
        assert data_equivalence(ours[:4], theirs[:4], exact=True)
        for info, expected in zip(ours[4], theirs[4], strict=True):
            assert info.keys() == expected.keys()
            if "metrics" in info:
                assert info["metrics"]["reward"] == pytest.approx(info["episode"]["r"])
                endings[info["metrics"]["collision"], info["metrics"]["off_road"]] += 1
    assert endings.keys() == {("front", False), ("none", True), ("none", False)}
    sync.close()


def test_sync_envs_that_end_together_with_and_without_a_witness_are_batched():
    envs = gymnasium.make_vec(ENV, 2, "sync")
    envs.reset()
    for env, x in zip(envs.envs, (30, 300), strict=True):
        env.reset(options={"scenario": scenario(Car(), Car(x))})
    for _ in range(FRAMES - 1):
        *_, info = envs.step(np.zeros((2, 2)))
    assert info["metrics"]["witness"].tolist() == [1, None]
    envs.close()


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_p_can_be_set_in_every_mode(mode):
    envs = gymnasium.make_vec(ENV, 2, mode, p=0.2)

    def next_requests():
        seen = {}
        while len(seen) < 2:
            info = envs.step(np.array([SWERVE] * 2))[4]
            seen |= {env: info["p"][env] for env in np.flatnonzero(info.get("_p", []))}
        return [seen[0], seen[1]]

    try:
        obs, info = envs.reset(seed=0)
        assert envs.observation_space.contains(obs)
        assert data_equivalence(obs, envs.reset(seed=0)[0], exact=True)
        assert info["p"].tolist() == next_requests() == [0.2, 0.2]
        envs.set_attr("p", 0.8)
        assert next_requests() == [0.8, 0.8]
        envs.set_attr("p", [0.3, 0.6])
        assert next_requests() == list(envs.get_attr("p")) == [0.3, 0.6]
    finally:
        envs.close()


def test_both_envs_play_each_scenario_of_a_suite_once_a_pass(tmp_path):
    suite = save_suite(tmp_path / "suite", list(map(busy_scene, range(6))), notices=["Made by hand."])
    expected = sorted(f"h{seed}-p0.5-d0" for seed in range(6))
    info = gymnasium.make_vec(ENV, 6, suite=suite).reset(seed=3)[1]
    assert (sorted(info["episode_id"]), info["notices"][0]) == (expected, "Made by hand.")
    with gymnasium.make(ENV, suite=suite) as env:
        assert sorted(env.reset()[1]["episode_id"] for _ in range(12)) == sorted(expected * 2)


@pytest.mark.parametrize("settings", [{"physics": "bullet"}, {"interface": "metadrive"}, {"render_mode": "rgb_array"}])
def test_options_that_need_the_engine_are_refused_with_the_remedy(settings):
    with pytest.raises(cm.InputError, match="vectorization_mode='async'"):
        gymnasium.make_vec(ENV, 2, **settings)
