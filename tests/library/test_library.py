import json
import pickle
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import corner_metadrive as cm
from corner_metadrive.cli.app import main
from corner_metadrive.library.realism import geometry, lane_changes, realism_row
from tests.scenes import Car, history, scenario

STORED = Path(__file__).parents[1] / "stored" / "library-1"


def test_the_bundled_library_is_small_simulated_and_has_two_separate_pools(bundled, capsys):
    dev, test = bundled.pool("dev"), bundled.histories
    assert sum(file.stat().st_size for file in bundled.path.iterdir()) < 15e6
    assert min(len(dev), len(test)) >= 1000
    assert set(dev.clips.table["recording"]).isdisjoint(test.clips.table["recording"])
    assert (test[17].id, dev[0].id) == (17, len(test))
    assert bundled.history(dev[5].id).key == dev[5].key
    with pytest.raises(SystemExit, match="0"):
        main(["inspect"])
    assert capsys.readouterr().out.startswith("Simulated traffic")
    assert pickle.loads(pickle.dumps(bundled)).id == bundled.id


def test_a_sample_is_seeded_and_balanced(bundled):
    sample = bundled.sample(96)
    assert Counter(np.searchsorted([5, 8], [h.vehicles for h in sample])) == {0: 32, 1: 32, 2: 32}
    assert len({(h.recording, h.ego, np.searchsorted([5, 8], h.vehicles)) for h in sample}) == 96
    assert len({h.recording for h in sample}) > 0.8 * bundled.histories.clips.table["recording"].n_unique()
    assert (
        [h.id for h in bundled.sample(10)] == [h.id for h in sample[:10]] != [h.id for h in bundled.sample(10, seed=1)]
    )
    with pytest.raises(cm.InputError, match="Ask for fewer"):
        bundled.sample(10**6)
    with pytest.raises(cm.InputError, match="no history -1"):
        bundled.history(-1)


def test_a_history_from_elsewhere_is_never_scored_silently(bundled):
    stranger = history(Car(), Car(x=41), Car(x=-37), id=3)
    with pytest.warns(UserWarning, match="NOT calibrated"):
        assert bundled.generate(stranger, 0.5).request_met
    with pytest.raises(cm.InputError, match="no recorded future"):
        bundled.recorded(stranger)


def test_score_judges_an_outside_future(bundled):
    made = bundled.generate(bundled.sample(1, encounter="follower")[0], 0.7)
    assert bundled.score(made.history, made.positions.tolist(), 0.7).request_met
    assert bundled.score(made.history, made.positions, 0.2).request_met is False
    with pytest.raises(cm.InputError, match="Frame 0"):
        bundled.score(made.history, made.positions + 40, 0.7)
    with pytest.raises(cm.InputError, match="must have 175 frames"):
        bundled.score(made.history, made.positions[:, :100], 0.7)


def test_slips_in_calls_get_a_message(bundled):
    with pytest.raises(cm.InputError, match="Expected a History"):
        bundled.recorded(17)
    with pytest.raises(cm.InputError, match="Expected a list"):
        bundled.generate_many(bundled.histories[0], 0.5)
    with pytest.raises(cm.InputError, match="empty"):
        cm.Library.open("")


def test_the_tail_notice_counts_held_out_egos(bundled):
    assert bundled.tail_notices([0.9, 0.96]) == []
    assert "beyond what the data can support" in bundled.tail_notices([0.99999])[0]


def test_generating_leaves_the_users_random_numbers_alone():
    state, library = torch.get_rng_state(), cm.Library.open()
    library.generate(library.histories[0], 0.5)
    assert torch.equal(state, torch.get_rng_state())


def test_realism_figures_on_hand_built_futures():
    steady, braking = scenario(Car(), Car(x=99)), scenario(Car(acceleration=-4.2), Car(x=99))
    row = realism_row([braking], [steady])
    assert (row["w1_ax"], row["w1_speed"], row["harsh_braking"]) == pytest.approx((2.1, 4.2 * 3.4 / 2, 0.5))
    faulty = scenario(Car(), Car(x=40, speed=35), Car(x=60), Car(x=-30, lane=2, to_lane=3, speed=0))
    assert {name for name, found in geometry(faulty).items() if found} == {
        "background_overlap",
        "road",
        "road_new",
        "sliding",
    }
    assert geometry(replace(steady, positions=steady.positions[:, ::-1]))["reversing"]
    counts = lane_changes([scenario(Car(), Car(x=30, lane=1, to_lane=0, start=start)) for start in (0, 3.9)])
    assert (counts["witness_centre"], counts["witness_complete"], counts["ego_centre"]) == (2, 1, 0)


def test_a_library_of_format_1_opens_whole():
    library, expected = cm.Library.open(STORED), json.loads((STORED.parent / "library-1.json").read_text())
    histories = [*library.histories, *library.pool("dev")]
    assert [library.recorded(each).value for each in histories] == pytest.approx(expected["recorded"], abs=1e-9)
    assert [library.reference(each).target(0.7) for each in histories] == pytest.approx(expected["targets"], abs=1e-6)
    assert library.generate(histories[0], 0.7).request_met


def test_a_library_of_format_2_opens_whole():
    library, expected = (
        cm.Library.open(STORED.with_name("library-2")),
        json.loads((STORED.parent / "library-2.json").read_text()),
    )
    moments = library.levels.moments
    assert [library.recorded(each).value for each in library.histories] == pytest.approx(expected["recorded"], abs=1e-9)
    assert [cm.demand(moments[row], moments.future(row)) for row in range(len(moments))] == pytest.approx(
        expected["demands"], abs=2e-3
    )
    assert library.exposure.level(2) == expected["level"]
    assert library.tally("test")["moments"].sum() == expected["moments"]
    assert library.generate(library.sample(1, demand=2)[0], demand=2).request_met


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("library.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "Upgrade"),
        ("library.json", lambda content: content[:200], "damaged"),
        ("library.json", lambda content: content.replace(b'"steps": 6', b'"steps": 7'), "damaged"),
        ("library.json", None, "no library.json"),
        ("weights.safetensors", lambda content: content[:-9], "truncated"),
        ("test-states.parquet", lambda content: content[:99] + b"?" + content[100:], "changed"),
        ("dev-clips.parquet", None, "missing"),
    ],
)
def test_a_newer_or_damaged_library_gets_a_clear_message(tmp_path, name, change, message):
    file = shutil.copytree(STORED, tmp_path / "library") / name
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(cm.InputError, match=message):
        cm.Library.open(file.parent)
