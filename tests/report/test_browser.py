import shutil
from contextlib import contextmanager

import pytest

import corner_metadrive as cm
from corner_metadrive.gate.compare import compare
from corner_metadrive.report.page import write_report
from tests.report.runs import MARKUP, stored

pytestmark = pytest.mark.extended

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture
def page(tmp_path):
    run = stored(tmp_path / "run")
    run.planner = MARKUP
    with opened(write_report(run, compare(stored(tmp_path / "baseline", "idm-mobil"), run))) as page:
        yield page


@contextmanager
def opened(report):
    """A report in Chromium. The test fails if the page logs anything, opens a dialog or asks for any other file."""
    from playwright.sync_api import sync_playwright

    address, chromium = report.as_uri(), shutil.which("chromium")
    assert chromium, "This test needs chromium on the PATH."
    events, requests = [], []
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
        browser.close()
    assert (events, requests) == ([], [address])


def column(page, number):
    return page.locator(f"#rows tbody td:nth-child({number})").all_inner_texts()


def test_an_episode_plays_and_the_slider_moves_it(page):
    page.click("#rows >> text=h3-p0.9-d0")
    assert page.inner_text("#chosen") == "h3-p0.9-d0"
    assert "--episode h3-p0.9-d0" in page.inner_text("#replay")
    page.wait_for_function("() => document.getElementById('time').valueAsNumber > 2")

    pictures = []
    for frame, clock, gap in (("50", "2.00 s", "32.50 m"), ("100", "4.00 s", "14.50 m")):
        page.fill("#time", frame)
        assert (page.inner_text("#clock"), page.inner_text("[data-trace=gap] output")) == (clock, gap)
        pictures.append(page.evaluate("document.getElementById('road').toDataURL()"))
    assert pictures[0] != pictures[1]
    assert page.inner_text("#play") == "Play"

    page.locator("#verdict details").evaluate_all("lists => lists.forEach((list) => (list.open = true))")
    page.click("#verdict [data-episode='h1-p0.9-d0'] >> nth=0")
    assert "front collision" in page.inner_text("#story")
    page.click("#rows >> text=h9-recorded")
    assert MARKUP in page.inner_text("#story")
    assert page.is_hidden("#playback")


def test_the_table_sorts_filters_and_pages(page):
    assert page.inner_text("#count") == "1 to 20 of 30"
    page.click("#next")
    assert len(column(page, 1)) == 10
    for descending in (False, True):
        page.click("th[data-name=pet]")
        values = list(map(float, column(page, 7)))
        assert values == sorted(values, reverse=descending)
        assert len(set(values)) > 3
    page.select_option("#only", "collision")
    assert column(page, 10) == ["front"] * 4
    page.select_option("#only", "all")
    page.select_option("#request", "p=0.1")
    page.fill("#search", "H2-")
    assert [name.removeprefix("▶ ") for name in column(page, 1)] == ["h2-p0.1-d0"]


def test_a_cell_of_a_family_shows_its_episode():
    scenes = cm.design("braking_leader", speed_kmh=[60, 108], braking=9, time_gap=[1, 3])
    with opened(write_report(cm.run_scenarios(lambda obs: (0, 0), scenes, sim="batched", workers=1))) as page:
        page.locator("#families rect.excused").first.click()
        assert page.inner_text("#chosen") == "braking_leader-speed_kmh=60-braking=9-time_gap=1"
        assert "The careful driver collides too" in page.inner_text("#story")
        page.select_option("#only", "preventable")
        assert [name[-10:] for name in column(page, 1)] == ["time_gap=3"] * 2
