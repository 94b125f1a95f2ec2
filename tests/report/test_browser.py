"""The report as its user meets it, in Chromium and in Firefox."""

import shutil
from contextlib import contextmanager

import pytest

import corner_metadrive as cm
from corner_metadrive.gate.compare import compare
from corner_metadrive.report.page import write_report
from tests.report.runs import MARKUP, gated, stored

pytestmark = pytest.mark.extended

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(playwright, request):
    with launched(playwright, request.param) as browser:
        yield browser


def launched(playwright, name, dark=False):
    program = shutil.which(name) or shutil.which(f"{name}-esr")
    assert program, f"This test needs {name} on the PATH."
    if name == "chromium":
        flags = ["--no-first-run", *(f"--disable-{service}" for service in QUIET)]
        return playwright.chromium.launch(executable_path=program, args=flags)
    # This channel drives a stock Firefox, through WebDriver BiDi. That cannot set the theme of a page.
    theme = {"layout.css.prefers-color-scheme.content-override": int(not dark)}
    return playwright.firefox.launch(executable_path=program, channel="moz-firefox", firefox_user_prefs=theme)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    run = stored(folder / "run")
    run.planner = MARKUP
    return {
        "mixed": write_report(run, compare(stored(folder / "baseline", "idm-mobil"), run)),
        "sweep": write_report(stored(folder / "sweep")),
        "gate": write_report(*gated(folder / "gate")),
    }


@contextmanager
def opened(browser, report, fragment="", width=1280, **options):
    """The test fails if the page logs anything, opens a dialog or asks for any other file."""
    page = browser.new_page(viewport={"width": width, "height": 800}, **options)
    page.set_default_timeout(10_000)
    events, requests = [], set()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
    page.goto(report.as_uri() + fragment)
    yield page
    page.close()
    assert (events, requests - {report.as_uri(), "data:,"}) == ([], set())


@pytest.fixture
def page(browser, reports):
    with opened(browser, reports["mixed"]) as page:
        yield page


@pytest.fixture
def gate(browser, reports):
    with opened(browser, reports["gate"]) as page:
        yield page


def shows(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_have_text(text)


def column(page, name):
    names = page.locator("#rows th").evaluate_all("heads => heads.map((head) => head.dataset.name)")
    return page.locator(f"#rows tbody td:nth-child({names.index(name) + 1})").all_inner_texts()


def road(page):
    return page.evaluate("document.getElementById('road').toDataURL()")


def pixels_of(page, colour):
    count = """(colour) => {
        const canvas = document.getElementById("road");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const matches = (at) => colour.every((part, channel) => Math.abs(data[at + channel] - part) < 25);
        return data.filter((_, at) => at % 4 === 0 && matches(at)).length;
    }"""
    return page.evaluate(count, list(bytes.fromhex(colour[1:])))


def test_an_episode_plays_and_the_slider_moves_it(page):
    page.click("#rows >> text=h3-p0.9-d0")
    shows(page, "#chosen", "h3-p0.9-d0")
    assert "--episode h3-p0.9-d0" in page.inner_text("#replay")
    shows(page, "#play", "Pause")

    pictures = []
    for frame, clock, gap in (("50", "2.00 s", "32.50"), ("100", "4.00 s", "14.50")):
        page.fill("#time", frame)
        assert (page.inner_text("#clock"), page.inner_text("[data-trace=gap] output >> nth=0")) == (clock, gap)
        pictures.append(road(page))
    assert pictures[0] != pictures[1]
    assert page.inner_text("#play") == "Play"

    page.click("#failures [data-episode='h1-p0.9-d0']")
    shows(page, "#chosen", "h1-p0.9-d0")
    assert "front collision" in page.inner_text("#story")
    page.click("#rows >> text=h9-recorded")
    shows(page, "#story", f"ValueError: {MARKUP}")
    assert page.is_hidden("#playback")


def test_a_new_failure_shows_the_commands_the_log_the_other_vehicle_and_the_baseline(gate):
    gate.click("#failures [data-episode='h4-recorded']")
    shows(gate, "#chosen", "h4-recorded")
    gate.fill("#time", "90")  # 3.6 s: the baseline has braked for 2.4 s, the truck for 2.6 s and the ego for 0.6 s
    speeds = map(float, gate.locator("[data-trace=speed] output").all_inner_texts())
    assert list(speeds) == pytest.approx([30 - 9 * 0.6, 30 - 6 * 2.6, 30 - 9 * 2.4], abs=0.25)
    assert gate.locator("[data-trace=acceleration] output").all_inner_texts()[:2] == ["-9.00", "-10.90"]
    assert gate.locator("[data-trace=log] output").all_inner_texts() == ["brake", "3.6"]
    assert pixels_of(gate, "#ff8af0") > 50  # the truck as it was sensed
    gate.fill("#time", "10")
    assert gate.locator("[data-trace=log] output").all_inner_texts() == [MARKUP[:40].strip(), "0.4"]

    gate.fill("#time", gate.get_attribute("#time", "max"))  # the crash is over, and the baseline has stopped
    ego, _, baseline = gate.locator("[data-trace=speed] output").all_inner_texts()
    assert (ego, baseline) == ("-", "0.00")


def test_waypoints_are_drawn(browser):
    class Plans:
        def plan(self, obs):
            x, y, speed = obs["ego"][:3]
            return [(time, x + speed * time, y) for time in (0.5, 1, 1.5)]

    scenes = cm.design("braking_leader", speed_kmh=60, braking=1, time_gap=4)
    run = cm.run_scenarios(Plans, scenes, sim="batched", workers=1, progress=False)
    with opened(browser, write_report(run)) as page:
        shows(page, "#key span >> nth=2", "the planner's waypoints")
        assert pixels_of(page, "#5ef0e0") > 20


def test_the_table_sorts_filters_and_pages(page):
    assert page.inner_text("#count") == "1 to 15 of 30"
    page.click("#next")
    assert page.inner_text("#count") == "16 to 30 of 30"
    for descending in (True, False):
        page.click("th[data-name=pet]")
        values = list(map(float, column(page, "pet")))
        assert values == sorted(values, reverse=descending)
        assert len(set(values)) > 3
    page.select_option("#only", "collision")
    assert column(page, "outcome") == ["front collision, at fault"] * 4
    page.select_option("#only", "")
    page.select_option("#request", "p=0.1")
    page.fill("#search", "H2-")
    assert column(page, "episode_id") == ["h2-p0.1-d0"]


def test_a_search_finds_the_pages_own_words(page):
    expected = {"p=0.9": 10, "P = 0.1": 10, "p=0.": 20, "front collisions": 4, "at-fault": 4, "braking leader": 5}
    for words, count in (
        expected
        | {"ValueError": 3, "rear collision": 0, "p=0.99": 0, "not at fault": 0, "h2": 3, "p=0.9 fault": 4, "(*[": 0}
    ).items():
        page.fill("#search", words)
        assert page.inner_text("#count").endswith(f"of {count}" if count else "No episode matches."), words


def test_failures_and_situations_lead_to_their_episodes(gate):
    trucks = [f"h{index}-recorded" for index in range(6)]
    for link in ("[data-only=new]", "#coverage [data-band='threat_size:2']"):
        gate.click(link)
        assert sorted(column(gate, "episode_id")) == trucks
        gate.click("#clear")
        assert gate.inner_text("#count") == "1 to 15 of 20"
    gate.click("[data-pattern='1']")
    assert sorted(column(gate, "episode_id")) == trucks
    severities = list(map(float, column(gate, "severity")))
    assert severities == sorted(severities, reverse=True)


def test_the_address_holds_the_episode_and_the_filters(page, browser, reports):
    page.select_option("#only", "collision")
    page.click("#rows >> text=h5-p0.9-d0")
    shows(page, "#chosen", "h5-p0.9-d0")
    page.select_option("#only", "failed")
    assert page.inner_text("#count") == "1 to 3 of 3"
    page.evaluate("history.back()")
    shows(page, "#count", "1 to 4 of 4")
    page.reload()
    shows(page, "#chosen", "h5-p0.9-d0")
    assert (page.input_value("#only"), page.inner_text("#count")) == ("collision", "1 to 4 of 4")
    with opened(browser, reports["mixed"], "#episode=gone&only=constructor&sort=x&page=99&band=a:1") as stale:
        shows(stale, "#count", "16 to 30 of 30")


def test_the_keyboard_keeps_its_place(page):
    page.focus("#rows >> text=h3-p0.9-d0")
    page.keyboard.press("Enter")
    shows(page, "#chosen", "h3-p0.9-d0")
    assert page.evaluate("document.activeElement.textContent") == "h3-p0.9-d0"
    page.focus("#next")
    page.keyboard.press("Enter")
    assert (page.inner_text("#count"), page.evaluate("document.activeElement.id")) == ("16 to 30 of 30", "next")


def test_a_command_is_copied(page):
    page.wait_for_selector("#story p")
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text; }; }")
    page.click("#replay + button")
    shows(page, "#replay + button", "Copied")
    assert page.evaluate("window.copied") == page.inner_text("#replay")


