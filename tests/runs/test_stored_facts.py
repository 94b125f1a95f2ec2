"""What a folder knows as data, where reading it out of text would go wrong."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive import storage
from corner_metadrive.notices import caption
from corner_metadrive.scenario_store import write_table
from corner_metadrive.scene import Source
from tests.scenes import Car, scenario

STORED = Path(__file__).parents[1] / "stored"
OUTSIDERS = [scenario(Car(), Car(x=gap), p=p) for gap in (40, 50, 60) for p in (0.5, 0.8)]


@pytest.fixture(scope="module")
def run():
    notices = [Source("St. Gallen: A1", "By us.").notice, "Made on a Tuesday."]
    return cm.run_scenarios("idm-mobil", OUTSIDERS, notices=notices, sim="batched", workers=1, progress=False)


def test_a_caption_keeps_a_name_that_has_full_stops(run):
    assert caption(run.notices) == "Recorded traffic: St. Gallen: A1"


@pytest.mark.parametrize("sample", ["run-1", "run-2"])
def test_a_run_that_kept_only_text_still_has_a_caption(sample):
    assert caption(cm.Run(STORED / sample).notices) == "Scenes built by hand"


def test_histories_from_outside_a_library_are_counted_apart(run, tmp_path):
    assert run.episodes["history"].n_unique() == cm.compare(run, run).histories == 3
    old = shutil.copytree(run.path, tmp_path / "old")  # as earlier releases stored them
    write_table(
        old / "episodes.parquet", run.episodes.with_columns(history=pl.lit(-1, pl.Int64)).drop("demand", "threat")
    )
    content = {key: run.manifest[key] for key in ("settings", "notices", "parts")}
    storage.write_manifest(old, "run", content, run.manifest["files"])
    assert cm.Run(old).episodes.equals(run.episodes)


def test_folders_record_their_time_step_and_are_refused_under_another(run, bundled, monkeypatch):
    for manifest in (run.path / "run.json", bundled.path / "library.json"):
        assert json.loads(manifest.read_text())["time_step"] == 0.04
    monkeypatch.setattr(storage, "DT", 0.05)
    for folder in (run.path, STORED / "run-1"):
        with pytest.raises(cm.InputError, match=r"0\.04 s apart"):
            cm.Run(folder)
