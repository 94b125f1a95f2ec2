"""The user's vehicle and sensors, through every interface."""

import copy
import json
import sys

import gymnasium
import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.runs.results import TIMING_COLUMNS
from corner_metadrive.studies.replay import replay
from tests.hand_built import QUICK, Noisy, corner, scenarios, table

ENV = "CornerPercentile-v0"
EGO = cm.Vehicle(
    length=4.9, width=1.95, wheelbase=2.8, max_braking=7, max_acceleration=2, steering_rate=0.4, delay=0.1, lag=0.15
)
FIGURES = [4.9, 1.95, 2.8, 7, 2, 0.4, 0.1, 0.15]
SENSORS = cm.Sensors(range=80, latency=0.2, position_noise=0.1, velocity_noise=0.2, dropout=0.05, occlusion=True)
BOTH = {"ego": EGO, "sensors": SENSORS}
OPTIONS = {"sim": "batched", "workers": 1, "progress": False}


@pytest.mark.parametrize(
    ("kind", "figures", "message"),
    [
        (cm.Vehicle, {"length": -4}, "ego.length must be a number from 1.5 to 26 m, not -4"),
        (cm.Vehicle, {"max_braking": -7}, "ego.max_braking must be"),
        (cm.Vehicle, {"max_braking": None}, "ego.max_braking must be"),
        (cm.Vehicle, {"delay": 200}, "ego.delay must be a number from 0 to 2 s"),
        (cm.Vehicle, {"lag": float("nan")}, "ego.lag must be"),
        (cm.Vehicle, {"length": 4, "wheelbase": 5}, "ego.wheelbase is 5 m, more than its length"),
        (cm.Vehicle, {"wheelbase": 3}, "ego.wheelbase needs ego.length"),
        (cm.Vehicle, {"lenght": 4}, "no figure 'lenght'. Did you mean length"),
        (cm.Sensors, {"range": 0}, "sensors.range must be"),
        (cm.Sensors, {"dropout": 5}, "sensors.dropout must be a number from 0 to 1, not 5"),
        (cm.Sensors, {"latency": True}, "sensors.latency must be"),
        (cm.Sensors, {"occlusion": "no"}, "sensors.occlusion must be true or false"),
    ],
)
def test_an_impossible_figure_is_named_wherever_it_is_given(kind, figures, message, tmp_path, capsys):
    with pytest.raises(cm.InputError, match=message):
        gymnasium.make(ENV, **{kind.KEY: figures})
    written = [f"{name}={json.dumps(value)}".replace("NaN", "nan") for name, value in figures.items()]
    assert corner("sweep", f"--{kind.KEY}", ",".join(written), "-o", tmp_path / "run") == 2
    assert message in capsys.readouterr().err
    if None not in figures.values():
        (tmp_path / "suite.toml").write_text("\n".join(["[[requests]]", "p = 0.5", f"[{kind.KEY}]", *written]))
        with pytest.raises(cm.InputError, match=message):
            cm.run_suite(tmp_path / "suite.toml")


def test_unless_asked_the_ego_is_as_recorded_and_sees_everything(bundled):
    with gymnasium.make(ENV) as env:
        starts = [env.reset(seed=seed) for seed in range(24)]
    for obs, info in starts:
        history = bundled.history(info["history"].id)
        assert (info["history"].key, obs["valid"].sum()) == (history.key, history.vehicles - 1)
        assert obs["vehicle"] == pytest.approx([*history.sizes[0], 0.6 * history.sizes[0, 0], 9, 3, 30, 0, 0])
    assert {obs["ego"][5] > 7 for obs, _ in starts} == {False, True}


@pytest.mark.parametrize("ego", [cm.Vehicle(length=5.2, width=2.0), cm.Vehicle(length=16.5, width=2.55)])
def test_histories_are_of_the_egos_kind_and_requests_are_met_at_its_size(ego, bundled):
    run = cm.sweep(p=0.9, demand=4, histories=12, draws=1, ego=ego, **OPTIONS)
    for row, scene, _ in run.played():
        assert (bundled.history(row["history"]).sizes[0, 0] > 7) == (ego.length > 7)
        assert scene.sizes[0].tolist() == [ego.length, ego.width]
        assert row["generated_value"] == pytest.approx(cm.min_pet(scene.positions, scene.sizes).value, abs=1e-6)
        if row["requested_demand"]:
            assert cm.demand(scene.history, scene.positions) == pytest.approx(4, abs=0.1)
    assert run.episodes["request_met"].mean() > 0.9
    assert not any("calibrated" in notice for notice in run.notices)


