"""The planner's own view, from the planner to the stored run and its pictures."""

import shlex
import sys
from http import HTTPStatus

import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.render import palette
from corner_metadrive.render.frames import Camera
from corner_metadrive.report.video import footage_of
from tests.scenes import Car, scenario

SCENES = [
    scenario(Car(), Car(x=60, acceleration=-2), Car(x=90), Car(x=-40, lane=1), id=1),
    scenario(Car(), Car(x=12, speed=10), id=2),
]
PROGRAM = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    if asked["type"] == "reset":
        print(json.dumps({"rate": 5, "log": {"build": "r17"}}), flush=True)
    else:
        x, y, speed = asked["ego"][:3]
        print(json.dumps({"waypoints": [[1, x + speed, y]], "log": {"seen": len(asked["others"])}}), flush=True)
"""


def driven(planner, scenes=SCENES, **options):
    return cm.run_scenarios(planner, scenes, **{"sim": "batched", "workers": 1, "progress": False} | options)


class Logs(cm.IDMMobil):
    def act_batch(self, obs):
        cm.log(x=obs["ego"][:, 0], mode="cruise", late=obs["time"] > 1, ttc=np.inf)
        return np.tile([-10.9, 0.001], (len(obs["ego"]), 1))


class Plans:
    def plan(self, obs):
        times = np.linspace(0, 4, 101)
        return np.column_stack([times, obs["ego"][0] + 30 * times, np.full(101, obs["ego"][1])])


@pytest.mark.parametrize("sim", ["batched", "metadrive"])
def test_commands_and_logs_are_stored_beside_what_the_vehicle_did(sim):
    run = driven(Logs, sim=sim, ego=cm.Vehicle(delay=0.2, max_braking=7))
    outcomes = [each.outcome for each in run.played()]
    assert len(outcomes[1].ego) < len(outcomes[0].ego)  # it crashed, and its log ends there
    for outcome in outcomes:
        view, steps = outcome.view, len(outcome.ego) - 1
        assert view.commands[:, :2].tolist() == [[-10.9, 0.001]] * steps
        assert view.commands[:7, 2].tolist() == [0] * 5 + [0.001] * 2
        assert outcome.ego[1:8, 4] == pytest.approx([0] * 5 + [-7] * 2)
        assert view.log["x"] == (list(range(steps)), outcome.ego[:-1, 0].tolist())
    assert outcomes[0].view.log_at(30) == {"x": outcomes[0].ego[30, 0], "mode": "cruise", "late": True, "ttc": None}


def test_a_long_plan_is_thinned_and_keeps_its_ends():
    outcome = driven(Plans).outcome("h1-recorded")
    plan = outcome.view.plan_at(12)  # made in frame 10
    assert len(plan) == 32
    assert plan[[0, -1], :2] == pytest.approx(np.add([[0, 0], [4, 120]], [0, outcome.ego[10, 0]]))


def test_a_program_logs_and_plans_too(tmp_path):
    (tmp_path / "planner.py").write_text(PROGRAM)
    view = driven(f"exec:{shlex.join([sys.executable, str(tmp_path / 'planner.py')])}").outcome("h1-recorded").view
    assert view.log_at(7) == {"build": "r17", "seen": 3}
    assert view.log["seen"].frames[:3] == [0, 5, 10]
    assert view.plan_at(0)[:, 1].tolist() == [0, 30]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({f"v{number}": 1 for number in range(17)}, "'v16', but an episode holds only 16 names"),
        ({"x" * 41: 1}, "longer than 40"),
        ({"costs": [1, 2, 3]}, "3 values as 'costs'"),
        ({"state": {"a": 1}}, "as 'state'"),
    ],
)
def test_a_log_past_its_limits_is_refused_by_name(values, cause):
    (row,) = driven(lambda obs: cm.log(**values) or (0, 0), SCENES[:1]).episodes.to_dicts()
    assert row["status"] == "bad_action"
    assert cause in row["error"]


def test_odd_values_cost_no_episode():
    values = {"why": "x" * 41, "mode": HTTPStatus.OK, "huge": 10**400, "count": np.int32(3)}
    view = driven(lambda obs: cm.log(**values) or (0, 0), SCENES[:1]).outcome("h1-recorded").view
    assert view.log_at(0) == {"why": "x" * 39 + "…", "mode": "OK", "huge": None, "count": 3}


def test_outside_a_run_logging_changes_nothing():
    assert cm.log(anything=object()) is None


@pytest.mark.parametrize("traffic", ["scripted", "reactive"])
def test_the_sightings_that_are_drawn_are_those_that_the_planner_got(traffic):
    def planner(obs):
        cm.log(
            **{
                f"{axis}{row}": obs["others"][row, column] if obs["valid"][row] else None
                for row in range(3)
                for column, axis in enumerate("xy")
            }
        )
        return -4.0, 0.0

    sensors = cm.Sensors(range=85, latency=0.1, position_noise=0.4, dropout=0.2, occlusion=True)
    scenes = [scenario(Car(), Car(x=30, to_lane=1), Car(x=70), Car(x=-25), id=1)]
    footage = footage_of(driven(planner, scenes, sensors=sensors, traffic=traffic), "h1-recorded")
    got = np.array([[footage.view.log[f"{axis}{row}"].values for axis in "xy"] for row in range(3)], float)
    assert 0.2 < np.isnan(got).mean() < 0.8
    np.testing.assert_allclose(footage.sightings[1:, :-1, :2], got.swapaxes(1, 2), atol=1e-9)


@pytest.mark.parametrize("view", ["top", "chase"])
def test_a_video_draws_the_plan_and_the_sightings(view):
    def pixels(run, colour):
        picture = np.array(Camera(view).picture(footage_of(run, "h1-recorded"), 20))[:-40]  # without the legend
        return (picture == list(bytes.fromhex(colour[1:]))).all(axis=2).sum()

    planned, sensed = driven(Plans), driven("idm-mobil", sensors=cm.Sensors(latency=0.3))
    assert pixels(planned, palette.PLAN) > 100 > 0 == pixels(planned, palette.SENSED)
    assert pixels(sensed, palette.SENSED) > 30 > 0 == pixels(sensed, palette.PLAN)
