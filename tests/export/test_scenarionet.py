import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from corner_metadrive.export.folder import export_run
from corner_metadrive.sim.poses import poses


def test_stock_scenario_env_replays_the_export_within_a_centimetre_at_true_sizes(run, tmp_path):
    export = export_run(run, "scenarionet", tmp_path / "export")
    command = [sys.executable, Path(__file__).with_name("stock_replay.py"), export, tmp_path / "replays.json"]
    subprocess.run(command, check=True, timeout=300)
    replays = json.loads((tmp_path / "replays.json").read_text())

    for replay, (row, scenario, _) in zip(replays, run.played(), strict=True):
        names = ["Ego", *(f"Vehicle{index}" for index in range(1, len(scenario.sizes)))]
        seen = np.array([[frame[name] for frame in replay["frames"]] for name in names])
        origin = scenario.positions[0, 0]  # ScenarioEnv moves the ego's start to (0, 0)
        assert np.linalg.norm(seen[..., :2] + origin - scenario.positions, axis=-1).max() < 0.01
        assert np.abs(seen[..., 2] - poses(scenario)[..., 2]).max() < 0.001
        assert np.abs(seen[..., 3:] - scenario.sizes[:, None]).max() < 0.001
        assert replay["step"] == 0.04
        assert replay["on_road"]
        assert replay["lanes"] == pytest.approx(scenario.history.road.lane_centres - origin[1])
        assert replay["distance"] == pytest.approx(scenario.positions[0, -1, 0], abs=0.1)
        assert np.array_equal(np.array(replay["history"])[:, :2], scenario.history.positions[1])
        assert replay["request"] == {name: row[name] for name in replay["request"]}
        assert replay["notice"] == " ".join(run.notices)
    assert {"p": 0.9, "history": 17, "target": run.episodes["target"][0]}.items() <= replays[0]["request"].items()
