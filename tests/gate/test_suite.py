"""Suite files, and the histories that they choose."""

from pathlib import Path

import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.gate.blocks import choose_requests
from corner_metadrive.gate.frozen import open_suite
from corner_metadrive.gate.suite import built_in_names
from corner_metadrive.library.library import Library

EXAMPLES = sorted((Path(__file__).parents[2] / "scenarios").glob("*.toml"))
BLOCK = "\n[[requests]]\np = 0.9\n"


@pytest.fixture
def suite(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_text(text, encoding)
        return open_suite(tmp_path / "mine.toml")

    return read


@pytest.mark.parametrize("name", [*built_in_names(), *EXAMPLES], ids=lambda name: Path(name).stem)
def test_every_shipped_suite_reads(name):
    suite = open_suite(name)
    assert suite.requests or suite.designed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "asks for nothing"),
        ("histories = ", "not valid TOML"),
        ("format = 3\nnovelty = 1", "format 3.*Upgrade"),
        ("histries = 3" + BLOCK, "Did you mean histories"),
        ("histories = 0" + BLOCK, "histories: .* greater than or equal to 1, not 0"),
        ("histories = true" + BLOCK, "histories: .*integer"),
        ("traffic = 'calm'" + BLOCK, "scripted, reactive"),
        ("frozen = 'run'" + BLOCK, "leave out requests"),
        (BLOCK + "traffic = 'reactive'", "belongs at the top"),
        ("[requests]\np = 0.9", "double brackets"),
        (BLOCK + "[[requests]]\np = 90", r"requests\[2\]: p must be .* between 0 and 1"),
        (BLOCK + "pet = 1", "exactly one of"),
        (BLOCK + "encounter = 'cutin'", "cut_in"),
        ("[[requests]]\npet = 1\nrisk = 'ttc'", "one risk measure"),
        ("[[requests]]\npet = 99", "from 0 to 4"),
        ("[[requests]]\nrecorded = true\nencounter = 'cut_in'", "recorded future"),
        (BLOCK + "[limits]\nhard_brakes = 0.1", "Did you mean hard_brake"),
        (BLOCK + "[limits]\nnew_off_road = 1", "unknown key"),
        (BLOCK + "[limits]\nhard_brake = 5", "write 0.05 for 5 %"),
        (BLOCK + "[margins]\nhard_brake = nan", "margins.hard_brake"),
        (BLOCK + "[margins]\nhard_brake = -0.1", "margins.hard_brake"),
        (BLOCK + "[planner_args]\nsince = 2024-01-01", "in quotes"),
    ],
)
def test_a_mistake_is_named(suite, text, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        suite(text)


def test_a_byte_order_mark_is_read_and_utf_16_refused(suite):
    assert suite("histories = 5" + BLOCK, "utf-8-sig").histories == 5
    with pytest.raises(InputError, match="Save it as UTF-8"):
        suite(BLOCK, "utf-16")


def test_data_is_found_from_the_files_folder(suite, tmp_path):
    assert suite("data = '../library'" + BLOCK).data == str(tmp_path.parent / "library")


def test_a_recipe_holds_what_decides_the_episodes_however_it_is_spelt(suite):
    recipe = suite("draws = 2\n[filter]\nmin_speed = 20" + BLOCK).recipe()
    assert (
        recipe == suite("[[requests]]\np = [0.9]\ndraws = 2\nfilter.min_speed = 20.0\n[margins]\nswerve = 0").recipe()
    )
    assert recipe != suite("draws = 2\n[filter]\nmin_speed = 21" + BLOCK).recipe()


def test_filters_hold_for_the_chosen_histories(suite):
    library = Library.open()
    text = "histories = 8\n[filter]\nmin_vehicles = 6\nmin_speed = 20" + BLOCK + "filter.max_target = 0.8"
    (near, few), _ = choose_requests(suite(text + BLOCK + "filter = {min_vehicles = 3, max_vehicles = 5}"), library)
    assert len(near.histories) == len(few.histories) == 8
    assert all(each.vehicles >= 6 and library.reference(each).target(0.9) <= 0.8 for each in near.histories)
    assert all(each.vehicles <= 5 and np.hypot(*each.velocities[0, -1]) >= 20 for each in few.histories)


def test_too_few_histories_are_announced_and_none_refused(suite):
    library = Library.open()
    (every,), notices = choose_requests(suite("histories = 999999" + BLOCK), library)
    assert f"only {len(library.histories):,} fit" in notices[-1]
    assert len(every.histories) == len(library.histories)
    with pytest.raises(InputError, match=r"No history.*requests\[1\].*min_speed"):
        choose_requests(suite(BLOCK + "filter.min_speed = 150"), library)
