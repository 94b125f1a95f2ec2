"""Interrupted runs, and folders that hold something already."""

import os
import signal
import subprocess
import sys

import pytest

from corner_metadrive.campaign import journal
from corner_metadrive.campaign.run import Run
from corner_metadrive.errors import InputError
from tests.campaign.hand_built import Noisy, drive, table, wait_for

EPISODES, STALL = 140, 133  # in the second part


@pytest.fixture(scope="module")
def unbroken():
    return drive(Noisy, EPISODES, workers=2)


def alive(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state not in ("", "Z")


@pytest.mark.parametrize("ending", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.extended)])
def test_a_killed_run_leaves_no_process_and_resumes_where_it_was(tmp_path, unbroken, ending):
    log = tmp_path / "started.log"
    options = {"out": str(tmp_path / "run"), "timeout": 600, "planner_args": {"log": str(log), "stall": STALL}}
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from tests.campaign.hand_built import *; drive('tests.campaign.hand_built:Noisy', {EPISODES}, **{options})"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code], env=env, start_new_session=True) as sweep:
        try:
            wait_for(log.with_suffix(".pids").exists)
            with pytest.raises(InputError, match="Another sweep is writing"):
                drive("tests.campaign.hand_built:Noisy", EPISODES, **options)
        finally:
            os.killpg(sweep.pid, ending)
        wait_for(lambda: sweep.poll() is not None)
    wait_for(lambda: not any(map(alive, log.with_suffix(".pids").read_text().split())))
    assert not (tmp_path / "run" / "episodes.parquet").exists()
    with pytest.raises(InputError, match="unfinished"):
        Run.open(tmp_path / "run")

    log.with_suffix(".go").touch()
    log.unlink()
    resumed = drive("tests.campaign.hand_built:Noisy", EPISODES, **options)
    assert log.read_text().split() == [str(history) for history in range(STALL, EPISODES)]
    assert table(resumed).equals(table(unbroken))
    assert {path.name for path in resumed.path.iterdir()} == {"episodes.parquet", "run.json", "scenarios", "tracks"}


@pytest.mark.extended
def test_a_full_disk_leaves_no_run_and_loses_no_episode(tmp_path, monkeypatch, unbroken):
    def full(*_):
        raise OSError("No space left on device")

    options = {"out": tmp_path / "run", "planner_args": {"log": str(tmp_path / "log")}}
    with monkeypatch.context() as patch:
        patch.setattr(journal, "write_table", full)
        with pytest.raises(OSError, match="No space"):
            drive(Noisy, **options)
    with pytest.raises(InputError, match="unfinished"):
        Run.open(tmp_path / "run")
    with pytest.raises(InputError, match="holds another run: seed was 0, and is now 1"):
        drive(Noisy, seed=1, **options)
    assert table(drive(Noisy, **options)).equals(table(unbroken).head(6))
    assert len((tmp_path / "log").read_text().split()) == 6


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        drive(Noisy, out=tmp_path, overwrite=True)

    planner, out = tmp_path / "planner.py", tmp_path / "run"
    planner.write_text("def act(obs): return -1, 0")
    drive(f"{planner}:act", out=out)
    (out / "notes.txt").write_text("mine")
    (out / "report.html").write_text("of the old run")
    with pytest.raises(InputError, match="holds this run already"):
        drive(f"{planner}:act", out=out)
    planner.write_text("def act(obs): return -2, 0")
    with pytest.raises(InputError, match="holds another run: planner_fingerprint"):
        drive(f"{planner}:act", out=out)

    replaced = drive(f"{planner}:act", 2, out=out, overwrite=True)
    assert replaced.episodes["min_acceleration"].to_list() == pytest.approx([-2, -2])
    assert (out / "notes.txt").exists()
    assert not (out / "report.html").exists()
