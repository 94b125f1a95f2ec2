"""Users' own scenarios have a name, and no percentile."""

import gymnasium
import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.render.footage import Footage
from corner_metadrive.scene import DT
from tests.scenes import LANE, Car, history

CARS = (
    Car(),
    Car(x=300, speed=20, acceleration=-4),
    Car(x=-60, speed=10, lane=1, to_lane=0, start=1, length=16, width=2.5),
)
OPTIONS = {"sim": "batched", "workers": 1, "progress": False}


def own(name="a stop far ahead", start=0.0, end=20.0, rate=10, **changes):
    times = np.arange(round(start * rate), round(end * rate) + 1) / rate
    arrays = {
        "times": times,
        "positions": np.array([car.at(times) for car in CARS]) + np.array([5000.0, -7.0]),
        "sizes": [[car.length, car.width] for car in CARS],
        "lane_edges": np.arange(3) * LANE - 7,
    }
    return cm.scenario_from_arrays(name, **arrays | changes)


@pytest.mark.parametrize(("start", "rate"), [(0, 10), (-0.1, 10), (-0.5, 10), (-3, 25), (0, 100)])
def test_tracks_at_any_rate_and_origin_give_the_same_scenario(start, rate):
    scene, expected = own(start=start, rate=rate), history(*CARS, lanes=2)
    np.testing.assert_allclose(scene.positions, [car.at(np.arange(501) * DT) for car in CARS], atol=0.01)
    np.testing.assert_allclose(scene.history.positions, expected.positions, atol=0.15)
    np.testing.assert_allclose(scene.history.velocities, expected.velocities, atol=0.15)


def test_a_run_calls_them_by_name_and_gives_no_percentile(bundled):
    real = bundled.history(0)
    edited = bundled.score(real, bundled.recorded(real).positions + np.linspace(0, 1, 175)[:, None] * [5, 0])
    scenes = [own("../Stau; $(rm) <b>", end=6.96, rate=25), own(), own(), edited, bundled.recorded(real)]
    run = cm.run_scenarios("idm-mobil", scenes, **OPTIONS)
    ids = ["Stau-rm-b", "a-stop-far-ahead", "a-stop-far-ahead-n2", "h0-designed", "h0-recorded"]
    assert run.episodes["episode_id"].to_list() == ids
    assert run.episodes["name"][0] == "../Stau; $(rm) <b>"
    assert run.episodes["kind"].to_list() == run.episodes["request"].to_list() == ["designed"] * 4 + ["recorded"]
    for column in ("percentile", "generated_percentile", "rarity"):
        assert run.episodes[column].is_null().to_list() == [True] * 4 + [False]
    assert "have no percentile" in run.notices[0]
    assert [scene.kind for scene in run.scenarios()] == run.episodes["kind"].to_list()
    assert Footage.of(scenes[1]).summary.startswith("designed: a stop far ahead")
    assert "$(rm) <b>" not in cm.write_report(run).read_text()


def test_the_env_plays_a_long_one_to_its_end_within_its_space():
    with gymnasium.make("CornerPercentile-v0", scenarios=[own()]) as env:
        (obs, info), planner, ended = env.reset(seed=0), cm.CarefulDriver(), False
        assert "no percentile" in info["notices"]
        while not ended:
            obs, _, terminated, truncated, info = env.step(planner.act(obs))
            ended = terminated or truncated
        assert obs in env.observation_space
    assert obs["time"] == info["metrics"]["duration"] > 7


def test_the_vector_env_plays_a_long_one_to_its_end():
    envs = gymnasium.make_vec("CornerPercentile-v0", 1, scenarios=cm.design("standing_vehicle", speed_kmh=50))
    envs.reset(seed=0)
    steps = [envs.step([[0.0, 0.0]]) for _ in range(227)]
    assert [step[4]["metrics"]["contact_time"][0] for step in steps if step[2][0] or step[3][0]] == pytest.approx(
        [9], abs=0.05
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": " "}, "name first"),
        ({"name": "x" * 201}, "up to 200 characters"),
        ({"start": 1}, "from 0 or before"),
        ({"rate": 1}, "two a second"),
        ({"end": 31}, "between 1 and 30 s, not at 31"),
        ({"sizes": [[4.5, 1.8]] * 2}, r"sizes \(vehicles, 2\)"),
        ({"lane_edges": [0, 3.5]}, "off the road"),
    ],
)
def test_wrong_tracks_are_refused(change, message):
    with pytest.raises(cm.InputError, match=message):
        own(**change)


def test_something_else_than_scenarios_is_refused():
    with pytest.raises(cm.InputError, match="Expected scenarios"):
        cm.run_scenarios("idm-mobil", [history(*CARS)])
