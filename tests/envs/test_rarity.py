"""Requests by rarity and by demand, in each kind of env."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import corner_metadrive as cm
from tests.envs.making import ENV, metrics_of

FORMAT_1 = Path(__file__).parents[1] / "stored" / "library-1"


def test_the_env_and_the_vector_env_play_the_same_rare_moments(bundled):
    with gymnasium.make(ENV, rarity=1000, encounter="cut_in") as env:
        rows = [metrics_of(env, cm.IDMMobil(), seed=seed) for seed in range(3)]
        pinned = metrics_of(env, options={"demand": 2.5})
    assert [(row["threat"], row["p"], row["rarity"]) for row in rows] == [
        ("cut_in", None, pytest.approx(1000, rel=0.15))
    ] * 3
    assert {bundled.levels.moments.splits[row["history"] - bundled.levels.moments.first_id] for row in rows} == {"dev"}
    assert (pinned["demand"], pinned["requested_rarity"]) == (pytest.approx(2.5, abs=0.1), None)

    envs, planner = gymnasium.make_vec(ENV, 3, rarity=1000, encounter="cut_in"), cm.IDMMobil()
    obs, _ = envs.reset(seed=0)
    while None in envs.outcomes:
        obs = envs.step(planner.act_batch(obs))[0]
    assert [outcome.metrics for outcome in envs.outcomes] == rows


def test_a_curriculum_may_change_scale():
    envs = gymnasium.make_vec(ENV, 2, p=0.5)
    envs.set_attr("demand", [2, lambda rng: rng.uniform(4, 5)])
    envs.reset(seed=0)
    first, second = (cm.demand(each.history, each.positions) for each in envs.get_attr("scenario"))
    assert abs(first - 2) <= 0.1 < 3.9 < second < 5.1
    envs.rarity = 50
    assert (envs.get_attr("rarity"), envs.get_attr("demand"), envs.p) == ((50, 50), (None, None), None)


def test_resets_come_from_many_egos():
    histories = gymnasium.make_vec(ENV, 200, rarity=1000).reset(seed=0)[1]["history"]
    assert len({(history.recording, history.ego) for history in histories}) > 100


def test_a_request_beyond_the_data_warns():
    with pytest.warns(UserWarning, match="rarer than 1 in"):
        gymnasium.make_vec(ENV, 1, rarity=1e5).reset(seed=0)
    with pytest.warns(UserWarning, match="less natural"):
        gymnasium.make_vec(ENV, 1, demand=6, encounter="cut_in").reset(seed=0)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"p": 0.9, "rarity": 100}, "only one of `p` and `rarity`"),
        ({"rarity": [100, None]}, "above 1"),
        ({"demand": [1, [2, 3]]}, "from 0 to 12"),
        ({"demand": np.nan}, "from 0 to 12"),
        ({"rarity": 100, "data": FORMAT_1}, "need a refit"),
        ({"rarity": 100, "scenarios": []}, "have their request already"),
    ],
)
def test_bad_arguments_are_refused_when_the_env_is_made(keywords, message):
    with pytest.raises(cm.InputError, match=message):
        gymnasium.make(ENV, **keywords)
