import base64
import json
import shlex
import shutil
import subprocess
import sys
import zlib

import numpy as np
import polars as pl
import pytest
from lxml import html

import corner_metadrive as cm
from corner_metadrive.cli.app import main
from corner_metadrive.gate.compare import compare
from corner_metadrive.report import charts, curves, playback
from corner_metadrive.report import page as report_page
from corner_metadrive.report.page import write_report
from tests.report.runs import MARKUP, NOTICES, gated, stored
from tests.scenes import Car, scenario


@pytest.fixture
def run(tmp_path):
    return stored(tmp_path / "my <run>")


def parsed(path):
    page = html.fromstring(path.read_text(encoding="utf-8"))
    return page, json.loads(page.get_element_by_id("data").text)


def played(page, data):
    """The unpacked parts of each episode that plays, by its id."""
    return {
        data["cells"]["episode_id"][int(row)]: {
            name: json.loads(zlib.decompress(base64.b64decode(part))) for name, part in parts.items()
        }
        for row, parts in json.loads(page.get_element_by_id("tracks").text).items()
    }


def test_the_table_has_each_request_with_its_interval(run):
    page, _ = parsed(write_report(run))
    rows = {row[0].text: row for row in page.xpath("//*[@id='happened']//tr[td]")}
    share, low, _, high = rows["p=0.9"].find("td[@data-heading='All collisions (%)']").text_content().split()
    assert list(rows) == ["recorded", "p=0.1", "p=0.9"]
    assert float(low) < float(share) == 44.44 < float(high)  # four of the nine that were driven
    assert not page.xpath("//*[@id='verdict']")


def test_a_sweep_leads_with_what_it_found_and_explains_its_terms_where_they_stand(run):
    page, _ = parsed(write_report(run))
    lead = page.xpath("//section")[0].findtext("h2")
    assert lead.startswith("Coasts collided in 4 and did not run in 3 of 30 episodes, and was at fault in 4 ")
    assert {"p", "PET", "rear TET"} <= set(page.xpath("//*[@id='requests']//dt/text()"))
    assert "witness" in page.xpath("//*[@id='episodes']//dt/text()")
    assert "PET" not in page.xpath("//*[@id='coverage']//dt/text()")
    assert "and 2 like it" in page.xpath("//*[@id='failures']//tr[td]")[0].text_content()


def test_the_stored_verdict_comes_first(run, tmp_path):
    comparison = compare(stored(tmp_path / "baseline", "idm-mobil"), run)
    comparison.save(run.path)
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(run.path)])
    page, data = parsed(run.path / "report.html")
    assert page.xpath("//section")[0].findtext("h2") == comparison.short_headline
    assert comparison.verdict == "fail"
    assert "h1-p0.9-d0" in set(page.xpath("//@data-episode")) & set(played(page, data))
    assert page.findtext(".//title").startswith("FAIL: Coasts")


def test_the_story_tells_who_did_what_and_how_the_baseline_got_through(tmp_path):
    episode = played(*parsed(write_report(*gated(tmp_path))))["h4-recorded"]["motion"]
    scene, planner, ending, baseline = episode["story"]
    assert scene == (
        "The ego starts at 30 m/s. At 1.0 s, a truck 30 m ahead and as fast brakes at up to 6.0 m/s², down to a stop."
    )
    assert planner == (
        "The planner brakes from 3.0 s (2.0 s after the threat's onset), asking for 10.9 m/s² and getting 9.0. "
        "It stays within 1 m of its line."
    )
    assert "front collision" in ending
    assert "The ego is at fault" in ending
    assert baseline.startswith("The baseline brakes from 1.2 s (0.2 s after the threat's onset)")
    # From 1.2 s at 9 m/s², it has the truck's speed at 1.6 s, having closed 0.36 m of the 30.
    assert baseline.endswith("It gets through, with 29.6 m to spare. The two drive alike until 1.2 s.")
    assert episode["ghost"]["last"] > episode["own"]["last"]


def test_a_story_has_the_gap_as_driven_and_nothing_after_the_end():
    def scene_of(action):
        braking_later = scenario(Car(), Car(x=44.5, acceleration=-6, start=3), lanes=1, id=1)
        run = cm.run_scenarios(lambda obs: action, braking_later, sim="batched", workers=1, progress=False)
        return played(*parsed(write_report(run)))["h1-recorded"]["motion"]["story"][0]

    assert "At 3.0 s, a car 49 m ahead and 6 m/s faster brakes" in scene_of((-2.0, 0.0))
    assert "The episode ends before the car that is its threat" in scene_of((0.0, 0.1))


def test_the_baseline_plays_only_while_it_is_the_run_that_was_judged_against(tmp_path):
    run, comparison = gated(tmp_path / "here")
    comparison.save(run.path)
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    assert played(*parsed(write_report(moved / "run")))["h4-recorded"]["motion"]["ghost"]
    shutil.rmtree(moved / "baseline")
    shutil.copytree(moved / "run", moved / "baseline")
    page, data = parsed(write_report(moved / "run"))
    assert played(page, data)["h4-recorded"]["motion"]["ghost"] is None
    assert "moved or changed" in page.text_content()


def test_the_commands_work_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    (tmp_path / "my project" / "gain.txt").write_text("-1.25")
    (tmp_path / "my project" / "mine.py").write_text("def drive(obs): return float(open('gain.txt').read()), 0")
    options = {"sim": "batched", "workers": 1, "progress": False, "out": "runs/a"}
    _, data = parsed(write_report(cm.run_scenarios("mine.py:drive", scenario(Car(), Car(x=50), id=1), **options)))
    _, *words = shlex.split("h1-recorded".join(data["commands"]["replay"]))
    command = [sys.executable, "-c", "from corner_command import main; main()", *words]
    ran = subprocess.run(command, cwd="/", capture_output=True, text=True, check=True)
    assert ["min_acceleration", "-1.250", "-1.250"] in map(str.split, ran.stdout.splitlines())


