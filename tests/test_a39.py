"""The whole chain on real traffic."""

from pathlib import Path

import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.library.realism import geometry

A39 = Path(__file__).parents[1] / "data" / "DLR-Highway-Traffic-dataset_v1-1-0.zip"


@pytest.mark.extended
def test_from_dlrs_zip_to_a_sweep_in_metadrive():
    run = cm.sweep(data=A39, progress=False)
    recorded, *requests = run.summary().to_dicts()
    assert (recorded["episodes"], len(run.episodes), set(run.episodes["status"])) == (96, 96 + 1440, {"ok"})
    assert run.episodes["request_met"].mean() >= 0.95
    assert not any(geometry(scenario)["background_overlap"] for scenario in run.scenarios())
    medians = [row["median_percentile"] for row in requests]
    assert (np.diff(medians) > 0).all()
    assert medians[0] <= 0.21
    assert medians[-1] >= 0.68
    assert "DLR" in run.notices[0]
    assert "not redistribute" in run.notices[0]