def test_the_env_its_copies_and_the_vector_env_agree():
    envs = gymnasium.make_vec(ENV, 2, demand=5, **BOTH)
    (batch, infos), planner = envs.reset(seed=3), cm.IDMMobil()
    with gymnasium.make(ENV, demand=5, **BOTH) as env:
        obs, info = env.reset(seed=3)
        assert (obs["vehicle"].tolist(), info["vehicle"], env.action_space.low[0]) == (FIGURES, EGO, -7)
        np.testing.assert_array_equal(info["history"].positions, infos["history"][0].positions)
        assert not np.array_equal(info["history"].positions, env.unwrapped.scenario.history.positions)
        with pytest.raises(cm.InputError, match="passed through sensors"):
            copy.deepcopy(env).reset(options={"history": info["history"], "p": 0.5})
        while "metrics" not in info:
            twin, action = copy.deepcopy(env) if obs["time"] == 1 else None, planner.act(obs)
            (obs, *_, info), (batch, *_, infos) = env.step(action), envs.step([action, [0, 0]])
            for other in [{name: value[0] for name, value in batch.items()}, *([twin.step(action)[0]] if twin else [])]:
                assert all(np.array_equal(obs[name], other[name]) for name in obs)
    assert envs.outcomes[0].metrics == info["metrics"]


def test_metadrive_batches_and_replays_give_the_same_rows():
    scenes = [*scenarios(6), *cm.design("cut_out", speed_kmh=100, gap=[45, 90], sideways=2)]
    runs = [cm.run_scenarios("idm-mobil", scenes, **OPTIONS | {"sim": sim}, **BOTH) for sim in ("metadrive", "batched")]
    assert table(runs[0]).equals(table(runs[1]))
    assert not table(runs[1]).equals(table(cm.run_scenarios("idm-mobil", scenes, ego=EGO, **OPTIONS)))
    again = replay(runs[1], scenes[-1].episode_id, "idm-mobil")
    assert table(again).drop("scenario_hash").row(0) == table(runs[1]).drop("scenario_hash").row(-1)


def test_a_replay_gives_a_resized_ego_the_seed_that_it_had():
    run = cm.run_scenarios(Noisy, scenarios(1), ego=EGO, **OPTIONS)
    assert replay(run, run.worst(1)[0], Noisy).episodes["progress"][0] == run.episodes["progress"][0]


@pytest.mark.parametrize("arguments", [{"physics": "bullet"}, {"interface": "metadrive"}])
def test_bullet_and_metadrives_interface_obey_the_vehicle(arguments):
    scenes, ego = cm.design("standing_vehicle", speed_kmh=72), cm.Vehicle(length=5, max_braking=5, delay=0.4)
    with gymnasium.make(ENV, scenarios=scenes, ego=ego, **arguments) as env:
        info = env.reset(seed=0)[1]
        while "metrics" not in info:
            info = env.step([0, -1] if "interface" in arguments else [-9, 0])[-1]
    assert info["metrics"]["progress"] == pytest.approx(20 * 0.4 + 20**2 / 10, abs=0.6)


def test_what_the_lidar_or_your_own_env_would_ignore_is_refused():
    with pytest.raises(cm.InputError, match=r"sensors\.latency would do nothing"):
        gymnasium.make(ENV, interface="metadrive", sensors=cm.Sensors(latency=0.2))
    with pytest.raises(cm.InputError, match=r"ego\.delay would do nothing"):
        cm.plugin.CornerEnvMixin(ego=cm.Vehicle(delay=0.2))


class Told:
    def reset(self, history, vehicle):
        assert vehicle == EGO
        assert history.sensed is not None

    def plan(self, obs):
        assert obs["vehicle"].tolist() == FIGURES
        return [[1.0, obs["ego"][0] + obs["ego"][2], obs["ego"][1]]]


