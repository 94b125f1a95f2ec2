from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.gate.frozen import save_suite
from corner_metadrive.scenario_store import ScenarioFolder, content_hash, read_scenarios, write_scenarios
from corner_metadrive.storage import FORMATS, write_manifest
from tests.scenes import Car, scenario

CUT_IN = scenario(Car(), Car(x=20.1, lane=1, to_lane=0), Car(x=-31.7), p=0.9, draw=2, id=7, recording="3", cluster="c")
SCENARIOS = [
    replace(CUT_IN, encounter="cut_in", tries=np.int64(3), sound=np.False_, physical=True),
    scenario(Car(), Car(x=40, acceleration=-1 / 3), lanes=2),
]


def assert_identical(stored, original):
    if not is_dataclass(original):
        assert np.array_equal(stored, original)
        return
    for field in fields(original):
        assert_identical(getattr(stored, field.name), getattr(original, field.name))


def test_every_field_comes_back_bit_for_bit(tmp_path):
    write_scenarios(tmp_path / "a[1].parquet", SCENARIOS)
    stored = read_scenarios(tmp_path / "a[1].parquet")
    for copy, original in zip(stored, SCENARIOS, strict=True):
        assert_identical(copy, original)
    assert content_hash(stored) == content_hash(SCENARIOS)


def test_the_hash_sees_one_bit_a_label_and_the_order():
    nudged = CUT_IN.positions.copy()
    nudged[1, 100, 0] = np.nextafter(nudged[1, 100, 0], np.inf)
    variants = [[CUT_IN], [replace(CUT_IN, positions=nudged)], [replace(CUT_IN, draw=3)], SCENARIOS, SCENARIOS[::-1]]
    assert len({content_hash(variant) for variant in variants}) == len(variants)


def test_a_frozen_suite_opens_unless_it_was_cut_short(tmp_path):
    path = tmp_path / "scenarios.parquet"
    write_scenarios(path, SCENARIOS)
    with pytest.raises(InputError, match="neither a finished run nor a frozen suite"):
        ScenarioFolder(tmp_path).scenarios()
    write_manifest(tmp_path, "suite", {}, [path.name])
    assert content_hash(ScenarioFolder(tmp_path).scenarios()) == content_hash(SCENARIOS)

    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        ScenarioFolder(tmp_path).scenarios()
    with pytest.raises(InputError, match="damaged"):
        read_scenarios(path)


@pytest.mark.parametrize("p", [0.95, 0.99])
def test_a_suite_of_format_1_says_that_its_tail_was_made_urgent(tmp_path, monkeypatch, p):
    with monkeypatch.context() as patch:
        patch.setitem(FORMATS, "suite", 1)
        save_suite(tmp_path, [replace(scenario(Car(), Car(x=40), p=p), encounter="lead_brake")], [])
    assert ["urgent" in notice for notice in ScenarioFolder(tmp_path).notices] == [True] * (p > 0.95)
