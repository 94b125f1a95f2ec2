"""What the speed benchmarks share: the row that they report, and the baseline S."""

import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from corner_metadrive.library.library import Library
from corner_metadrive.scene import History


class Row(NamedTuple):
    """One measurement of time or memory. Less is better."""

    name: str
    measured: float
    unit: str
    baseline: float | None  # what it is compared with, in the same unit and from the same run
    target: float | None  # the most that it may be, in the same unit


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    """The median CPU time of some work, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times[1:])


def random_histories(library: Library, count: int) -> list[History]:
    """Drawn evenly from the test pool, so with its share of jams."""
    pool = library.histories
    return [pool[row] for row in np.random.default_rng(0).choice(len(pool), count, replace=False).tolist()]


def stock_episode_seconds(rays: int | None = None) -> float:
    """S: MetaDrive's own `ScenarioEnv`, with its default lidar, replaying 10 vehicles for 174 steps, reset included.

    With `rays`, its only sensor is a lidar of so many, or none, as in our env.
    """
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.envs.scenario_env import ScenarioEnv
    from metadrive.policy.replay_policy import ReplayEgoCarPolicy

    from corner_metadrive.export.scenarionet import write_scenarionet
    from corner_metadrive.export.scripts import Script
    from corner_metadrive.scene import DT, STEPS
    from tests.scenes import Car, scenario

    def episode() -> None:
        env.reset(seed=0)
        for _ in range(STEPS):
            env.step([0, 0])

    cars = [
        Car(x, lane) for lane, places in enumerate([(0, -45, 45, 90), (-60, -15, 30), (-35, 15, 65)]) for x in places
    ]
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(BaseEngine, "try_pull_asset"):
        write_scenarionet([Script("stock", scenario(*cars), "")], Path(folder))
        config = {"num_scenarios": 1, "agent_policy": ReplayEgoCarPolicy, "log_level": logging.ERROR}
        if rays is not None:
            sensors = {"lidar": {"num_lasers": rays}, "side_detector": {"num_lasers": 0}}
            config["vehicle_config"] = sensors | {"lane_line_detector": {"num_lasers": 0}}
        # One step of physics a frame: the least work that ScenarioEnv can replay 25 Hz with.
        env = ScenarioEnv({"data_directory": folder, "physics_world_step_size": DT, "decision_repeat": 1, **config})
        try:
            return cpu_seconds(episode, 15)
        finally:
            env.close()
