"""Sweeps of the bundled library."""

from itertools import product

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.cli.app import main
from corner_metadrive.report.video import footage_of
from corner_metadrive.request import PART, RequestGrid, in_parts
from corner_metadrive.studies.sweep import run_scenarios
from tests.hand_built import table

QUICK = {"sim": "batched", "workers": 1, "progress": False}


def corner(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def test_the_command_drives_every_request_and_says_what_it_ran_on(tmp_path, capsys):
    command = ["sweep", "--histories", 4, "--draws", 2, "--p", "0.1,0.9,0.99999", "--pet", 0.5, "--workers", 1]
    command += ["--sim", "batched", "-o", tmp_path]
    assert corner(*command) == 0
    printed, run, library = capsys.readouterr().out, cm.Run.open(tmp_path), cm.Library.open()
    histories = [history.id for history in library.sample(4)]
    asked = [(history, "recorded", 0) for history in histories]
    asked += [*product(histories, ["p=0.1", "p=0.9", "p=0.99999"], [0, 1]), *product(histories, ["pet=0.5"], [0, 1])]
    assert run.episodes.select("history", "request", "draw").rows() == asked
    assert run.episodes.filter(request="pet=0.5")["target"].to_list() == [0.5] * 8
    assert run.summary()["request"].to_list()[:3] == ["recorded", "p=0.1", "p=0.9"]
    assert "Simulated traffic" in printed
    assert library.tail_notices([0.99999])[0] in printed
    assert "Simulated traffic" in (tmp_path / "report.html").read_text()

    assert corner(*command) == 0
    assert "Nothing was driven" in capsys.readouterr().err
    assert corner(*command, "--seed", 1) == 2
    assert "holds another run" in capsys.readouterr().err


@pytest.mark.extended
def test_rows_depend_neither_on_the_workers_nor_on_the_engine():
    one = cm.sweep(histories=12, **QUICK)
    two = cm.sweep(histories=12, workers=2, progress=False)
    assert len(one.episodes) == 12 * 16 > PART
    assert table(one).equals(table(two))


@pytest.mark.extended
def test_other_kinds_of_request_reach_the_table():
    ttc = cm.sweep(histories=2, p=0.9, ttc=3, draws=1, **QUICK).episodes
    assert ttc["request"].unique(maintain_order=True).to_list() == ["recorded", "p=0.9 ttc", "ttc=3"]
    assert (ttc["risk"] == "ttc").all()
    cut_in = cm.sweep(histories=2, p=0.9, encounter="cut_in", draws=1, **QUICK).episodes
    assert cut_in.filter(pl.col("p") == 0.9)["requested_encounter"].to_list() == ["cut_in"] * 2


@pytest.mark.extended
def test_an_aimed_sweep_stores_the_scenarios_that_it_found():
    run = cm.sweep(histories=4, p=[0.3, 0.9], draws=1, aim="planner", **QUICK)
    aimed = run.episodes.drop_nulls("p")
    assert aimed["rollouts"].max() > 1
    reached = aimed["p"].is_between(aimed["percentile_low"] - 0.05, aimed["percentile_high"] + 0.05)
    assert ((aimed["aim"] == "met") == reached).all()
    again = run_scenarios("idm-mobil", run.scenarios(), **QUICK)
    assert table(again).drop("aim", "rollouts").equals(table(run).drop("aim", "rollouts"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": [0.5, 1.0]}, "strictly between 0 and 1"),
        ({"p": "0.9"}, "strictly between 0 and 1"),
        ({"pet": -1}, "from 0 to 4"),
        ({"pet": 1, "risk": "ttc"}, "one risk measure"),
        ({"encounter": "merge"}, "cut_in"),
        ({"draws": 0}, "draws must be"),
        ({"histories": 2.5}, "histories must be"),
        ({"histories": []}, "nothing to drive"),
        ({"histories": 96, "draws": 10_000}, "holds up to 1,000,000"),
        ({"sim": "carla"}, "metadrive, batched"),
        ({"sim": "batched", "physics": "bullet"}, "needs the engine"),
        ({"timeout": 0}, "positive"),
        ({"workers": 0}, "workers must be"),
        ({"planner": "missing.py:Mine"}, "does not exist"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(cm.InputError, match=message):
        cm.sweep(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 30), st.sampled_from([1, 5, 140]), st.sampled_from([1, 3, 50, 130]))
def test_parts_hold_every_request_once_and_in_order(histories, values, draws):
    axes = range(histories if values * draws < 1000 else 2), range(values), range(draws)
    parts = in_parts([RequestGrid(axes[0], "p", axes[1], axes[2])])
    held = [each for part in parts for some in part for each in product(some.histories, some.values, some.draws)]
    assert held == list(product(*axes))
    assert max(sum(map(len, part)) for part in parts) <= PART


def test_a_sweep_by_rarity_says_demand_and_rarity_in_every_output(tmp_path, capsys, bundled):
    command = ["sweep", "--rarity", "100,1e6", "--demand", 3, "--p", 0.9, "--histories", 4, "--draws", 1]
    assert corner(*command, "--sim", "batched", "--workers", 1, "-o", tmp_path / "run") == 0
    printed, run = capsys.readouterr().out, cm.Run.open(tmp_path / "run")
    labels = ["recorded", "p=0.9", "rarity=100", "rarity=1000000", "demand=3"]
    assert run.episodes["request"].to_list() == [label for label in labels for _ in range(4)]
    assert run.episodes["demand"].to_list() == [cm.demand(each.history, each.positions) for each in run.scenarios()]
    assert run.episodes["rarity_is_bound"].to_list() == [False] * 12 + [True] * 4 + [False] * 4
    assert run.episodes["rarity"][8:12].to_list() == pytest.approx([100] * 4, rel=0.15)

    beyond, bound = run.episodes["episode_id"][12], bundled.exposure.describe(15)
    assert bound in printed
    assert bound in (run.path / "report.html").read_text()
    assert bound in footage_of(run, beyond).demand
    assert corner("export", run.path, "--format", "openscenario", "--episode", beyond, "-o", tmp_path / "out") == 0
    exported = (tmp_path / "out" / f"{beyond}.xosc").read_text()
    assert all(f'name="{name}"' in exported for name in ("demand", "rarity", "rarity_is_bound"))
    assert table(cm.run_suite(run.path, **QUICK)[0])["rarity"].equals(run.episodes["rarity"])
    assert corner("sweep", "--rarity", 100, "--aim", "planner", "-o", tmp_path / "aimed") == 2
