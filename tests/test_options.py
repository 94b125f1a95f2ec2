"""Every kind of run takes the same options."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
from typer.main import get_command

import corner_metadrive as cm
from corner_metadrive.cli.app import build
from tests.hand_built import QUICK, corner
from tests.traffic import write_recordings

STUDIES = {"sweep": cm.sweep, "search": cm.search, "estimate": cm.estimate, "test": cm.run_suite}
IN_PYTHON_ONLY = {"aim", "drive_on", "progress"}
OPTIONS = {"sim": "batched", "workers": 1, "progress": False}


@pytest.mark.parametrize("command", STUDIES)
def test_each_option_is_a_flag_of_each_command_and_is_in_the_manual(command):
    flags = {parameter.name: parameter.opts[0] for parameter in get_command(build()).commands[command].params}
    manual = (Path(__file__).parents[1] / "docs/sweeps.md").read_text()
    for name in {field.name for field in fields(cm.RunOptions)} - IN_PYTHON_ONLY:
        assert re.search(rf"^\|.*`{flags[name]}\b", manual, re.MULTILINE), name


@pytest.mark.parametrize("command", STUDIES)
def test_a_wrong_option_is_named_before_any_work(command):
    first = ["smoke"] if command == "test" else []
    with pytest.raises(cm.InputError, match="Unknown traffic 'wild'"):
        STUDIES[command](*first, traffic="wild")
    with pytest.raises(TypeError, match="trafic"):
        STUDIES[command](*first, trafic=None)


def test_estimates_and_suites_run_under_borrowed_models(tmp_path):
    few = write_recordings(tmp_path / "few", recordings=1, vehicles=8)
    assert "NOT calibrated" in str(cm.estimate(data=few, models="bundled", histories=2, **OPTIONS))
    run, _ = cm.run_suite("smoke", data=few, models="bundled", **OPTIONS)
    assert "NOT calibrated" in run.notices[1]
    assert cm.run_suite("smoke", data=few, models="bundled", baseline=run, **OPTIONS)[1].verdict == "pass"


def test_an_option_replaces_a_suites_own_but_not_a_baselines(tmp_path, capsys):
    assert corner("test", "smoke", "--traffic", "scripted", "-o", tmp_path / "a", *QUICK) == 0
    assert cm.Run(tmp_path / "a").settings["traffic"] == "scripted"
    again = ["test", "smoke", "--baseline", tmp_path / "a", "-o", tmp_path / "b", *QUICK]
    assert corner(*again, "--traffic", "reactive") == 2
    assert "traffic is 'scripted' in the baseline and 'reactive' in the suite" in capsys.readouterr().err


def test_options_that_do_not_go_together_are_refused():
    with pytest.raises(cm.InputError, match="cannot drive on"):
        cm.sweep(aim="planner", drive_on=True)
    with pytest.raises(cm.InputError, match="has aim='generated'"):
        cm.estimate(aim="planner")
