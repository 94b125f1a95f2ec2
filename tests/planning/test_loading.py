import re

import cloudpickle
import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.planning.live_state import capture
from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.planning.protocol import BadAction

SOURCE = """
from __future__ import annotations
from dataclasses import dataclass
from beside_the_planner import STEERING

@dataclass
class Steady:
    push: float = 1.0
    def act(self, obs):
        return self.push, STEERING

def steady(obs, push=1.0):
    return [push, STEERING]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my_steady.py").write_text(SOURCE)
    (tmp_path / "beside_the_planner.py").write_text("STEERING = 0.25")
    (tmp_path / "broken.py").write_text("x = 1\ny = x / 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that sys.path is restored
    return tmp_path


@pytest.mark.parametrize("name", ["my_steady.py:Steady", "my_steady.py:steady", "my_steady:Steady"])
def test_a_named_planner_gets_its_arguments_in_another_folder(project, monkeypatch, name):
    sent = cloudpickle.dumps(PlannerSpec(name, {"push": -2}))
    monkeypatch.chdir(project.parent)
    assert cloudpickle.loads(sent).load().act({}).tolist() == [-2, 0.25]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("idm", {}, "no planner called 'idm'.*idm-mobil"),
        ("gone.py:A", {}, "gone.py does not exist"),
        ("my_steady.py", {}, "Name the planner.*Steady, steady"),
        ("my_steady.py:Stead", {}, "nothing called 'Stead'.*Steady"),
        ("my_steady.py:STEERING", {}, "float is no planner"),
        ("my_steady.py:Steady", {"pull": 1}, "pull"),
        ("my_steady.py:steady", {"pull": 1}, "pull"),
        ("broken.py:A", {}, r"ZeroDivisionError.*broken.py, line 2"),
        ("no_such_package.module:A", {}, "No module named"),
        ("exec:", {}, "Give a command"),
        ("exec:./gone", {}, "not a program"),
        ("sb3:gone.zip", {}, "does not exist"),
        (IDMMobil(), {"time_gap": 1}, "already built"),
    ],
)
def test_a_planner_that_cannot_load_is_bad_input(project, name, arguments, message):
    with pytest.raises(InputError, match=message):
        PlannerSpec(name, arguments).load()


def test_an_edit_changes_the_fingerprint_and_the_planner(project):
    spec = PlannerSpec("my_steady.py:Steady")
    before = spec.fingerprint()
    assert spec.load().act({})[0] == 1
    assert PlannerSpec("my_steady.py:Steady").fingerprint() == before
    assert PlannerSpec("my_steady.py:Steady", {"push": 2}).fingerprint() != before
    (project / "my_steady.py").write_text(SOURCE.replace("1.0", "2.0"))
    assert spec.fingerprint() != before
    assert spec.load().act({})[0] == 2


def test_digests_tell_closures_and_instances_apart():
    def pushing(push):
        return lambda obs: (push, 0)

    for make in (pushing, lambda gap: IDMMobil(time_gap=gap)):
        first, same, other = (capture(make(value), {}).digest for value in (1, 1, 2))
        assert first == same != other


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_relative_import_is_told_the_form_that_works(project, monkeypatch, elsewhere):
    package = project / "stack" / f"with_relative_import_{elsewhere}"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("PUSH = -1.5")
    (package / "mine.py").write_text("from . import PUSH\ndef drive(obs): return PUSH, 0")
    if elsewhere:
        (project / "other").mkdir()
        monkeypatch.chdir(project / "other")
    with pytest.raises(InputError, match="relative import") as refusal:
        PlannerSpec(f"{package}/mine.py:drive").load()
    name, import_path = re.search(r"--planner ([\w.:]*\w)(?:, with PYTHONPATH=(.*))?\.$", str(refusal.value)).groups()
    assert (import_path is not None) == elsewhere
    if import_path:
        monkeypatch.syspath_prepend(import_path)
    assert PlannerSpec(name).load().act({}).tolist() == [-1.5, 0]


def test_only_what_can_be_loaded_again_has_a_command_name():
    assert isinstance(PlannerSpec(PlannerSpec(IDMMobil).command_name).load().driver, IDMMobil)
    assert PlannerSpec(IDMMobil()).command_name is None
    assert PlannerSpec(lambda obs: (0, 0)).command_name is None


@pytest.mark.parametrize(
    ("reset", "expected"),
    [
        (lambda self: setattr(self, "got", ()), ()),
        (lambda self, past: setattr(self, "got", (past,)), ("history",)),
        (lambda self, seed: setattr(self, "got", (seed,)), (7,)),
        (lambda self, history, *, seed=0: setattr(self, "got", (history, seed)), ("history", 7)),
        (lambda self, vehicle: setattr(self, "got", (vehicle,)), ("car",)),
    ],
)
def test_reset_gets_what_it_takes(reset, expected):
    planner = PlannerSpec(type("Mine", (), {"reset": reset, "act": lambda self, obs: (0, 0)})).load()
    planner.reset("history", 7, "car")
    assert planner.driver.got == expected


@pytest.mark.parametrize("answer", [None, 1.0, (1, 2, 3), [[1, 2]], (np.nan, 0), (0, np.inf), "ab", {"a": 1}, (1, [2])])
def test_what_is_no_action_is_refused(answer):
    with pytest.raises(BadAction, match="two finite numbers"):
        PlannerSpec(lambda obs: answer).load().act({})


def test_a_subclass_is_not_batched_past_its_own_methods():
    def batched(*names, base=IDMMobil):
        return PlannerSpec(type("Mine", (base,), dict.fromkeys(names, lambda self, value: None))).load().batched

    assert batched()
    assert batched("act", "act_batch")
    assert batched("act", "act_batch", "reset", "reset_batch", base=object)
    assert not batched("act")
    assert not batched("reset")
    assert not batched("act", base=object)
    assert not batched("act", "act_batch", "reset", base=object)


def test_a_module_is_fingerprinted_without_running_its_package(project):
    (project / "a_package" / "plain_folder").mkdir(parents=True)
    (project / "a_package" / "__init__.py").write_text("raise SystemExit")
    fingerprints = set()
    for text in ("a = 1", "a = 2"):
        (project / "a_package" / "plain_folder" / "mine.py").write_text(text)
        fingerprints.add(PlannerSpec("a_package.plain_folder.mine:a").fingerprint())
    assert len(fingerprints) == 2
