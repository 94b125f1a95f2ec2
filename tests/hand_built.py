"""Scenarios and planners for the tests of runs."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from corner_metadrive.cli.app import main
from corner_metadrive.runs.results import TIMING_COLUMNS
from corner_metadrive.studies.sweep import run_scenarios
from tests.scenes import Car, scenario

RAISES, NAN, WRONG_SHAPE, HANGS, EXITS, SEGFAULTS, QUITS = 1, 3, 5, 7, 9, 11, 13  # ids of the histories
QUICK = ["--sim", "batched", "--workers", "1"]


def scenarios(count):
    """A leader that brakes harder from one to the next, and a follower that speeds up in every fifth."""
    return [
        scenario(
            Car(),
            Car(x=40 + index / 16, acceleration=-(index % 7)),
            Car(x=-25, acceleration=2.0 * (index % 5 == 4)),
            lanes=1,
            p=(None, 0.5, 0.8)[index % 3],
            id=index,
            cluster=f"c{index % 4}",
        )
        for index in range(count)
    ]


def drive(planner, count=6, **options):
    return run_scenarios(planner, scenarios(count), **{"sim": "batched", "workers": 1, "progress": False} | options)


def corner(*words):
    """The exit code of a command."""
    try:
        main([str(word) for word in words])
    except SystemExit as ending:
        return ending.code


def table(run):
    return run.episodes.drop(TIMING_COLUMNS)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Faulty:
    """Coasts, except in the histories named above."""

    def reset(self, history):
        self.history = history.id

    def act(self, obs):
        if obs["time"] < 1:
            return 0.0, 0.0
        if self.history == RAISES:
            raise KeyError("no such lane")
        if self.history == HANGS:
            ctypes.PyDLL(None).sleep(600)  # holds the interpreter lock
        if self.history == EXITS:
            os._exit(3)
        if self.history == SEGFAULTS:
            ctypes.string_at(0)
        if self.history == QUITS:
            sys.exit(0)
        return {NAN: (np.nan, 0.0), WRONG_SHAPE: (0.0, 0.0, 0.0)}.get(self.history, (0.0, 0.0))


class FaultyBatch(Faulty):
    def reset_batch(self, histories):
        self.histories = [history.id for history in histories]

    def act_batch(self, obs):
        actions = []
        for self.history, time_ in zip(self.histories, obs["time"], strict=True):  # noqa: B020
            actions.append(self.act({"time": time_}))
        return actions


class Noisy:
    """Logs the episodes that it starts. At history `stall` it starts a child and waits, unless `log`.go exists."""

    def __init__(self, log=None, stall=None):
        self.log, self.stall = log and Path(log), stall

    def reset(self, history, seed):
        self.random = np.random.default_rng(seed)
        if self.log:
            with self.log.open("a") as file:
                print(history.id, file=file)
        if history.id == self.stall and not self.log.with_suffix(".go").exists():
            child = subprocess.Popen(["sleep", "600"])
            self.log.with_suffix(".new").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
            self.log.with_suffix(".new").rename(self.log.with_suffix(".pids"))
            time.sleep(600)

    def act(self, obs):
        return self.random.normal(-1, 1), 0.0
