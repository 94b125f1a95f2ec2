"""A suite's scenarios are generated once, and only as long as nothing that decides them has changed."""

import os
import shutil
import subprocess
import sys

import pytest

import corner_metadrive as cm
from corner_metadrive.gate import cache, run_suite
from corner_metadrive.library.store import BUNDLED
from corner_metadrive.runs.results import TIMING_COLUMNS
from corner_metadrive.storage import read_manifest, write_manifest

SUITE = """
[ego]
length = 4.6
[[requests]]
p = 0.9999
histories = 3
[[designed]]
family = "standing_vehicle"
speed_kmh = 50
"""


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Gives the run, and whether its scenarios were generated."""
    monkeypatch.setenv("CORNER_CACHE", str(tmp_path / "cache"))
    calls, generated = [], run_suite._generated
    monkeypatch.setattr(run_suite, "_generated", lambda *given: calls.append(1) or generated(*given))

    def run(text=SUITE, name="suite.toml", **options):
        calls.clear()
        (tmp_path / name).write_text(text)
        return cm.run_suite(tmp_path / name, sim="batched", workers=1, progress=False, **options)[0], bool(calls)

    return run


def whole(run):
    return run.episodes.drop(TIMING_COLUMNS).rows(), run.settings, [(n, n.gist) for n in run.notices]


def test_a_second_run_is_the_first_without_generating_and_a_damaged_entry_is_made_again(drive, tmp_path):
    (first, generated), (second, again) = drive(), drive()
    assert (generated, again, whole(second)) == (True, False, whole(first))
    assert len(first.notices) > 2
    renamed, again = drive(SUITE + "[limits]\nat_fault = 0.5", "other.toml", sensors={"range": 50})
    assert (again, renamed.settings["suite"]["name"]) == (False, "other.toml")
    assert (renamed.settings["suite"]["limits"], renamed.sensors.range) == ({"at_fault": 0.5}, 50)
    next((tmp_path / "cache").rglob("*.parquet")).write_bytes(b"PAR1")
    mended, generated = drive()
    assert (generated, whole(mended), drive()[1]) == (True, whole(first), False)


def test_whatever_decides_the_scenarios_has_them_generated_anew(drive, tmp_path, monkeypatch):
    library = shutil.copytree(BUNDLED, tmp_path / "library")
    assert [drive()[1], drive(data=library)[1]] == [True, False]
    manifest = read_manifest(library, "library")
    manifest["models"]["sampling"]["steps"] += 1
    write_manifest(library, "library", {k: v for k, v in manifest.items() if k != "checksum"}, manifest["files"])
    changes = [{"data": library}, {"ego": {"length": 4.2}}, {"split": "dev"}, {"scale": 2}]
    changes += [{"text": text} for text in ("seed = 1" + SUITE, SUITE.replace("50", "60"), SUITE.replace("9999", "5"))]
    assert [drive(**change)[1] for change in changes] == [True] * len(changes)

    code = shutil.copytree(cache.OUR_FOLDER / "generator", tmp_path / "code")
    monkeypatch.setattr(cache, "OUR_FOLDER", code)
    monkeypatch.setattr(cache, "_AS_LOADED", cache._code())
    (code / "plans.py").write_text("")
    assert [drive()[1], drive()[1]] == [True, True]  # nothing is kept of code that changed while it ran


def test_scenarios_that_a_folder_held_already_are_not_kept(drive, tmp_path):
    drive(out=tmp_path / "run")
    shutil.rmtree(tmp_path / "cache" / "suites")
    drive(out=tmp_path / "run", resume=True)
    assert not (tmp_path / "cache" / "suites").exists()


def test_the_entries_used_longest_ago_make_room_and_none_is_needed(drive, tmp_path, monkeypatch):
    first, second, third = (f"seed = 0\n{SUITE}".replace("50", speed) for speed in ("50", "60", "70"))
    size = sum(file.stat().st_size for file in drive(first)[0].scenario_files())
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * size)
    assert [drive(text)[1] for text in (second, first, third, first, second)] == [True, False, True, False, True]
    monkeypatch.setenv("CORNER_CACHE", str(tmp_path / "suite.toml"))  # a file
    assert len(drive()[0].episodes) == 4


@pytest.mark.parametrize("sim", ["batched", "metadrive"])
def test_no_process_of_a_gate_imports_torch_or_the_plotting_stack(tmp_path, sim):
    (tmp_path / "suite.toml").write_text(SUITE)
    command = [sys.executable, "-c", "from corner_command import main; main()", "test", "suite.toml", "--sim", sim]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "CORNER_CACHE": str(tmp_path / "cache")}
    done = subprocess.run([*command, "--workers", "1"], cwd=tmp_path, env=env, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Report:" in done.stdout
    assert {"corner_metadrive.generator.sampler", "corner_metadrive.workers.driver"} <= imported
    assert not {"torch", "seaborn", "pandas", "matplotlib.pyplot"} & imported
