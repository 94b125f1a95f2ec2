"""What a run stores, and how it summarises itself."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from corner_metadrive.cli.flags import PARSERS
from corner_metadrive.distribution import Distribution
from corner_metadrive.errors import InputError
from corner_metadrive.risk.demand import demand
from corner_metadrive.runs.results import Result
from corner_metadrive.runs.rows import episode_table, full_row
from corner_metadrive.runs.run import Run
from corner_metadrive.runs.summary import describe, summarise
from corner_metadrive.scenario_store import content_hash, scenario_hash
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.outcome import request_columns
from corner_metadrive.studies.sweep import run_scenarios
from tests.hand_built import drive, scenarios, table

STORED = Path(__file__).parents[1] / "stored"
ARGUMENTS = {"log": None, "stall": "it's $(not) a number"}


def coast(obs, log, stall):
    return 0.0, 0.0


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "a run [1]"
    options = {"sim": "batched", "workers": 1, "traffic": "reactive", "planner_args": ARGUMENTS, "notices": ["Built."]}
    return run_scenarios(coast, [*scenarios(130), *scenarios(1)], out=folder, **options)


def test_a_run_keeps_what_was_driven(run):
    given = [*scenarios(130), *scenarios(1)]
    episodes = Episodes(given, traffic="reactive")
    while not episodes.done.all():
        episodes.step(np.zeros((len(given), 2)))
    stored = Run.open(run.path)
    assert content_hash(stored.scenarios()) == content_hash(given)
    for index, (row, scenario, outcome) in enumerate(stored.played()):
        expected = episodes.outcome(index)
        assert np.array_equal(scenario.positions, given[index].positions)
        assert np.array_equal(outcome.ego, expected.ego)
        assert np.array_equal(outcome.others, expected.others)
        assert expected.metrics.items() - row.items() <= {("episode_id", "h0-recorded")}
    assert stored.episodes["episode_id"][-1] == "h0-recorded-n2"
    assert stored.scenario("h128-p0.8-d0").history.id == 128
    assert (stored.episodes["planner_step_ms"] > 0).all()
    assert (stored.notices, stored.settings["traffic"]) == (["Built."], "reactive")
    assert str(stored).split("\n\n")[1].startswith("Built.")  # after what it found


def test_the_worst_episodes_are_the_hardest_collisions(run):
    worst = [run.row(episode) for episode in run.worst(3)]
    assert [row["collision"] for row in worst] == ["front"] * 3
    assert worst[0]["closing_speed"] == run.episodes.filter("at_fault", "avoidable")["closing_speed"].max()
    with pytest.raises(InputError, match="has no episode 'h999'"):
        run.outcome("h999")


def test_the_replay_command_survives_a_shell(run):
    words = shlex.split(run.replay_command("h3-recorded"))
    assert words[:5] == ["corner", "replay", str(run.path), "--episode", "h3-recorded"]
    assert PARSERS["planner_args"](words[8::2]) == ARGUMENTS


def test_a_run_of_format_1_still_opens_whole():
    stored = Run.open(STORED / "run-1")
    following, pushed, crashing, failed = stored.played()
    assert following.row["pet"] == pytest.approx((25 - 4.5) / 30)
    assert following.outcome.ego[-1] == pytest.approx([30 * 6.96, 1.875, 0, 30, 0])
    assert pushed.outcome.others[0, -1, 0] < pushed.outcome.ego[-1, 0] < pushed.scenario.positions[1, -1, 0]
    assert stored.worst(1) == [crashing.row["episode_id"]]
    assert "code 3" in stored.traceback(failed.row["episode_id"])
    assert [content_hash([each])[:16] for each in stored.scenarios()] == stored.episodes["scenario_hash"].to_list()
    assert stored.summary()["episodes"].to_list() == [2, 1, 1]
    assert str(stored).split("\n\n")[1].startswith("Scenes built by hand.")


def test_a_run_of_format_2_still_opens_whole():
    following, late, failed = Run.open(STORED / "run-2").played()
    assert (following.row["duration"], following.outcome.others) == (6.96, None)
    # It coasts at 30 m/s towards a car that is 95.5 m ahead at 20 m/s.
    assert (late.row["contact_time"], late.row["impact_speed"]) == pytest.approx((9.56, 10))
    assert late.outcome.others[0, -1, 0] == pytest.approx(100 + 20 * 9.56)
    assert (failed.outcome, failed.row["error"]) == (None, "The worker process exited with code 3.")


def test_a_run_of_format_2_keeps_its_planners_view():
    view = Run.open(STORED / "run-2-logged").outcome("h1-recorded").view
    assert view.commands.shape == (25, 3)
    assert view.log_at(12) == {"time": 0.4, "mode": "steady"}
    assert view.plan_at(12)[:, 1] == pytest.approx([12, 42])


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def edit(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", edit(format=99), "Upgrade"),
        ("run.json", edit(parts=[1]), "damaged"),
        ("run.json", cut, "damaged"),
        ("run.json", lambda path: path.unlink(), "not a run"),
        ("episodes.parquet", cut, "truncated"),
        ("tracks/0000001.parquet", cut, "truncated"),
        ("scenarios/0000000.parquet", lambda path: path.unlink(), "missing"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(run, tmp_path, name, damage, message):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    damage(copy / name)
    with pytest.raises(InputError, match=message):
        list(Run.open(copy).played())


@pytest.mark.parametrize(
    "rules", [{"traffic": "reactive", "drive_on": True}, pytest.param({}, marks=pytest.mark.extended)]
)
def test_metadrive_and_batched_give_the_same_table(rules):
    engine, batched = (drive("idm-mobil", 15, sim=sim, **rules) for sim in ("metadrive", "batched"))
    assert table(engine).equals(table(batched))
    assert (engine.episodes["duration"].max() > 6.96) == bool(rules)
    assert (engine.episodes["status"] == "ok").all()


def row(scenario, **driven):
    calm = {"status": "ok", "collision": "none", "pet": 2.0, "rear_tet": 0.0}
    calm |= dict.fromkeys(("rear_collision", "at_fault", "avoidable", "off_road", "hard_brake"), False)
    driven = request_columns(scenario) | calm | driven
    low, high = (None, None) if driven["pet"] is None else scenario.reference.percentile(driven["pet"])
    driven |= {"value": driven["pet"], "percentile_low": low, "percentile_high": high}
    return full_row(Result(driven), scenario, scenario.label())


def asking(scenario, p, met=True):
    target = scenario.reference.target(p)
    return replace(scenario, p=p, target=target, value=target if met else 3.9)


def test_the_summary_counts_the_driven_episodes():
    a, b, c, d = scenarios(4)
    episodes = episode_table(
        [
            row(asking(a, 0.9), collision="rear", rear_collision=True, pet=0.0, rear_tet=1.2),
            row(asking(b, 0.9, met=False), hard_brake=True, pet=1.0, rear_tet=0.3),
            row(asking(c, 0.9), off_road=True, pet=None),
            row(asking(d, 0.9), status="timeout", pet=None),
            row(a),
        ]
    )
    recorded, requested = summarise(episodes).iter_rows(named=True)
    assert (recorded["request"], recorded["request_met"], recorded["hard_brake_low"]) == ("recorded", None, None)
    expected = {"episodes": 4, "failed": 1, "request_met": 3 / 4, "rear_collision": 1 / 3, "hard_brake": 1 / 3}
    expected |= {"pet_under_1s": 1 / 3, "median_pet": 0.5, "off_road": 1 / 3, "rear_tet": 0.5, "at_fault": 0.0}
    assert {name: requested[name] for name in expected} == pytest.approx(expected)
    assert requested["at_fault_high"] == pytest.approx(0.7076, abs=1e-4)  # Clopper and Pearson's, for none in three
    assert "Missed: 1 of 4 requests" in describe(episodes)


def test_the_summary_shows_the_spread_and_no_encounter_as_that():
    # The reference is uniform: a PET of v lies at 1 - 0.225 v, and the cap of 4 s holds all from 0 to 0.1.
    pets = {0.9: [4.0, 3.2, 0.444, 0.444, 0.04], 0.05: [4.0, 3.99]}
    rows = [row(asking(scenarios(1)[0], p), pet=pet) for p, values in pets.items() for pet in values]
    shown = summarise(episode_table(rows)).select("at_request", "no_encounter", "^.*_quartile$", "median_percentile")
    assert shown.row(0) == pytest.approx((0.4, 0.2, 0.28, 0.9, 0.9), abs=1e-3)
    assert shown.row(1)[:2] == (0.0, 0.5)


def test_the_summary_shows_brakes_at_the_takeover_apart():
    times = [(0.04, None), (0.04, 3.0), (2.0, 2.0), (0.04, None), (None, None)]
    rows = [row(scenarios(1)[0], hard_brake_time=first, later_brake_time=later) for first, later in times]
    assert summarise(episode_table(rows)).select("takeover_brake", "later_brake").row(0) == (0.6, 0.4)


def test_copies_of_an_episode_do_not_narrow_an_interval():
    episodes = episode_table([row(asking(each, 0.5), hard_brake=each.history.id % 8 == 0) for each in scenarios(24)])
    once, often = (summarise(pl.concat([episodes] * copies))["hard_brake_high"].item() for copies in (1, 20))
    assert once == pytest.approx(often)
    assert once > 1 / 8


def test_a_scripted_crash_is_no_tail_success():
    a, b = scenarios(2)
    crashing = replace(a, reference=Distribution(np.array([0.0, 4.0]), np.array([0.02, 0.9])))
    episodes = episode_table([row(asking(crashing, 0.99)), row(asking(b, 0.99, met=False))])
    assert episodes["request_met"].to_list() == [None, False]
    assert summarise(episodes).select("request", "request_met").rows() == [("p=0.99", 0.0), ("p=0.99, target 0", None)]


def test_aimed_misses_are_told_apart():
    verdicts = ["met", "met", "safer", "riskier", "safer"]
    pairs = zip(scenarios(5), verdicts, strict=True)
    episodes = episode_table([row(asking(each, 0.9), aim=verdict, rollouts=4) for each, verdict in pairs])
    assert summarise(episodes).select("aim_met", "aim_safer", "aim_riskier", "rollouts").row(0) == (0.4, 0.4, 0.2, 4)
    assert "stayed safer" in describe(episodes)
    unmet = episode_table([row(asking(scenarios(1)[0], 0.05), aim="met", pet=4.0)])
    assert summarise(unmet).select("aim_met", "aim_no_encounter").row(0) == (0, 1)


@pytest.mark.parametrize("sample", ["run-1", "run-2"])
def test_an_earlier_run_gains_its_demands_and_keeps_its_hashes(sample):
    run = Run.open(STORED / sample)
    assert run.episodes["demand"].to_list() == [demand(each.history, each.positions) for each in run.scenarios()]
    assert run.episodes["rarity"].is_null().all()
    assert run.episodes["scenario_hash"].to_list() == list(map(scenario_hash, run.scenarios()))