def test_users_text_stays_text(run):
    run.planner = run.settings["planner_command"] = MARKUP
    page, data = parsed(write_report(run))
    assert page.findtext(".//h1") == MARKUP
    assert page.xpath("//p[@class='notice']/text()") == list(NOTICES)
    assert not page.xpath("//img | //@src | //@onerror")
    assert MARKUP in data["cells"]["error"][0]
    words = shlex.split("h1-recorded".join(data["commands"]["replay"]))
    assert words[:-2] == ["corner", "replay", str(run.path), "--episode", "h1-recorded", "--planner", MARKUP]


def test_every_episode_is_listed_the_most_severe_first_and_plays_as_driven(run):
    page, data = parsed(write_report(run))
    assert data["cells"]["outcome"][:3] == ["did not run: error"] * 3
    assert data["cells"]["severity"][3:7] == sorted(run.episodes["severity"].drop_nulls().round(1), reverse=True)
    assert sorted(data["cells"]["episode_id"]) == sorted(run.episodes["episode_id"])
    episodes = played(page, data)
    assert set(episodes) == set(run.worst(30))
    take, track = episodes["h1-p0.9-d0"]["motion"]["own"], run.outcome("h1-p0.9-d0").ego
    kept = np.cumsum(np.cumsum(take["poses"][0][0])) / 100
    assert kept == pytest.approx([*track[:-1:5, 0], track[-1, 0]], abs=0.006)
    times = np.arange(len(track)) * 0.04
    gap = np.cumsum(np.cumsum(take["gap"])) / 100
    assert gap == pytest.approx(np.maximum(41 - 4.5 - 1.5 * times**2, 0), abs=0.006)


@pytest.mark.parametrize("short_by", [500, 3000, 12000])
def test_a_page_keeps_to_its_size_and_drops_the_mildest_first(run, monkeypatch, short_by):
    most = write_report(run).stat().st_size - short_by
    monkeypatch.setattr(report_page, "PAGE_BYTES", most)
    monkeypatch.setattr(report_page, "LEAST_FOR_PLAYING", 0)
    assert write_report(run).stat().st_size <= most
    page, data = parsed(run.path / "report.html")
    episodes, in_order = played(page, data), data["cells"]["episode_id"][3:]
    assert set(episodes) == set(in_order[: len(episodes)])
    assert (len(episodes) == 27) == (short_by == 500)
    assert "view" in episodes[in_order[0]]
    assert "view" not in episodes[in_order[len(episodes) - 1]]


def test_reading_in_several_passes_changes_nothing(run, monkeypatch):
    rows = [8, 2, 5, 0, 26]
    at_once = playback.playable(run, None, rows, 10**6)
    monkeypatch.setattr(playback, "AT_A_TIME", 2)
    assert playback.playable(run, None, rows, 10**6) == at_once


def test_the_crash_rate_is_drawn_against_demand(tmp_path):
    run, _ = gated(tmp_path)
    chart = curves.crashes_by_demand(run.episodes, None)
    at_fault = chart.series[-1]
    assert (at_fault.y[0], at_fault.y[-1]) == (100 * 2 / 16, 100)  # four trucks fill a point, and two join the cars
    assert at_fault.x == sorted(at_fault.x)
    assert all(low <= y <= high for low, y, high in zip(at_fault.band[0], at_fault.y, at_fault.band[1], strict=True))


def test_only_a_sweep_over_three_requests_is_drawn_against_p(run, tmp_path):
    assert not parsed(write_report(run))[0].xpath("//figcaption[text()='Median PET (s)']")
    scenes = [scenario(Car(), Car(x=60 - 40 * p), p=p, id=1) for p in (0.5, 0.99, 0.999)]
    sweep = cm.run_scenarios("idm-mobil", scenes, sim="batched", workers=1, progress=False)
    (figure,) = parsed(write_report(sweep))[0].xpath("//figure[figcaption='Median PET (s)']")
    places = [float(place.rstrip("%")) for place in figure.xpath(".//circle/@cx")]
    assert min(np.diff(places)) > 20
    assert not parsed(write_report(sweep, compare(sweep, sweep)))[0].xpath("//*[@id='curves']")


def test_difficulty_unfolds_when_it_happened(run):
    braking = {each.name: each.y for each in curves.unfolding(run.episodes, "hard_brake_time", "").series}
    assert braking["p=0.1"] == pytest.approx([0] * 51 + [100 / 9] * 124)  # history 0 brakes from 2 s on
    pressed = {each.name: each.y for each in curves.unfolding(run.episodes, "rear_tet_time", "").series}
    assert (pressed["p=0.9"][75], pressed["p=0.9"][-1], pressed["p=0.1"][-1]) == pytest.approx((0, 500 / 9, 0))


@pytest.mark.parametrize(("top", "last"), [(0, 1), (1, 1), (100, 100), (0.034, 0.04), (14.6, 15), (51, 60)])
def test_axes_end_on_round_numbers(top, last):
    assert charts.round_numbers(top)[-1] == last


@pytest.mark.parametrize("kept", [pl.col("status") != "ok", pl.col("episode_id") == "h0-recorded"])
def test_a_run_with_nothing_to_chart_still_gets_a_report(run, kept):
    run.episodes = run.episodes.filter(kept)
    assert len(parsed(write_report(run))[1]["cells"]["outcome"]) == len(run.episodes)
