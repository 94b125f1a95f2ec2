import csv
import io
import sys

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from corner_metadrive.cli.app import main
from corner_metadrive.errors import InputError
from corner_metadrive.export import folder
from corner_metadrive.export.scripts import Script
from corner_metadrive.export.spreadsheet import write_csv


def corner(*words):
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return stop.value.code


def test_the_csv_is_the_episode_table_with_the_notice(run, capsys):
    assert corner("export", run.path, "--format", "csv") == 0
    export = run.path.with_name("run-csv")
    table = pl.read_csv(export / "episodes.csv", schema_overrides=run.episodes.schema)
    assert table.drop("notice", "cluster").equals(run.episodes.drop("cluster"))
    assert table["min_acceleration"].min() < 0  # a negative number is no formula
    assert table["cluster"][2] == "'=HYPERLINK(1)"
    for text in (*table["notice"], (export / "NOTICE.txt").read_text(encoding="utf-8"), capsys.readouterr().out):
        assert all(notice in text for notice in run.notices)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(text=st.text('=+-@;,\t\r\n "a1ü', max_size=8))
@example(text="a;=1+1")
@example(text="\r=")
def test_no_cell_starts_a_formula_under_any_separator_and_no_text_is_lost(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_csv(pl.DataFrame({"before": 1, "text": text, "after": 2}), path)
    content = path.read_bytes().decode("utf-8-sig")
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(content, newline=""), delimiter=separator)
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    assert list(csv.reader(io.StringIO(content, newline="")))[1][1].replace("'", "") == text


def test_episodes_can_be_chosen(run, tmp_path):
    assert corner("export", run.path, "--format", "csv", "--worst", 1, "-o", tmp_path / "worst") == 0
    assert pl.read_csv(tmp_path / "worst/episodes.csv")["episode_id"].to_list() == ["h4-p0.5-d0"]
    twice = ["--episode", "h3-recorded"] * 2
    assert corner("export", run.path, "--format", "openscenario", *twice, "-o", tmp_path / "one") == 0
    names = {file.name for file in (tmp_path / "one").iterdir()}
    assert names == {"NOTICE.txt", "episodes.csv", "h3-recorded.xosc", "h3-recorded.xodr"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "carla"], "scenarionet, openscenario, commonroad, csv"),
        (["--format", "csv", "--episode", "h99"], "no episode 'h99'"),
        (["--format", "csv", "--episode", "h3-recorded", "--worst", "1"], "not both"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, tmp_path, capsys, options, message):
    assert corner("export", run.path, *options, "-o", tmp_path / "out") == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("extra", "module"), [("openscenario", "scenariogeneration"), ("commonroad", "commonroad")])
def test_a_missing_extra_is_named(run, tmp_path, monkeypatch, capsys, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert corner("export", run.path, "--format", extra, "-o", tmp_path / "out") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert f"pip install 'corner-metadrive[{extra}]'" in line
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(run, tmp_path):
    (tmp_path / "episodes.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        folder.export_run(run, "csv", tmp_path)
    assert (tmp_path / "episodes.csv").read_text() == "mine"


def test_an_interrupted_export_leaves_nothing(run, tmp_path, monkeypatch):
    def interrupt(episode_id):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "scenario", interrupt)
    with pytest.raises(KeyboardInterrupt):
        folder.export_run(run, "openscenario", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_an_episode_id_cannot_name_a_file_outside_the_export(run):
    assert Script("../up", run.scenario("h3-recorded"), "").file_stem == "..%2Fup"