class ToldInBatches(cm.IDMMobil):
    def reset_batch(self, histories, vehicles):
        assert list(vehicles) == [EGO] * len(histories)


PROGRAM = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "reset":
        assert message["vehicle"] == {vehicle}
        assert len(message["history"]["valid"]) == len(message["history"]["sizes"])
    else:
        assert all((row[0] > message["ego"][0]) == (id == 0) for id, row in zip(message["ids"], message["others"]))
    print(json.dumps({{"action": [0, 0]}}), flush=True)
"""


def test_every_form_of_planner_is_told(tmp_path):
    (tmp_path / "told.py").write_text(PROGRAM.format(vehicle=vars(EGO)))
    for planner in (Told, ToldInBatches, f"exec:{sys.executable} {tmp_path}/told.py"):
        run = cm.run_scenarios(planner, scenarios(1), **OPTIONS, **BOTH)
        assert run.episodes["error"].to_list() == [None]


def test_the_flat_wrapper_scales_by_the_vehicle():
    with cm.Flat(gymnasium.make(ENV, scenarios=scenarios(1), ego=cm.Vehicle(max_braking=6))) as env:
        env.reset(seed=0)
        assert env.step([-0.5, 0])[0][7] == pytest.approx(-0.5)
        assert env.unwrapped.world.scenes.episodes.applied[0, 0] == -3


def test_unlike_runs_are_compared_on_purpose_and_never_by_accident(tmp_path, capsys):
    a, b, c, d = (tmp_path / name for name in "abcd")
    assert corner("test", "smoke", "-o", a, *QUICK) == 0
    late = ["test", "smoke", "--baseline", a, "--sensors", "latency=.8", "--ego", "max_braking=4", *QUICK]
    assert corner(*late, "-o", b) == 2
    assert "sensors.latency is 0.0 in the baseline and 0.8 in this run" in capsys.readouterr().err
    assert corner(*late, "--unlike", "-o", b) == 1
    shown = capsys.readouterr().out
    assert "FAIL: idm-mobil (ego.max_braking=4.0, sensors.latency=0.8)" in shown
    assert "Ego: a car, length 4.6 m, width 1.85 m, max braking 4 m/s². Sensors: latency 0.8 s." in shown
    assert cm.Run(b).ego == cm.Vehicle(length=4.6, width=1.85, max_braking=4)
    assert corner("compare", a, b) == 2
    assert "--unlike" in capsys.readouterr().err
    assert corner("compare", a, b, "--unlike") == 1
    assert corner("test", "smoke", "--baseline", b, "--sensors", "range=90", "--unlike", "-o", d, *QUICK) != 2
    assert (cm.Run(d).ego, cm.Run(d).sensors) == (cm.Run(b).ego, cm.Sensors(latency=0.8, range=90))
    # Without flags, a run has its baseline's vehicle and sensors.
    assert corner("test", "smoke", "--baseline", b, "-o", c, *QUICK) == 0
    assert cm.Run(c).episodes.drop(TIMING_COLUMNS).equals(cm.Run(b).episodes.drop(TIMING_COLUMNS))


def test_smoke_drives_cars_unless_told_otherwise(bundled):
    for ego, truck in ((None, False), (cm.Vehicle(delay=0.1), False), (cm.Vehicle(length=12, width=2.5), True)):
        run, _ = cm.run_suite("smoke", ego=ego, **OPTIONS)
        assert {bundled.history(id).sizes[0, 0] > 7 for id in run.episodes["history"]} == {truck}


def test_a_search_saves_its_vehicle_and_sensors_and_an_estimate_takes_them(tmp_path, bundled):
    weak = {"ego": cm.Vehicle(length=4.5, max_braking=2), "sensors": cm.Sensors(occlusion=True)}
    found = cm.search(histories=3, out=tmp_path / "found", **weak, **OPTIONS)
    run, verdict = cm.run_suite(found.suite, **OPTIONS)
    assert (run.ego, run.sensors) == tuple(weak.values())
    assert len(verdict.failures) == len(found.ranking)
    moments = cm.estimate(histories=60, **weak, **OPTIONS).run.episodes["history"]
    assert max(bundled.history(id).sizes[0, 0] for id in moments) <= 7
