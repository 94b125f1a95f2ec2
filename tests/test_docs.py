"""The Python examples of the README and the manual run, a page at a time, as a reader would paste them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hand_built import corner
from tests.traffic import write_recordings

ROOT = Path(__file__).parents[1]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
NO_DOWNLOAD = (
    "from metadrive.engine.base_engine import BaseEngine; BaseEngine.try_pull_asset = staticmethod(lambda: None)"
)
CALL_THE_TESTS = "[test() for name, test in list(globals().items()) if name.startswith('test_')]"


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def with_recordings():
    write_recordings(Path("highD/data"))


def with_a_baseline():
    Path("my_planner.py").write_text(examples(ROOT / "README.md")[0])
    assert (
        corner("test", "regression", "--planner", "my_planner.py:drive", "--sim", "batched", "-o", "runs/baseline") < 2
    )


def with_an_export():
    assert corner("sweep", "--histories", 1, "--sim", "batched", "-o", "runs/first") == 0
    assert corner("export", "runs/first", "--format", "scenarionet", "-o", "exports/scenarionet") == 0


# What a page's reader has made by then.
BEFOREHAND = {
    "recordings.md": with_recordings,
    "method.md": with_recordings,
    "suites.md": with_a_baseline,
    "export.md": with_an_export,
}


@pytest.mark.extended
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name in BEFOREHAND:
        BEFOREHAND[page.name]()
    code = examples(page)
    guard = [NO_DOWNLOAD] if any("from metadrive" in example for example in code) else []
    Path("examples.py").write_text("\n".join([*guard, *code, CALL_THE_TESTS]))
    ran = subprocess.run(
        [sys.executable, "examples.py"], env=os.environ | {"MPLBACKEND": "agg"}, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr[-3000:]


def test_the_code_that_the_architecture_page_names_exists():
    text = (ROOT / "docs/architecture.md").read_text()
    named = re.findall(r"`([\w/]+\.py)`(?:, `([\w.]+)`)?", text.partition("## One request")[2].partition("\n## ")[0])
    assert len(named) > 10
    for file, name in named:
        source = (ROOT / "corner_metadrive" / file).read_text()
        assert all(re.search(rf"(def|class) {part}\b", source) for part in filter(None, name.split("."))), (file, name)
