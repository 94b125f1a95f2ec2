"""A small real fit, and what can go wrong around one."""

import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

import corner_metadrive as cm
from corner_metadrive.cli.app import main
from corner_metadrive.library import fitting, store
from corner_metadrive.library.recipes import PAPER
from corner_metadrive.library.roles import PAPER_SPLIT, ROLES, assign_roles
from corner_metadrive.library.traffic import Traffic
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.risk.scores import crps
from tests.traffic import write_recordings

ONE_EPOCH = Schedule(epochs=1, rate=1e-3, decay=0.0, batch=512)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("highD") / "data")


@pytest.fixture(scope="module")
def fitted(recordings):
    return cm.Library.open(recordings)


def vehicles(clips):
    return {(clip.history.recording, vehicle) for clip in clips for vehicle in clip.vehicle_ids}


def test_a_small_fit_gives_a_useful_reference_and_meets_requests(fitted):
    values = fitted.histories.clips.table["pet"].to_numpy()
    scores = list(map(crps, fitted.references(fitted.histories), values))
    assert np.mean(scores) < 0.5 * np.abs(values[:, None] - values).mean() / 2
    assert fitted.manifest["card"]["pet"]["crps"] == pytest.approx(np.mean(scores))
    assert np.mean([s.request_met for s in fitted.generate_many(fitted.sample(24), [0.1, 0.5, 0.9])]) >= 0.95
    assert "highD" in fitted.notices[0]
    assert "not redistribute" in fitted.notices[0]


def test_the_cache_goes_by_content(fitted, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "fit", lambda *_, **__: pytest.fail("fitted again"))
    moved = shutil.copytree(recordings, tmp_path / "moved")
    assert cm.Library.open(moved).path == fitted.path
    with (moved / "01_tracks.csv").open("a") as file:
        file.write("\n")
    with pytest.raises(pytest.fail.Exception, match="fitted again"):
        cm.Library.open(moved)


def test_two_fits_of_the_same_data_share_one_result(recordings):
    made = []

    def make(folder):
        made.append(cm.read_clips(recordings))  # long enough for the others to arrive
        folder.mkdir()

    with ThreadPoolExecutor(3) as pool:
        folders = set(pool.map(lambda _: store.cached(recordings, "shared", make), range(3)))
    assert (len(folders), len(made)) == (1, 1)


@pytest.mark.parametrize("copies", [1, 2], ids=["by stretch", "by recording"])
def test_no_vehicle_has_two_roles_or_labels_its_own_clips(recordings, copies):
    clips = cm.read_clips(recordings)
    renamed = replace(clips, table=clips.table.with_columns(clips.table["recording"] + "b"))
    clips = Clips.join([clips, renamed][:copies], clips.source)
    roles = assign_roles(clips, "auto", 0)
    parts = [clips.take(roles == role) for role in range(len(ROLES))]
    assert all(a.isdisjoint(b) for a, b in combinations(map(vehicles, parts), 2))
    assert (roles >= 0).mean() > 0.7
    traffic = Traffic.of(parts[0])
    labelled, trained_on = traffic.common(traffic.folds(4)) == 1, ~traffic.touching(traffic.folds(4) == 1)
    assert labelled.any()
    assert vehicles(parts[0].take(labelled)).isdisjoint(vehicles(parts[0].take(trained_on)))


def test_the_papers_split_goes_by_recording_number(recordings):
    clips = cm.read_clips(recordings)
    with pytest.raises(cm.InputError, match="found no clips of 10, 11"):
        assign_roles(clips, "paper", 0)
    one = clips.take(np.arange(30))
    named = [replace(one, table=one.table.with_columns(recording=np.full(30, f"{n:02}"))) for n in range(1, 61)]
    roles = assign_roles(Clips.join(named, clips.source), "paper", 0)[::30]
    assert [ROLES[roles[n - 1]] for n in (5, 4, 2, 1, 16)] == list(ROLES)
    assert np.bincount(roles).tolist() == [13, 4, 6, 60 - sum(map(len, PAPER_SPLIT.values())), 16]