@pytest.mark.parametrize("width", [390, 1920])
@pytest.mark.parametrize("name", ["gate", "sweep"])
def test_nothing_is_clipped_or_tiny_and_what_failed_is_on_the_first_screen(browser, reports, name, width):
    with opened(browser, reports[name], width=width) as page:
        for first in ["#failures [data-episode]", *["#deciding-checks td.fail", ".pattern"] * (name == "gate")]:
            box = page.locator(first).first.bounding_box()
            assert box["y"] + box["height"] < 800
        page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
        beyond = """(all, width) => all.filter((each) => each.getBoundingClientRect().right > width)
            .map((each) => each.textContent)"""
        assert page.locator("section:not(#episodes) :is(td, th, text), #player *").evaluate_all(beyond, width) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        heights = page.locator("svg text").evaluate_all("all => all.map((each) => each.getBoundingClientRect().height)")
        assert min(heights) >= 11


def test_there_is_a_dark_theme(playwright, browser, page, reports):
    def contrast(page):
        colours = (page.evaluate(f"getComputedStyle(document.body).{part}") for part in ("color", "backgroundColor"))
        ink, ground = (sum(map(int, colour[4:-1].split(","))) / 3 for colour in colours)
        return ink - ground

    assert contrast(page) < -150
    with (
        launched(playwright, browser.browser_type.name, dark=True) as dark,
        opened(dark, reports["gate"], color_scheme="dark") as at_night,
    ):
        assert contrast(at_night) > 150


def test_a_cell_of_a_family_shows_its_episode(browser):
    scenes = cm.design("braking_leader", speed_kmh=[60, 108], braking=9, time_gap=[1, 3])
    run = cm.run_scenarios(lambda obs: (0, 0), scenes, sim="batched", workers=1)
    with opened(browser, write_report(run)) as page:
        page.locator("#families rect.excused").first.click()
        shows(page, "#chosen", "braking_leader-speed_kmh=60-braking=9-time_gap=1")
        assert "The careful driver collides too" in page.inner_text("#story")
        page.select_option("#only", "preventable")
        assert [name[-10:] for name in column(page, "episode_id")] == ["time_gap=3"] * 2
