"""`corner test`, `corner compare` and the pytest helper, end to end."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.gate import run_suite as gate
from corner_metadrive.gate.compare import compare
from corner_metadrive.gate.frozen import open_suite, save_suite
from corner_metadrive.gate.metrics import LIMITS
from corner_metadrive.gate.output import as_junit, as_markdown, as_text
from corner_metadrive.gate.run_suite import check_suite
from corner_metadrive.gate.verdict import Case, Check, Comparison
from corner_metadrive.library import store
from corner_metadrive.runs.run import Run
from corner_metadrive.scenario_store import joint_hash
from corner_metadrive.storage import write_manifest
from corner_metadrive.studies.sweep import run_scenarios
from tests.hand_built import QUICK, corner
from tests.planning.driving import EXAMPLES
from tests.scenes import Car, scenario

OPTIONS = {"sim": "batched", "workers": 1, "progress": False}
WEAK = f"{EXAMPLES}/faulty.py:WeakBrakes"
STORED = Path(__file__).parents[1] / "stored"
NOTICE = "Simulated traffic: by hand."


def braking_leaders(count):
    leaders = [Car(x=40 + index / 16, acceleration=-(index % 7)) for index in range(count)]
    return [scenario(Car(), car, lanes=1, p=0.5, id=i, cluster=f"c{i % 12}") for i, car in enumerate(leaders)]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    return save_suite(tmp_path_factory.mktemp("gate") / "leaders", braking_leaders(24), notices=[NOTICE])


@pytest.fixture(scope="module")
def baseline(frozen):
    assert corner("test", frozen, "-o", frozen.parent / "baseline", *QUICK) == 0
    return frozen.parent / "baseline"


def test_a_faulty_planner_fails_and_its_failure_replays(frozen, baseline, tmp_path, capsys):
    out, junit = tmp_path / "weak brakes", tmp_path / "reports" / "junit.xml"
    assert corner("test", frozen, "--planner", WEAK, "--baseline", baseline, "--junit", junit, "-o", out, *QUICK) == 1
    printed, verdict = capsys.readouterr().out, Comparison.load(out)
    crashed = (
        Run.open(out)
        .episodes.filter("at_fault", "avoidable")
        .sort("impact_speed", descending=True, maintain_order=True)
    )
    crashed = crashed["episode_id"].to_list()
    assert crashed
    assert [case.episode_id for case in verdict.failures] == crashed
    for text in (printed, junit.read_text(), (out / "summary.md").read_text()):
        assert NOTICE in text
        assert verdict.failures[0].replay in text
    assert ElementTree.parse(junit).find(".//testcase[@name='new_avoidable_at_fault']/failure") is not None
    assert "FAIL" in (out / "report.html").read_text()

    assert corner(*shlex.split(verdict.failures[0].replay)[1:]) == 0
    assert "replayed" in capsys.readouterr().out
    assert corner("compare", baseline, out) == 1
    assert Comparison.load(out) == verdict
    corner("compare", out, baseline)
    assert [case.episode_id for case in Comparison.load(baseline).fixes] == crashed


def test_the_same_run_passes_and_a_slight_change_on_few_histories_is_inconclusive(baseline, tmp_path, capsys):
    assert corner("compare", baseline, baseline) == 0
    changed = ["--planner-arg", "min_gap=2.1", "-o", tmp_path / "run"]
    assert corner("test", baseline, "--baseline", baseline, *changed, *QUICK) == 3
    (advice,) = Comparison.load(tmp_path / "run").advice  # frozen scenarios have no more histories to offer
    assert advice.commands[0] in capsys.readouterr().out
    assert corner(*shlex.split(advice.commands[0])[1:]) == 0
    assert corner("compare", baseline, tmp_path / "run", "--margins", "smoke") == 0


@pytest.mark.extended
def test_the_advice_to_add_histories_is_commands_that_settle_the_verdict(tmp_path):
    (suite := tmp_path / "a suite.toml").write_text("histories = 60\n[[requests]]\nrecorded = true")
    assert corner("test", suite, "-o", tmp_path / "before", *QUICK) in (0, 1)
    changed = ["--planner-arg", "min_gap=2.01", "--baseline", tmp_path / "before", "-o", tmp_path / "after"]
    assert corner("test", suite, *changed, *QUICK) == 3
    commands = Comparison.load(tmp_path / "after").advice[0].commands
    assert [corner(*shlex.split(command)[1:]) for command in commands][-1] == 0


def test_a_run_as_a_suite_keeps_its_planner_arguments(frozen, tmp_path):
    (suite := tmp_path / "suite.toml").write_text(f"frozen = '{frozen}'\n[planner_args]\ntime_gap = 0.4")
    first, _ = gate.run_suite(suite, **OPTIONS)
    again, comparison = gate.run_suite(first.path, baseline=first, **OPTIONS)
    assert (again.settings["planner_args"], comparison.verdict) == ({"time_gap": 0.4}, "pass")
    assert gate.run_suite(first.path, lambda obs: (-1, 0), **OPTIONS)[0].settings["planner_args"] == {}


def test_a_baseline_that_did_not_drive_on_is_compared_up_to_its_own_end(tmp_path):
    """Coasting hits the first car at 9.6 s, and is certain to hit the second when the script ends."""
    scenes = [scenario(Car(), Car(x, speed=20), lanes=1, id=x) for x in (100, 76)]
    suite = save_suite(tmp_path / "suite", scenes, notices=[])

    def coast(obs):
        return 0.0, 0.0

    stopped = run_scenarios(coast, scenes, **OPTIONS)
    driven_on, by_limits = gate.run_suite(suite, coast, **OPTIONS)
    assert [case.episode_id for case in by_limits.failures] == ["h76-recorded", "h100-recorded"]
    again, comparison = gate.run_suite(suite, coast, baseline=stopped, **OPTIONS)
    assert again.episodes["duration"].max() == 6.96
    for each in (comparison, compare(stopped, driven_on), compare(driven_on, stopped)):
        collisions = next(check for check in each.checks if check.name == "collision")
        assert (each.verdict, collisions.baseline, collisions.value) == ("pass", 0.5, 0.5)


def test_a_crash_that_is_only_put_off_past_an_old_baselines_end_is_no_fix():
    scenes = [scenario(Car(), Car(70, speed=20), lanes=1)]
    stopped = run_scenarios(lambda obs: (0.0, 0.0), scenes, **OPTIONS)
    later = run_scenarios(lambda obs: (-3.0 * (obs["time"] < 1), 0.0), scenes, drive_on=True, **OPTIONS)
    comparison = compare(stopped, later)
    assert (stopped.episodes["at_fault"][0], comparison.fixes) == (True, ())
    assert "1 later failures" in " ".join(comparison.notices)


def test_a_baseline_of_format_1_still_judges():
    run, comparison = gate.run_suite(STORED / "run-1", lambda obs: (0.0, 0.0), baseline=STORED / "run-1", **OPTIONS)
    speeds = next(check for check in comparison.checks if check.name == "impact_speed")
    assert (run.settings["drive_on"], speeds.difference, speeds.baseline > 0) == (False, 0, True)


def test_data_is_compared_by_its_content(tmp_path):
    site_a = shutil.copytree(store.BUNDLED, tmp_path / "siteA" / "data")
    site_b = shutil.copytree(STORED / "library-1", tmp_path / "siteB" / "data")
    (suite := tmp_path / "suite.toml").write_text("histories = 2\n[[requests]]\nrecorded = true")
    first, _ = gate.run_suite(suite, data=site_a, **OPTIONS)
    for other, message in ((site_b, "made from other data"), (tmp_path / "siteC" / "data", "does not exist")):
        with pytest.raises(InputError, match=message):
            gate.run_suite(suite, data=other, baseline=first, **OPTIONS)
    moved = site_a.rename(tmp_path / "moved")
    assert check_suite(suite, data=moved, baseline=first, **OPTIONS).verdict == "pass"
    manifest = json.loads((moved / "library.json").read_text())
    manifest["models"]["sampling"]["steps"] += 1  # other models of the same traffic
    files, _ = manifest.pop("files"), manifest.pop("checksum")
    write_manifest(moved, "library", manifest, files)
    assert "fitted again" in " ".join(check_suite(suite, data=moved, baseline=first, **OPTIONS).notices)


@pytest.mark.parametrize("mistake", [["--planner", "gone.py:Gone"], ["--no-such-option"], ["--seed", "x"]], ids=str)
def test_no_pass_outlives_a_command_that_gave_no_verdict(frozen, baseline, tmp_path, mistake):
    out, junit = shutil.copytree(baseline, tmp_path / "run"), tmp_path / "gate.xml"
    assert corner("compare", baseline, out, "--junit", junit) == 0
    assert (out / "summary.md").read_text().startswith("### PASS")
    assert corner("test", frozen, *mistake, "--junit", junit, "--overwrite", "-o", out) == 2
    assert (out / "summary.md").read_text().startswith("### NO VERDICT")
    assert [case.find("error") is not None for case in ElementTree.parse(junit).iter("testcase")] == [True]


@pytest.mark.extended
def test_a_read_only_run_is_judged_and_the_exit_code_is_the_verdicts(baseline):
    script = 'mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"; exec "$2" compare "$1" "$1"'
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    printed = subprocess.check_output([*isolated, baseline, Path(sys.executable).with_name("corner")], text=True)
    assert "PASS" in printed
    assert "is read-only" in printed


def test_other_scenarios_or_rules_are_refused(frozen, baseline, tmp_path, capsys):
    other = save_suite(tmp_path / "other", braking_leaders(3), notices=[])
    assert corner("test", other, "--baseline", baseline, "-o", tmp_path / "never") == 2
    assert "other scenarios" in capsys.readouterr().err
    gate.run_suite(other, out=tmp_path / "run", **OPTIONS)
    assert corner("compare", baseline, tmp_path / "run") == 2
    assert "24 and 3 episodes" in capsys.readouterr().err
    (tmp_path / "reactive.toml").write_text(f"frozen = '{frozen}'\ntraffic = 'reactive'")
    assert corner("test", tmp_path / "reactive.toml", "--baseline", baseline, "-o", tmp_path / "never") == 2
    assert "traffic is 'scripted' in the baseline and 'reactive' in the suite" in capsys.readouterr().err
    assert not (tmp_path / "never").exists()


def test_a_baseline_is_never_overwritten_by_its_own_test(frozen, baseline):
    with pytest.raises(InputError, match="another folder"):
        gate.run_suite(frozen, baseline=baseline, out=baseline, overwrite=True)


def test_a_baseline_outlives_its_library_and_refuses_an_edited_suite(tmp_path):
    shutil.copytree(store.BUNDLED, tmp_path / "library")
    text = "data = 'library'\nhistories = 2\n[planner_args]\ntime_gap = 1.4\n"
    text += "[[requests]]\nrecorded = true\n[[requests]]\npet = 0.5\n[[requests]]\np = 0.9\nencounter = 'follower'\n"
    (suite := tmp_path / "suite.toml").write_text(text)
    first, _ = gate.run_suite(suite, **OPTIONS)
    assert first.episodes["request"].to_list() == ["recorded"] * 2 + ["pet=0.5"] * 2 + ["p=0.9 follower"] * 2
    assert first.settings["planner_args"] == {"time_gap": 1.4}
    shutil.rmtree(tmp_path / "library")
    assert check_suite(suite, baseline=first, **OPTIONS).verdict == "pass"
    suite.write_text(text.replace("0.9", "0.8"))
    with pytest.raises(InputError, match=r"requests\[3\].p is \[0.9\] in the baseline and \[0.8\] in the suite"):
        gate.run_suite(suite, baseline=first)


@pytest.mark.extended
def test_a_built_in_baseline_outlives_a_change_to_the_built_in_suite(monkeypatch):
    first, _ = gate.run_suite("smoke", **OPTIONS)
    monkeypatch.setattr(gate, "open_suite", lambda name: open_suite("paper"))
    assert check_suite("smoke", baseline=first, **OPTIONS).episodes == len(first.episodes)


def test_the_pytest_helper_fails_a_planner_that_raises(frozen, tmp_path):
    def planner(obs):
        if obs["others"][0, 2] < 1:
            raise ZeroDivisionError("the leader stands")
        return -9, 0

    with pytest.raises(AssertionError, match=r"^FAIL: planner did not run.*the leader stands(?s:.*)corner replay"):
        check_suite(frozen, planner, out=tmp_path / "run", **OPTIONS)


def test_a_description_survives_freezing(tmp_path):
    words = 'a "quoted"\nC:\\line ✓'
    folder = save_suite(tmp_path / "s", braking_leaders(1), notices=[], description=words, traffic="reactive")
    assert (open_suite(folder).description, open_suite(folder).traffic) == (words, "reactive")


def test_a_planners_text_stays_text(tmp_path):
    text = "<b>&\x1b[2J]]>\n# [a](b) | `c`"
    case = Case("h1", text, "corner replay")
    unsure = Check("hard_brake", "hard brake", "%", "inconclusive", 0.1, 0.03, 0.1, (-float("inf"), float("inf")))
    failed = Check("did_not_run", "did not run", "", "fail", 1, 0, cases=(case,))
    comparison = Comparison(text, "old", text, 1, 1, 1, (failed, unsure), (case,), (), (text,))
    suite = ElementTree.fromstring(as_junit(comparison)).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "1")
    assert "<b>&" in suite.find(".//failure").text
    assert "\x1b" not in as_text(comparison)
    assert all(
        line.startswith("    ") for line in as_markdown(comparison).splitlines() if "<b>" in line or "[a]" in line
    )
    comparison.save(tmp_path)
    assert Comparison.load(tmp_path) == comparison
    assert replace(comparison, checks=(unsure,)).exit_code == 3


def test_a_suite_frozen_in_format_1_still_runs():
    run, comparison = gate.run_suite(STORED / "suite-1", **OPTIONS)
    assert (comparison.verdict, comparison.scenario_hash, run.notices) == ("pass", "2bf9889c060c883d", [NOTICE])


def test_a_frozen_suite_keeps_its_limits(tmp_path):
    folder = save_suite(tmp_path / "s", braking_leaders(1), notices=[], limits={"hard_brake": 0})
    assert open_suite(folder).all_limits == LIMITS | {"hard_brake": 0}


@pytest.mark.extended
def test_the_readmes_planner_passes_smoke_and_fails_it_when_it_tailgates():
    source = (EXAMPLES / "follow.py").read_text()
    assert source[source.index("def drive") :].rpartition("  #")[0] in (EXAMPLES.parent / "README.md").read_text()
    planner = f"{EXAMPLES}/follow.py:drive"
    before, first = gate.run_suite("smoke", planner, **OPTIONS)
    again, _ = gate.run_suite(before.path, planner, **OPTIONS)  # as good a baseline as the run that it repeats
    after, second = gate.run_suite("smoke", planner, planner_args={"time_gap": 0.3}, baseline=again, **OPTIONS)
    assert (first.verdict, second.verdict, compare(before, after, "smoke").verdict) == ("pass", "fail", "fail")


def test_a_frozen_suite_of_format_2_opens_whole():
    run, _ = gate.run_suite(STORED / "suite-2", **OPTIONS)
    assert run.episodes["request"].to_list() == ["rarity=1000", "demand=3 cut_in"]
    assert run.episodes["rarity"][0] == pytest.approx(1000, rel=0.15)
    assert run.settings["frozen_hash"] == joint_hash(run.episodes["scenario_hash"])


def test_a_built_in_suite_still_runs_on_a_library_of_format_1():
    run, comparison = gate.run_suite("smoke", data=STORED / "library-1", **OPTIONS)
    demanded = run.episodes.drop_nulls("requested_demand")
    assert len(demanded)
    assert demanded["demand"].to_list() == pytest.approx([4.5] * len(demanded), abs=0.1)
    assert any("needs a refit" in notice for notice in comparison.notices)
