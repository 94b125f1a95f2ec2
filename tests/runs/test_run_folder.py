"""A run's folder: we delete only what we wrote, and only once the new run can start."""

import json
import shutil

import pytest

from corner_metadrive.cli.flags import run_folder
from corner_metadrive.errors import InputError
from corner_metadrive.runs.run import Run
from tests.hand_built import QUICK, Noisy, corner, drive

USERS_FILES = ("notes.txt", "summary.md", "videos/talk.mp4", "scenarios/mine.xosc", "tracks/lap.parquet")


def add_users_files(folder):
    for name in USERS_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished():
    return drive(Noisy, 2)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


@pytest.mark.parametrize("manifest", [None, {"tool": "other"}, {"format": 1, "files": {}}, []])
def test_another_tools_folder_is_left_as_it_is(tmp_path, manifest):
    add_users_files(tmp_path)
    if manifest is not None:
        (tmp_path / "run.json").write_text(json.dumps(manifest))
    before = content(tmp_path)
    with pytest.raises(InputError, match="not an empty folder"):
        drive(Noisy, out=tmp_path, overwrite=True)
    assert content(tmp_path) == before


def test_overwriting_takes_our_files_and_leaves_the_users(folder):
    add_users_files(folder)
    ours = [folder / "report.html", folder / "videos" / "h0-recorded.mp4"]
    for file in ours:
        file.write_text("of the old run")
    with pytest.raises(InputError, match="holds this run already"):
        drive(Noisy, 2, out=folder)
    replaced = drive(lambda obs: (-2, 0), 3, out=folder, overwrite=True)
    assert replaced.episodes["min_acceleration"].to_list() == pytest.approx([-2] * 3)
    assert [(folder / name).read_text() for name in USERS_FILES] == ["mine"] * len(USERS_FILES)
    assert not any(file.exists() for file in ours)


@pytest.mark.parametrize(
    "mistake",
    [["--p", "2"], ["--device", "abacus"], ["--planner-arg", "gap=1"], ["--workers", "0"], ["--histories", "0"]],
    ids=" ".join,
)
def test_a_command_that_cannot_start_leaves_the_old_run_whole(folder, mistake):
    before = content(folder)
    assert corner("sweep", "--histories", "1", *QUICK, *mistake, "--overwrite", "-o", folder) == 2
    assert content(folder) == before
    assert len(Run.open(folder).scenarios()) == 2


def test_two_commands_at_once_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with run_folder(None, "sweep") as first, run_folder(None, "sweep") as second:
        assert first != second
    assert not list((tmp_path / "runs").iterdir())
