"""Machine code that is kept between processes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import Floats

PARTS = """
from corner_metadrive.compiled import helper
OFFSET = 1
@helper
def scaled(x: float) -> float:
    return 2 * x
"""
MAIN = """
from corner_metadrive.compiled import kernel
from parts import OFFSET, scaled
@kernel
def result(x: float) -> float:
    return scaled(x) + OFFSET
print(result(10.0), "compiled" if result.stats.cache_misses else "loaded")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "parts.py").write_text(PARTS)
    (tmp_path / "main.py").write_text(MAIN)
    env = os.environ | {"CORNER_CACHE": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    return lambda: subprocess.Popen([sys.executable, "-B", "main.py"], cwd=tmp_path, env=env, stdout=subprocess.PIPE)


def said(process):
    return process.communicate(timeout=300)[0].decode().strip()


def test_of_two_processes_one_compiles_and_a_change_in_another_file_is_noticed(start, tmp_path):
    assert sorted(map(said, [start(), start()])) == ["21.0 compiled", "21.0 loaded"]
    (tmp_path / "parts.py").write_text(PARTS.replace("2 * x", "3 * x"))
    assert said(start()) == "31.0 compiled"
    (tmp_path / "constants.py").write_text("OFFSET = 5")
    (tmp_path / "main.py").write_text(
        MAIN.replace("OFFSET, scaled", "scaled; import constants").replace("+ ", "+ constants.")
    )
    assert said(start()) == "35.0 compiled"
    (tmp_path / "constants.py").write_text("OFFSET = 6")
    assert said(start()) == "36.0 compiled"


def test_a_file_that_changes_after_its_import_leaves_no_stale_machine_code(start, tmp_path):
    edit = f"open('parts.py', 'w').write({PARTS.replace('2 * x', '3 * x')!r})\nprint("
    (tmp_path / "main.py").write_text(MAIN.replace("print(", edit))
    assert [said(start()), said(start())] == ["21.0 compiled", "31.0 compiled"]


def test_a_suspended_process_holds_no_other_up_for_good(start, tmp_path):
    (tmp_path / "main.py").write_text(f"import corner_metadrive.compiled as c; c.PATIENCE = 0.1{MAIN}")
    said(start())
    [file] = (tmp_path / "cache").rglob("*.nbc")
    file.unlink()
    with FileLock(file.with_suffix(".nbi")):
        assert said(start()) == "21.0 compiled"


def test_a_cache_that_is_damaged_or_cannot_be_made_costs_only_time(start, tmp_path):
    (tmp_path / "cache").touch()
    assert said(start()) == "21.0 compiled"
    (tmp_path / "cache").unlink()
    assert said(start()) == "21.0 compiled"
    [file] = (tmp_path / "cache").rglob("*.nbc")
    content = file.read_bytes()
    file.write_bytes(content[:1000] + bytes(512) + content[1512:])
    assert [said(start()), said(start())] == ["21.0 compiled", "21.0 loaded"]


@helper
def _first_row(rows: Floats) -> tuple[Floats, int]:
    return rows[0], len(rows)


@kernel
def _corner(rows: Floats) -> float:
    return _first_row(rows)[0][0]


@kernel
def _view(rows: Floats) -> Floats:
    return _first_row(rows)[0]


def test_arrays_that_pass_through_kernels_are_neither_leaked_nor_let_go():
    rows = np.ones((2, 2))
    _corner(rows), _view(rows)
    held = sys.getrefcount(rows)
    assert (_corner(rows), sys.getrefcount(rows)) == (1.0, held)
    view = _view(rows)
    assert sys.getrefcount(rows) == held + 1
    del view
    assert sys.getrefcount(rows) == held
