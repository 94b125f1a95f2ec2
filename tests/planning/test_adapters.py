import shlex
import subprocess
import sys

import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.planning.protocol import BadAction
from corner_metadrive.scene import DT, FRAMES
from tests.planning.driving import EXAMPLES, drive
from tests.scenes import Car, scenario

EMPTY_ROAD = scenario(Car(), Car(x=-500))
BRAKING_LEADER = scenario(Car(lane=0.1), Car(x=45, acceleration=-5, start=1), lanes=1)

PROGRAM = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "reset":
        seed, arguments, calls = message["seed"], message["arguments"], 0
        print(json.dumps({"rate": arguments.get("rate", 25)}), flush=True)
        continue
    calls += 1
    x, y, speed = message["ego"][:3]
    if seed == 1:
        sys.exit(7)
    waypoints = [[t, x + speed * t - t * t, y] for t in (1, 2)]
    answer = {"waypoints": waypoints} if seed == 2 else {"action": [-calls / 100, 0]}
    print({3: "loading weights", 4: "{}", 5: '{"action": [NaN, 0]}'}.get(seed, json.dumps(answer)), flush=True)
"""


class Replay:
    def __init__(self, car, rate=5):
        self.car, self.rate, self.asked = car, rate, []

    def plan(self, obs):
        self.asked.append(float(obs["time"]))
        ahead = np.arange(1, 7) * 0.5
        return np.column_stack([ahead, self.car.at(obs["time"] + ahead)])


@pytest.fixture
def program(tmp_path):
    (tmp_path / "a program.py").write_text(PROGRAM)
    return "exec:" + shlex.join([sys.executable, "-S", str(tmp_path / "a program.py")])


@pytest.mark.parametrize("car", [Car(acceleration=-3, to_lane=1), Car(speed=10, acceleration=-3), Car(acceleration=1)])
def test_waypoints_are_tracked(car):
    outcome = drive(Replay(car), scenario(car, Car(x=-500)))
    assert np.abs(outcome.ego[:, :2] - car.at(np.arange(FRAMES) * DT)).max() < 0.15


@pytest.mark.parametrize(("rate", "plans"), [(1, 7), (10, 70), (25, 174), (100, 174)])
def test_plans_are_made_at_the_planners_rate(rate, plans):
    planner = Replay(Car(), rate)
    drive(planner, EMPTY_ROAD)
    assert len(planner.asked) == plans


def test_a_plan_that_runs_out_goes_on_steadily():
    planner = type("Short", (), {"rate": 0.1, "plan": lambda self, obs: [[1.0, 30.0, obs["ego"][1]]]})
    assert drive(planner, EMPTY_ROAD).ego[:, 3] == pytest.approx(30)


@pytest.mark.parametrize("plan", [[], [[0, 0, 0]], [[1, 2]], [[2, 0, 0], [1, 0, 0]], [[1, np.nan, 0]], None])
def test_what_is_no_plan_is_refused(plan):
    with pytest.raises(BadAction, match="seconds from now"):
        drive(type("Bad", (), {"plan": lambda self, obs: plan}), EMPTY_ROAD)


def test_a_rate_must_be_positive():
    with pytest.raises(InputError, match="rate"):
        drive(Replay(Car(), 0), EMPTY_ROAD)


def test_a_program_answers_with_actions_at_its_rate_or_with_waypoints(program):
    assert drive(program, EMPTY_ROAD).ego[-1, 4] == pytest.approx(-1.74)
    assert drive(program, EMPTY_ROAD, rate=5).ego[1:7, 4] == pytest.approx([-0.01] * 5 + [-0.02])
    assert drive(program, EMPTY_ROAD, seed=2, rate=5).ego[1:, 4] == pytest.approx(-2)


@pytest.mark.parametrize(("seed", "message"), [(1, "exit code 7"), (3, "standard error"), (4, "either"), (5, "nan")])
def test_a_programs_fault_costs_one_episode(program, seed, message):
    planner = PlannerSpec(program).load()
    with pytest.raises(BadAction, match=message):
        drive(planner, EMPTY_ROAD, seed)
    assert drive(planner, EMPTY_ROAD).metrics["duration"] == 6.96
    planner.close()


@pytest.mark.parametrize("name", ["follow.py:drive", "trajectory.py:Sampler"])
def test_the_examples_cruise_and_stop_behind_a_braking_leader(name):
    assert drive(f"{EXAMPLES}/{name}", EMPTY_ROAD).metrics["progress_ratio"] == pytest.approx(1, abs=0.01)
    metrics = drive(f"{EXAMPLES}/{name}", BRAKING_LEADER).metrics
    assert (metrics["collision"], metrics["off_road"]) == ("none", False)


@pytest.mark.extended
def test_the_cpp_example_drives_as_the_python_one(tmp_path):
    subprocess.run(["g++", "-Wall", "-Werror", "-o", tmp_path / "follow", EXAMPLES / "follow.cpp"], check=True)
    python = drive(f"{EXAMPLES}/follow.py:drive", BRAKING_LEADER, time_gap=1.7)
    compiled = drive(f"exec:{tmp_path}/follow", BRAKING_LEADER, time_gap=1.7)
    np.testing.assert_allclose(compiled.ego, python.ego, atol=1e-9)