@pytest.mark.extended
def test_the_papers_recipe_runs(recordings, tmp_path):
    recipe = replace(PAPER, reference=ONE_EPOCH, labelling=ONE_EPOCH, further=ONE_EPOCH, generator=ONE_EPOCH, folds=2)
    library = cm.Library.open(cm.fit(recordings, tmp_path / "paper", recipe=recipe, progress=False))
    assert library.manifest["models"]["references"]["pet"]["networks"] == ["range"]
    scenario = library.generate(library.sample(1, encounter="follower")[0], 0.9)
    assert scenario.value == pytest.approx(scenario.target, abs=1e-3)


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_fit_leaves_nothing(recordings, tmp_path, monkeypatch, bundled, mishap):
    def fail(*_):
        assert [path.name.startswith(".partial") for path in tmp_path.iterdir()] == [
            True
        ]  # all that a kill would leave
        raise mishap

    monkeypatch.setattr(fitting.Training, "models", lambda *_: bundled.models)
    monkeypatch.setattr(Clips, "save", fail)
    with pytest.raises(type(mishap)):
        cm.fit(recordings, tmp_path / "library", progress=False)
    assert not list(tmp_path.iterdir())


def test_a_fit_trains_on_one_thread_and_gives_the_others_back(recordings, tmp_path, monkeypatch, bundled):
    threads, seen = torch.get_num_threads(), []
    monkeypatch.setattr(fitting.Training, "models", lambda *_: seen.append(torch.get_num_threads()) or bundled.models)
    torch.set_num_threads(3)
    try:
        cm.fit(recordings, tmp_path / "library", progress=False)
        assert (seen, torch.get_num_threads()) == ([1], 3)
    finally:
        torch.set_num_threads(threads)


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main([*map(str, arguments)])
    return capsys.readouterr().err


def test_bad_input_to_fit_gets_one_message(recordings, tmp_path, capsys):
    few, out = write_recordings(tmp_path / "few", recordings=1), tmp_path / "out"
    assert "--models" in refusal(capsys, "fit", few, "-o", out)
    assert "does not exist" in refusal(capsys, "fit", tmp_path / "none", "-o", out)
    assert "already exists" in refusal(capsys, "fit", recordings, "-o", few)
    assert "cannot be used" in refusal(capsys, "fit", recordings, "-o", out, "--device", "abacus")
    assert sorted(tmp_path.iterdir()) == [few]


def test_too_few_clips_run_under_borrowed_models_and_every_output_says_so(tmp_path, capsys):
    few = write_recordings(tmp_path / "few", recordings=1)
    options = ["--histories", "3", "--draws", "1", "--sim", "batched", "--workers", "1", "-o", str(tmp_path / "run")]
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", "--data", str(few), "--models", "bundled", *options])
    outputs = [
        capsys.readouterr().out,
        *((tmp_path / "run" / name).read_text() for name in ("run.json", "report.html")),
    ]
    assert all("NOT calibrated" in text for text in outputs)
    assert len(cm.Library.open(few, models="bundled").histories) == len(cm.read_clips(few))


def test_evaluate_prints_and_stores_the_tables(fitted, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", "--data", str(fitted.path), "--histories", "6", "--draws", "2", "-o", str(tmp_path)])
    tables, printed = json.loads((tmp_path / "evaluation.json").read_text())["tables"], capsys.readouterr().out
    assert all(f"Table {number}:" in printed for number in (1, 2, 3, 4, 5, 8))
    assert tables["realization"]["All"]["requests"] == 60
    assert tables["ablation"]["No P path"]["met"] < 0.5 < tables["ablation"]["Guidance only"]["met"]


def test_a_table_that_was_not_read_is_named_by_the_library_and_its_runs(tmp_path):
    few = write_recordings(tmp_path / "few", recordings=1)
    assert not any("not read" in notice for notice in cm.Library.open(few, models="bundled").notices)
    (few / "tuesday.csv").write_text("t,object,pos_x,pos_y\n0,1,2,3\n")
    (few / "README.txt").write_text("Drives of May, with thanks.\n")
    library = cm.Library.open(few, models="bundled")
    run = cm.sweep(data=library, p=0.9, histories=2, draws=1, sim="batched", workers=1, progress=False)
    for notices in (library.notices, run.notices):
        assert any(notice.startswith("1 file was not read: tuesday.csv.") for notice in notices)


def test_the_papers_split_draws_fewer_candidates_for_stopping_and_calibration(tmp_path, monkeypatch):
    write_recordings(tmp_path, recordings=5, vehicles=8)
    monkeypatch.setattr(fitting, "CANDIDATES", 90)
    monkeypatch.setattr(fitting, "FEW_CANDIDATES", 40)
    clips = fitting._read(tmp_path, None, as_paper=True).table
    for number, count in ((2, 40), (4, 40), (5, 90)):
        drawn = cm.read_clips(tmp_path / f"0{number}_tracks.csv", candidates=count).table
        assert len(drawn) > 5
        assert clips.filter(recording=f"0{number}").drop("road").equals(drawn.drop("road"))
