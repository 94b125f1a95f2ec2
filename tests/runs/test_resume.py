"""Interrupted runs, and when finished episodes may be used again."""

import os
import shutil
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

import corner_metadrive as cm
from corner_metadrive.errors import InputError
from corner_metadrive.runs import journal
from corner_metadrive.runs.run import Run
from corner_metadrive.workers import runner
from tests.hand_built import Noisy, drive, table, wait_for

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
        f"from tests.hand_built import *; drive('tests.hand_built:Noisy', {EPISODES}, **{options})"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code], env=env, start_new_session=True) as sweep:
        try:
            wait_for(log.with_suffix(".pids").exists)
            with pytest.raises(InputError, match="Another sweep is writing"):
                drive("tests.hand_built:Noisy", EPISODES, **options)
        finally:
            os.killpg(sweep.pid, ending)
        wait_for(lambda: sweep.poll() is not None)
    wait_for(lambda: not any(map(alive, log.with_suffix(".pids").read_text().split())))
    assert not (tmp_path / "run" / "episodes.parquet").exists()
    with pytest.raises(InputError, match="unfinished"):
        Run.open(tmp_path / "run")

    log.with_suffix(".go").touch()
    log.unlink()
    resumed = drive("tests.hand_built:Noisy", EPISODES, **options)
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


READER = """
import os
from pathlib import Path

def drive(obs):
    import gains
    trim = float(Path("trim.txt").read_text()) + float(os.environ.get("MY_TRIM", 0)) - Path("local.txt").exists()
    return gains.BRAKING + trim, 0
"""
EDITS = {
    "gains.py": lambda patch: Path("gains.py").write_text("BRAKING = -2.00"),
    "trim.txt": lambda patch: Path("trim.txt").write_text("-1"),
    "local.txt": lambda patch: Path("local.txt").touch(),
    "working folder": lambda patch: patch.chdir(shutil.copytree(".", f"{Path.cwd()}-copy")),
    "MY_TRIM": lambda patch: patch.setenv("MY_TRIM", "-1"),
    "its code": lambda patch: Path("reader.py").write_text(READER.replace(", 0\n", " - 1, 0\n")),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A planner that brakes at 1 m/s², and at 2 after an edit of its files."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"reader.py": READER, "gains.py": "BRAKING = -1", "trim.txt": "0"}.items():
        Path(name).write_text(text)


def interrupt_after_two_episodes(monkeypatch, planner):
    def two_only(steps, *_):
        yield from islice(steps, 2)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runner, "tracked", two_only)
        with pytest.raises(KeyboardInterrupt):
            drive(planner, 4, out="run")


@pytest.mark.parametrize("edited", EDITS)
def test_episodes_of_an_edited_planner_are_neither_mixed_in_nor_lost(project, monkeypatch, edited):
    interrupt_after_two_episodes(monkeypatch, "reader.py:drive")
    EDITS[edited](monkeypatch)
    with pytest.raises(InputError, match=f"holds 2 finished episodes.*{edited}.* changed.*--resume"):
        drive("reader.py:drive", 4, out="run")
    if edited == "trim.txt":
        mixed = drive("reader.py:drive", 4, out="run", resume=True)
        assert mixed.episodes["min_acceleration"].to_list() == pytest.approx([-1, -1, -2, -2])
        assert "kept by --resume" in mixed.notices[0]


@pytest.mark.parametrize(
    ("first", "in_act", "reason"),
    [
        ("import os; os.system('true')", "pass", "starts a process"),
        ("", "import polars", "uses polars"),
        ("try: import local_settings\nexcept ImportError: pass", "pass", "looks for the missing module local_settings"),
        ("import os", "os._exit(1)", "has crashed or hung"),
    ],
)
def test_a_planner_that_cannot_be_watched_is_not_taken_to_be_the_same(project, monkeypatch, first, in_act, reason):
    Path("outside.py").write_text(f"{first}\ndef drive(obs):\n    {in_act}\n    return 0, 0")
    interrupt_after_two_episodes(monkeypatch, "outside.py:drive")
    with pytest.raises(InputError, match=f"it {reason}"):
        drive("outside.py:drive", 4, out="run")


def test_nor_is_one_in_an_installed_package(project, monkeypatch):
    Path("site-packages").mkdir()
    Path("site-packages/installed_planner.py").write_text("def drive(obs): return 0, 0")
    monkeypatch.syspath_prepend(Path("site-packages").resolve())
    interrupt_after_two_episodes(monkeypatch, "installed_planner:drive")
    with pytest.raises(InputError, match="it uses installed_planner"):
        drive("installed_planner:drive", 4, out="run")


def test_a_finished_sweep_is_returned_only_for_the_same_planner(project, capsys):
    def sweep(**options):
        quick = {"sim": "batched", "workers": 1, "progress": False}
        run = cm.sweep("reader.py:drive", p=0.5, histories=1, draws=1, out="run", **quick, **options)
        return run.episodes["min_acceleration"].min()

    assert sweep() == sweep() == pytest.approx(-1)
    assert "Nothing was driven" in capsys.readouterr().err
    EDITS["gains.py"](None)
    with pytest.raises(InputError, match=r"gains\.py has changed"):
        sweep()
    assert (sweep(resume=True), sweep(overwrite=True)) == pytest.approx((-1, -2))
