import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.gate.frozen import open_suite
from corner_metadrive.gate.run_suite import run_suite
from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.runs.journal import Journal
from corner_metadrive.runs.results import TIMING_COLUMNS
from corner_metadrive.scenario_store import ScenarioFolder, content_hash
from corner_metadrive.studies.percentile_search import lowest_failures
from corner_metadrive.studies.search import search
from tests.hand_built import scenarios

FORMAT_1 = Path(__file__).parents[1] / "stored" / "library-1"


def test_the_lowest_failure_is_found_though_higher_requests_pass():
    (scenario,) = scenarios(1)
    fails = [lambda p: p > 0.62, lambda p: False, lambda p: 0.27 < p < 0.35 or p > 0.9, lambda p: True]

    def trial(asked):
        return [(index, replace(scenario, p=p)) for index, ps in asked.items() for p in ps if fails[index](p)]

    found = [(failing.p, passed) for failing, passed in lowest_failures(len(fails), trial)]
    assert found == [(0.00625, None), (0.275, 0.2625), (0.625, 0.6125)]


def test_a_search_by_demand_finds_the_strength_of_a_planners_brakes(tmp_path):
    def keeping_lane(brake):
        planner = IDMMobil(max_braking=brake, threshold=1e9)
        return search(planner, histories=40, sim="batched", workers=1, progress=False, out=tmp_path / str(brake))

    weak, strong = keeping_lane(2.5), keeping_lane(5)
    assert 1 < weak.coping.up_to < 3 < strong.coping.up_to < 7
    assert weak.coping.rarity < strong.coping.rarity
    assert weak.coping.curve["failed"][-1] > 0.6
    assert "; this traffic asks for more once in" in str(weak)
    assert weak.ranking["requested_demand"].is_sorted()
    assert weak.ranking["reproduced"].all()
    assert content_hash(ScenarioFolder(weak.suite).scenarios()) == content_hash(weak.run.scenarios())


@pytest.mark.extended
def test_a_library_that_needs_a_refit_is_searched_by_p():
    options = {"data": FORMAT_1, "histories": 2, "sim": "batched", "workers": 1, "progress": False}
    assert "at p from 0.1" in str(search(**options))
    with pytest.raises(InputError, match="need a refit"):
        search(by="demand", **options)


@pytest.mark.extended
def test_a_search_saves_its_failures_as_a_suite(tmp_path):
    options = {"by": "p", "histories": 6, "draws": 1, "sim": "batched", "workers": 1, "progress": False}
    found = search(lambda obs: (2.0, 0.0), out=tmp_path / "found", **options)
    assert 0 < len(found.ranking) == found.ranking["history"].n_unique()
    assert found.ranking["p"].is_sorted()
    assert (found.ranking["at_fault"] | found.ranking["off_road"]).all()
    assert content_hash(ScenarioFolder(found.suite).scenarios()) == content_hash(found.run.scenarios())
    assert open_suite(found.suite).frozen
    assert "Simulated traffic" in str(found)

    sound = search(failure="off_road", out=tmp_path / "none", **options)
    assert "in 0 of 6 histories" in str(sound)
    assert not (tmp_path / "none").exists()


@pytest.mark.extended
def test_the_planner_fails_the_suite_of_its_own_failures(tmp_path):
    options = {"sim": "batched", "workers": 1, "progress": False}
    search(failure="pet_under_1s", histories=4, out=tmp_path / "found", **options)
    checks = run_suite(tmp_path / "found", **options)[1].checks
    assert "pet_shortfall" in [check.name for check in checks if check.verdict == "fail"]


def test_an_interrupted_search_resumes_and_a_finished_one_is_replaced_only_on_request(tmp_path, monkeypatch, capsys):
    options = {"by": "p", "failure": "pet_under_1s", "histories": 4, "draws": 1, "sim": "batched", "workers": 1}
    options["progress"] = False
    whole, folder, added = search(**options), tmp_path / "found", []
    add = Journal.add

    def until_the_second_round(journal, *arguments):
        if journal.folder.name == "round-2":
            raise KeyboardInterrupt
        add(journal, *arguments)

    monkeypatch.setattr(Journal, "add", until_the_second_round)
    with pytest.raises(KeyboardInterrupt):
        search(out=folder, **options)
    assert f"-o {folder}, and" in capsys.readouterr().err
    with pytest.raises(InputError, match="holds another run: seed"):
        search(out=folder, seed=1, **options)
    monkeypatch.setattr(Journal, "add", lambda journal, *rest: added.append(journal.folder.name) or add(journal, *rest))
    resumed = search(out=folder, **options)
    assert set(added) == {"round-2", "round-3", "run"}
    assert resumed.ranking.drop(TIMING_COLUMNS).equals(whole.ranking.drop(TIMING_COLUMNS))
    assert sorted(os.listdir(folder)) == sorted(os.listdir(whole.suite))  # noqa: PTH208

    with pytest.raises(InputError, match=r"finished search.*--overwrite"):
        search(out=folder, **options)
    (folder / "notes.txt").write_text("mine")
    assert search(out=folder, overwrite=True, **options | {"failure": "off_road"}).suite is None
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]
    with pytest.raises(InputError, match="not an empty folder"):
        search(out=folder, overwrite=True, **options)


@pytest.mark.extended
def test_an_overwriting_search_spares_the_old_one_until_it_can_start_and_then_resumes(tmp_path, monkeypatch):
    options = {
        "by": "p",
        "failure": "pet_under_1s",
        "draws": 1,
        "sim": "batched",
        "workers": 1,
        "progress": False,
        "out": tmp_path,
    }
    search(histories=2, **options)
    (tmp_path / "unfinished-search/round-2").mkdir(parents=True)
    (tmp_path / "unfinished-search/round-2/unfinished.sqlite").write_text("of yet another search")
    with pytest.raises(InputError, match="did not load"):
        search("nowhere:Planner", overwrite=True, **options)
    with pytest.raises(InputError, match="finished search"):
        search(**options)
    assert open_suite(tmp_path).frozen

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            search(histories=3, overwrite=True, **options)
    assert search(histories=3, **options).histories == 3

    (tmp_path / "run/run.json").write_text("{}")
    with pytest.raises(InputError, match="another tool's"):
        search(overwrite=True, **options)
    assert open_suite(tmp_path).frozen
