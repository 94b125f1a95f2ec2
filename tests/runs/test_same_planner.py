"""The planner that drives in a worker is the one that the caller gave."""

import importlib
import sys

import gymnasium
import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.errors import InputError
from corner_metadrive.planning.idm_mobil import IDMMobil
from tests.hand_built import drive

SOURCE = """
import numpy as np
import tuned_settings

WEIGHTS = np.zeros(2)
MODEL = None

def load_weights():
    global MODEL
    WEIGHTS[0], MODEL = -1, {"trim": -0.5}

class Tuned:
    GAIN = 0.0
    def act(self, obs):
        return WEIGHTS[0] + (MODEL or {}).get("trim", 0) + self.GAIN + tuned_settings.TRIM, 0
"""


@pytest.fixture
def tuned(tmp_path, monkeypatch):
    (tmp_path / "tuned.py").write_text(SOURCE)
    (tmp_path / "tuned_settings.py").write_text("TRIM = 0.0")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("tuned")
    del sys.modules["tuned"], sys.modules["tuned_settings"]


def braking(run):
    return -run.episodes["min_acceleration"].max()


@pytest.mark.parametrize("sim", ["metadrive", "batched"])
def test_an_override_of_act_batch_alone_drives_in_both_simulators(sim):
    class Slamming(IDMMobil):
        def act_batch(self, obs):
            return np.tile((-9.0, 0.0), (len(obs["ego"]), 1))

    assert braking(drive(Slamming, 1, sim=sim)) == pytest.approx(9)


@pytest.mark.parametrize("given", [lambda module: module.Tuned, lambda module: module.Tuned(), lambda _: "tuned:Tuned"])
def test_what_the_caller_set_in_modules_and_classes_reaches_the_worker(tuned, given):
    tuned.load_weights()
    tuned.Tuned.GAIN, tuned.tuned_settings.TRIM = -0.25, -0.125
    run = drive(given(tuned), 1)
    assert braking(run) == pytest.approx(1.875)
    assert "--planner" not in run.replay_command("h0-recorded")  # the name alone would load another planner


PLACES = {
    "a folder without __init__.py": ("import loose.values\ndef drive(obs): return loose.values.PUSH['x'], 0", "loose"),
    "a package that pip built from a folder": ("import built\ndef drive(obs): return built.PUSH['x'], 0", "built"),
    "an installed base class": ("import bought\nclass drive(bought.Base): pass", "bought"),
    "a cached function": (
        "import functools\n@functools.cache\ndef push(): return {'x': -1}\ndef drive(obs): return push()['x'], 0", "",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("source", "package"), PLACES.values(), ids=PLACES)
def test_state_travels_from_wherever_a_team_keeps_it(tmp_path, monkeypatch, source, package):
    values = "PUSH = {'x': -1}\nclass Base:\n    def act(self, obs): return PUSH['x'], 0"
    files = dict.fromkeys(["loose/values.py", "site-packages/built.py", "site-packages/bought.py"], values)
    files |= {"site-packages/built-1.dist-info/direct_url.json": '{"dir_info": {}}', "keeping.py": source}
    for name, text in (files | {"site-packages/built-1.dist-info/RECORD": "built.py,,"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.delitem(sys.modules, "keeping", raising=False)
    module = importlib.import_module("keeping")
    holder = getattr(module, package, None)
    (getattr(holder, "values", holder).PUSH if package else module.push())["x"] = -3
    assert braking(drive(module.drive, 1)) == pytest.approx(3)


def test_weights_in_a_file_that_stays_open_are_no_obstacle(tuned, tmp_path):
    np.savez(tmp_path / "weights.npz", trim=-0.5)
    source = SOURCE.replace("MODEL = None", f"MODEL = np.load({str(tmp_path / 'weights.npz')!r})")
    (tmp_path / "tuned.py").write_text(source)
    assert braking(drive(importlib.reload(tuned).Tuned, 1)) == pytest.approx(0.5)


def test_a_method_that_the_caller_deleted_stays_deleted(tuned, tmp_path):
    (tmp_path / "tuned.py").write_text(SOURCE + "\nclass Harsh(Tuned):\n    def act(self, obs): return -9, 0")
    del importlib.reload(tuned).Harsh.act
    assert braking(drive(tuned.Harsh, 1)) == 0


@pytest.mark.parametrize("method", ["act", "act_batch"])
def test_a_patch_of_the_built_in_planner_reaches_the_worker(monkeypatch, method):
    monkeypatch.setattr(IDMMobil, method, lambda self, obs: np.zeros((*obs["time"].shape, 2)) - (2.5, 0))
    assert braking(drive(IDMMobil, 1)) == pytest.approx(2.5)


def test_state_that_cannot_reach_the_worker_is_refused(tuned):
    tuned.MODEL = {"trim": -0.5, "frames": (each for each in ())}
    with pytest.raises(InputError, match=r"use tuned\.MODEL, which cannot be sent"):
        drive(tuned.Tuned, 1)


def test_a_thread_local_is_refused_only_if_the_caller_has_changed_it(tuned, tmp_path):
    source = "import threading\nLOCAL = threading.local()\ndef drive(obs): return getattr(LOCAL, 'push', -1), 0"
    (tmp_path / "tuned.py").write_text(source)
    assert braking(drive(importlib.reload(tuned).drive, 1)) == pytest.approx(1)
    tuned.LOCAL.push = -3
    with pytest.raises(InputError, match=r"use tuned\.LOCAL, which cannot be sent"):
        drive(tuned.drive, 1)


def test_a_file_that_was_edited_after_its_import_is_refused(tuned, tmp_path):
    (tmp_path / "tuned.py").write_text(SOURCE.replace("TRIM, 0", "TRIM - 3, 0"))
    with pytest.raises(InputError, match="changed on disk since it was imported"):
        drive(tuned.Tuned, 1)


def test_a_planners_import_changes_no_scenario_and_no_metric(tmp_path):
    (tmp_path / "meddling.py").write_text(
        "import numpy, torch\n"
        "from corner_metadrive import IDMMobil\n"
        "numpy.seterr(all='raise')\n"
        "torch.set_num_threads(2)\n"
        "torch.set_default_dtype(torch.float64)\n"
    )
    options = {"p": [0.1, 0.99], "histories": 4, "draws": 1, "sim": "batched", "workers": 1, "progress": False}
    plain, meddled = (cm.sweep(name, **options).episodes for name in ("idm-mobil", f"{tmp_path}/meddling.py:IDMMobil"))
    assert plain.drop("^planner_.*$").equals(meddled.drop("^planner_.*$"))


def test_nor_does_it_when_the_caller_has_imported_it():
    def play():
        envs = gymnasium.make_vec("CornerPercentile-v0", 4, p=0.99, encounter="cut_in", data=cm.Library.open())
        envs.reset(seed=0)
        return [scenario.value for scenario in envs.get_attr("scenario")]

    with np.errstate(all="raise"):
        meddled = play()
    assert meddled == pytest.approx(play(), abs=1e-9)
