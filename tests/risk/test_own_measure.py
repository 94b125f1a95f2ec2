"""A measure that the product has never heard of is one class and one registration."""

import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.library.recipes import DEFAULT
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.risk.conditions import table
from corner_metadrive.risk.measures import RISKS, Risk, register
from corner_metadrive.risk.ttc_risk import first_leader
from tests.traffic import write_recordings

PACE = 25.0  # m/s
QUICK = {"sim": "batched", "workers": 1, "progress": False}


def last_gap(history, positions):
    leader = first_leader(history)
    return (positions[leader, -1, 0] - positions[0, -1, 0] - history.sizes[[0, leader], 0].mean()) / PACE


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    @register
    class LastGap(Risk):  # defined here, so that a worker cannot import it
        name, cap, subject = "gap", 6.0, "following"

        def eligible(self, history):
            return first_leader(history) is not None

        def by_vehicle(self, history, positions):
            values = np.full(history.vehicles, self.cap)
            values[first_leader(history)] = np.clip(last_gap(history, positions), 0, self.cap)
            return values

        def conditions(self, history, x, y, target):
            leader, last = first_leader(history), x.shape[1] - 1
            return table(leader, last, 0, last, 1.0, 0.0, history.sizes[[0, leader], 0].mean() + PACE * target, True)

    folder, brief = tmp_path_factory.mktemp("own"), Schedule(epochs=2, rate=4e-3, decay=0.0)
    recipe = replace(DEFAULT, reference=brief, generator=replace(brief, epochs=20), folds=2)
    fitted = cm.fit(write_recordings(folder / "data"), folder / "library", recipe=recipe, risks=["gap"], progress=False)
    yield cm.Library.open(fitted)
    del RISKS["gap"]


def test_its_percentiles_rank_held_out_futures(library):
    histories = library.sample(None, risk="gap")
    recorded = [library.recorded(history, risk="gap") for history in histories]
    for p in (0.25, 0.5, 0.75):
        assert np.mean([each.realized > p for each in recorded]) == pytest.approx(1 - p, abs=0.15)
    medians = [each.reference.target(0.5) for each in recorded]
    assert np.corrcoef(medians, [each.value for each in recorded])[0, 1] > 0.7
    assert "GAP reference" in library.describe()


def test_requests_of_it_are_met(library):
    scenarios = library.generate_many(library.sample(12, risk="gap"), [0.3, 0.7], risk="gap")
    met = [each for each in scenarios if each.request_met and each.target < 6]
    assert len(met) >= 0.75 * len(scenarios)
    assert [last_gap(each.history, each.positions) for each in met] == pytest.approx([s.target for s in met], abs=0.02)
    asked = library.generate(met[0].history, gap=round(met[0].target, 1))
    assert last_gap(asked.history, asked.positions) == pytest.approx(round(met[0].target, 1), abs=0.01)


def test_sweeps_suites_reports_and_the_env_take_it(library, tmp_path):
    run = cm.sweep(data=library, p=0.7, gap=1.5, histories=3, draws=1, **QUICK)
    assert run.summary()["request"].to_list() == ["recorded", "p=0.7 gap", "gap=1.5"]
    row, scenario, outcome = next(each for each in run.played() if each.row["collision"] == "none")
    driven = np.concatenate([outcome.ego[None, :, :2], scenario.positions[1:]])
    assert row["value"] == pytest.approx(min(last_gap(scenario.history, driven), 6))
    assert "<th>gap=1.5</th>" in cm.write_report(run).read_text()

    (tmp_path / "suite.toml").write_text("histories = 2\n[[requests]]\ngap = 1.5\n")
    assert cm.run_suite(tmp_path / "suite.toml", data=library, **QUICK)[0].episodes["target"].to_list() == [1.5, 1.5]
    envs = gymnasium.make_vec("CornerPercentile-v0", 1, data=library, risk="gap")
    assert envs.reset(seed=0)[1]["episode_id"][0].endswith("-gap")


def test_workers_measure_by_what_its_module_holds_now(library, monkeypatch):
    monkeypatch.setitem(globals(), "PACE", 50.0)
    run = cm.sweep(data=library, p=[], risk="gap", histories=2, **QUICK)
    gaps = [last_gap(each.history, each.positions) for each in run.scenarios()]
    assert run.episodes["generated_value"].to_list() == pytest.approx(gaps)


def test_its_absence_is_not_blamed_on_the_planner(library, monkeypatch):
    scenario = library.recorded(library.sample(1, risk="gap")[0], risk="gap")
    monkeypatch.delitem(RISKS, "gap")
    with pytest.raises(cm.InputError, match=r"Unknown risk 'gap'.*register"):
        cm.run_scenarios("idm-mobil", [scenario], **QUICK)


def test_a_library_that_was_loaded_before_its_registration_says_so(library, monkeypatch):
    early = cm.Library.open(library.path)
    with monkeypatch.context() as patch:
        patch.delitem(RISKS, "gap")
        early.reference(early.histories[0])
    with pytest.raises(cm.InputError, match="open it anew"):
        early.reference(library.sample(1, risk="gap")[0], "gap")


def test_its_library_still_serves_a_program_that_lacks_it(library):
    program = "import sys, corner_metadrive as cm; l = cm.Library.open(sys.argv[1]); l.generate(l.histories[0], 0.5)"
    subprocess.run([sys.executable, "-c", program, library.path], check=True)


def test_a_library_that_was_fitted_without_it_says_so(library, bundled):
    with pytest.raises(cm.InputError, match=r"no GAP reference.*fit it again"):
        bundled.generate(bundled.sample(1, risk="gap")[0], 0.5, risk="gap")


@pytest.mark.parametrize("name", ["pet", "p", "seed", "two words"])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(cm.InputError, match="cannot be called"):
        register(type("Mine", (Risk,), {"name": name}))
