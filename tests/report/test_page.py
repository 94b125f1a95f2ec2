import json
import shlex

import numpy as np
import polars as pl
import pytest
from lxml import html

from corner_metadrive.cli.app import main
from corner_metadrive.gate.compare import compare
from corner_metadrive.report import charts, playback
from corner_metadrive.report.page import write_report
from tests.report.runs import MARKUP, NOTICES, stored


@pytest.fixture
def run(tmp_path):
    return stored(tmp_path / "my <run>")


def parsed(path):
    page = html.fromstring(path.read_text(encoding="utf-8"))
    return page, json.loads(page.get_element_by_id("data").text)


def test_the_table_has_each_request_with_its_interval(run):
    page, _ = parsed(write_report(run))
    headings = page.xpath("//*[@id='requests']//th/text()")
    rows = {row[0].text: row for row in page.xpath("//*[@id='requests']//tr[td]")}
    share, low, _, high = rows["p=0.9"][headings.index("All collisions (%)")].text_content().split()
    assert list(rows) == ["recorded", "p=0.1", "p=0.9"]
    assert float(low) < float(share) == 44.44 < float(high)  # four of the nine that were driven
    assert not page.xpath("//*[@id='verdict']")


def test_the_stored_verdict_comes_first(run, tmp_path):
    comparison = compare(stored(tmp_path / "baseline", "idm-mobil"), run)
    comparison.save(run.path)
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(run.path)])
    page, data = parsed(run.path / "report.html")
    assert page.xpath("//section")[0].findtext("h2") == comparison.headline
    assert comparison.verdict == "fail"
    assert "h1-p0.9-d0" in set(page.xpath("//@data-episode")) & set(data["playable"])


def test_users_text_stays_text(run):
    run.planner = run.settings["planner_command"] = MARKUP
    page, data = parsed(write_report(run))
    assert page.findtext(".//h1") == MARKUP
    assert page.xpath("//p[@class='notice']/text()") == list(NOTICES)
    assert not page.xpath("//img | //@src | //@onerror")
    assert MARKUP in data["cells"]["error"][0]
    words = shlex.split("h1-recorded".join(data["replay"]))
    assert words == ["corner", "replay", str(run.path), "--episode", "h1-recorded", "--planner", MARKUP]


def test_every_episode_is_listed_and_the_worst_play_as_driven(run):
    _, data = parsed(write_report(run))
    assert data["cells"]["status"][:3] == ["error"] * 3
    assert data["cells"]["episode_id"][3:] == run.worst(30)
    episode, track = data["playable"]["h1-p0.9-d0"], run.outcome("h1-p0.9-d0").ego
    assert np.cumsum(episode["vehicles"][0]["x"]) / 100 == pytest.approx(track[:, 0], abs=0.006)
    times = np.arange(len(track)) * 0.04
    assert episode["traces"]["gap"] == pytest.approx(np.maximum(41 - 4.5 - 1.5 * times**2, 0), abs=0.006)


def test_crowded_scenes_do_not_swell_the_page(run, monkeypatch):
    monkeypatch.setattr(playback, "TRACKS", 7)
    assert set(playback.playable(run, run.worst(9))) == set(run.worst(2))


def test_difficulty_unfolds_when_it_happened(run):
    braking = {each.name: each.y for each in charts.unfolding(run.episodes, "hard_brake_time", "").series}
    assert braking["p=0.1"] == pytest.approx([0] * 51 + [100 / 9] * 124)  # history 0 brakes from 2 s on
    pressed = {each.name: each.y for each in charts.unfolding(run.episodes, "rear_tet_time", "").series}
    assert (pressed["p=0.9"][75], pressed["p=0.9"][-1], pressed["p=0.1"][-1]) == pytest.approx((0, 500 / 9, 0))


def test_percentiles_land_in_their_bands():
    table = pl.DataFrame({"request": "a", "p": 0.9, "risk": "pet", "value": 1.0, "x": [0.899, 0.901, 0.9, 1.0, None]})
    (column,) = charts.landing(table, "x", "", "value").columns
    assert {band: share for band, share in enumerate(column.shares) if share} == {18: 0.75, 20: 0.25}


@pytest.mark.parametrize(("top", "last"), [(0, 1), (1, 1), (100, 100), (0.034, 0.04), (14.6, 15), (51, 60)])
def test_axes_end_on_round_numbers(top, last):
    assert charts.ticks(top)[-1] == last


@pytest.mark.parametrize("kept", [pl.col("status") != "ok", pl.col("episode_id") == "h0-recorded"])
def test_a_run_with_nothing_to_chart_still_gets_a_report(run, kept):
    run.episodes = run.episodes.filter(kept)
    assert len(parsed(write_report(run))[1]["cells"]["status"]) == len(run.episodes)
