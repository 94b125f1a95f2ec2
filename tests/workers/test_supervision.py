"""Whatever a planner does costs its own episode only."""

import fcntl
import os
import subprocess
import sys
import threading
import time

import joblib
import polars as pl
import pytest
from numba import njit

from corner_metadrive.cli.app import main
from corner_metadrive.errors import InputError
from corner_metadrive.workers.watch import Watch
from tests import hand_built as built
from tests.hand_built import corner, drive, table


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return drive(built.Faulty, 15, timeout=1.5, out=tmp_path_factory.mktemp("faulty"))


@pytest.mark.parametrize(
    ("history", "status", "error", "in_traceback"),
    [
        (built.RAISES, "error", "KeyError: 'no such lane'", "in act"),
        (built.NAN, "bad_action", "nan", "two finite numbers"),
        (built.WRONG_SHAPE, "bad_action", "(0.0, 0.0, 0.0)", "two finite numbers"),
        (built.HANGS, "timeout", "1.5 s", "in act"),
        (built.EXITS, "crashed", "code 3", "code 3"),
        (built.SEGFAULTS, "crashed", "signal 11", "in act"),
        (built.QUITS, "error", "SystemExit", "in act"),
    ],
)
def test_a_fault_is_named_in_its_row(faulty, history, status, error, in_traceback):
    row = faulty.episodes.row(history, named=True)
    assert (row["history"], row["status"], row["pet"], row["collision"]) == (history, status, None, None)
    assert error in row["error"]
    assert in_traceback in faulty.traceback(row["episode_id"])
    assert faulty.outcome(row["episode_id"]) is None


def test_a_failed_planner_lets_go_of_its_lock_and_its_error_stays_text(tmp_path):
    class Locking:
        def __init__(self):
            self.file, self.cycle = (tmp_path / "lock").open("w"), self
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)

        def reset(self, history):
            if history.id == 0:
                raise ValueError("\x1b[2J")

        def act(self, obs):
            return 0.0, 0.0

    run = drive(Locking, 3)
    assert run.episodes["status"].to_list() == ["error", "ok", "ok"]
    assert "\x1b" not in str(run) + run.traceback(run.episodes["episode_id"][0])


def test_the_other_episodes_are_untouched(faulty):
    coasting = drive(lambda obs: (0.0, 0.0), 15)
    assert table(faulty).gather_every(2).equals(table(coasting).gather_every(2))
    assert faulty.summary()["failed"].sum() == 7
    assert "2 not driven (crashed)" in str(faulty)


def test_a_fault_in_a_batch_is_traced_to_its_episode(faulty):
    batched = drive(built.FaultyBatch, 7)
    assert table(batched).drop("error").equals(table(faulty).head(7).drop("error"))
    assert batched.notices == []


@pytest.mark.extended
def test_hangs_and_crashes_in_a_batch_or_in_metadrive_cost_the_same_episodes(faulty):
    for run in (drive(built.FaultyBatch, 11, timeout=1.5), drive(built.Faulty, 11, timeout=1.5, sim="metadrive")):
        assert table(run).drop("error").equals(table(faulty).head(11).drop("error"))


@pytest.mark.extended
def test_a_batch_that_only_fails_as_a_batch_is_not_hidden():
    class OneAtATime(built.FaultyBatch):
        def act_batch(self, obs):
            return [[0.0, 0.0]]

    run = drive(OneAtATime, 3)
    assert run.episodes["status"].to_list() == ["ok"] * 3
    assert "A batch failed" in run.notices[0]


def test_the_printed_command_replays_a_failure(faulty, capsys):
    failed = faulty.episodes.filter(pl.col("history") == built.RAISES)["episode_id"].item()
    assert corner(*faulty.replay_command(failed).split()[1:]) == 0
    printed = capsys.readouterr().out
    assert "replayed" in printed
    assert 'raise KeyError("no such lane")' in printed
    with pytest.raises(KeyError, match="no such lane"):
        main([*faulty.replay_command(failed).split()[1:], "--debug"])


def test_replay_loads_no_planner_that_only_the_run_names(faulty, capsys):
    assert corner("replay", faulty.path, "--episode", faulty.episodes["episode_id"][built.EXITS]) == 0
    printed = capsys.readouterr().out
    assert "exited with code 3" in printed
    assert "replayed" not in printed


def test_a_planner_that_cannot_start_is_refused_and_leaves_no_folder(tmp_path):
    class Dies:
        def __init__(self):
            os._exit(7)

    with pytest.raises(InputError, match=r"did not start.*code 7"):
        drive(Dies, out=tmp_path / "run")
    with pytest.raises(InputError, match="did not load"):
        drive(built.Noisy, planner_args={"gap": 1}, out=tmp_path / "run")
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        drive(lambda obs, lock=threading.Lock(): (0, 0), out=tmp_path / "run")  # noqa: B008
    assert not (tmp_path / "run").exists()


def test_a_script_needs_no_main_guard_and_its_temporary_run_goes_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\n"
        "from tests.hand_built import drive\n"
        "print('started')\n"
        "BRAKING = -1.25\n"
        "class Mine:\n"
        "    def act(self, obs): return BRAKING * int(os.environ['OMP_NUM_THREADS']), 0\n"
        "    def close(self): open('closed', 'a').write('x')\n"
        "run = drive(Mine, 4, workers=2)\n"
        "print(round(run.episodes['min_acceleration'].max(), 6), run.path)\n"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "4"}
    printed = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    started, braking, folder = printed.stdout.split()
    assert (started, braking, (tmp_path / "closed").read_text()) == ("started", "-1.25", "xx")
    assert not os.path.exists(folder)  # noqa: PTH110


def test_the_time_limit_is_lifted_while_numba_compiles():
    limits = []
    with Watch(limits.append).limit(5.0):
        njit(lambda: 1)()
    assert [limit is None for limit in limits[:3]] == [False, True, False]
    assert limits[-1] is None


def test_a_planner_file_may_use_a_spawn_pool(tmp_path):
    (tmp_path / "pooled.py").write_text(
        "import multiprocessing\n"
        "def cost(braking): return abs(braking + 2)\n"
        "class Pooled:\n"
        "    def __init__(self): self.pool = multiprocessing.get_context('spawn').Pool(1)\n"
        "    def act(self, obs): return min(zip(self.pool.map(cost, [0, -2]), [0, -2]))[1], 0\n"
    )
    run = drive(f"{tmp_path}/pooled.py:Pooled", 1, timeout=10)
    assert run.episodes["min_acceleration"].to_list() == pytest.approx([-2])


def test_a_warm_up_may_outlast_the_timeout_but_a_slow_planner_may_not():
    class WarmingUp:
        warm = False

        def reset(self, history):
            time.sleep(1.5 * (not self.warm or history.id == 2))
            self.warm = True

        def act(self, obs):
            return 0.0, 0.0

    assert drive(WarmingUp, 4, timeout=1).episodes["status"].to_list() == ["ok", "ok", "timeout", "ok"]


def test_workers_are_capped_by_the_cores(tmp_path, monkeypatch):
    class Counted:
        def __init__(self):
            (tmp_path / str(os.getpid())).touch()

        def act(self, obs):
            return 0.0, 0.0

    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    drive(Counted, 5, workers=500)
    assert len(list(tmp_path.iterdir())) == 2
