from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.studies.estimate import EDGES, STRATA, Estimate, estimate, weigh
from tests.traffic import write_recordings

HISTORIES = 2000


def episodes(natural, brakes_generated, brakes_recorded):
    """A planner that brakes hard beyond some percentile, and does nothing else of note."""
    generated = np.random.default_rng(1).uniform(EDGES[:-1], EDGES[1:], (HISTORIES, len(STRATA))).T.ravel()
    percentile, history = np.concatenate([generated, natural]), np.tile(np.arange(HISTORIES), len(STRATA) + 1)
    return pl.DataFrame(
        {
            "request": np.repeat([*STRATA, "recorded"], HISTORIES),
            "p": [*generated, *[None] * HISTORIES],
            "history": history,
            "cluster": history % 40,
            "generated_percentile_low": percentile,
            "generated_percentile_high": percentile,
            "hard_brake": np.concatenate([generated > brakes_generated, natural > brakes_recorded]),
        }
    ).with_columns(
        status=pl.lit("ok"),
        collision=pl.lit("none"),
        pet=2.0,
        request_met=True,
        **dict.fromkeys(("rear_collision", "at_fault", "avoidable", "off_road", "scripted_crash"), False),
    )


def outcome(table):
    found = Estimate(*weigh(table), SimpleNamespace(episodes=table, notices=[], planner="planner"))
    return {row["event"]: row for row in found.rates.iter_rows(named=True)}, str(found)


UNIFORM = (np.arange(HISTORIES) + 0.5) / HISTORIES


def test_oversampling_the_tail_does_not_inflate_the_rate():
    rates, _ = outcome(episodes(UNIFORM, 0.97, 0.97))
    assert 0.028 < rates["hard_brake"]["low"] < 0.03 < rates["hard_brake"]["high"] < 0.032
    assert rates["hard_brake"]["check"] == "agrees"
    assert (rates["collision"]["rate"], rates["collision"]["check"]) == (0, "too rare")
    assert rates["collision"]["high"] == pytest.approx(3.69 / HISTORIES, rel=0.01)


@pytest.mark.parametrize(
    ("table", "causes"),
    [
        (episodes(0.5 + UNIFORM / 2, 0.9, 0.9), ["-10.00 from calibration", "+0.00 from futures"]),
        (episodes(UNIFORM, 0.9, 0.95), ["+0.00 from calibration", "+5.00 from futures", "most at p=0.9-0.95"]),
    ],
)
def test_a_disagreement_is_said_and_traced(table, causes):
    rates, text = outcome(table)
    assert rates["hard_brake"]["check"] == "DISAGREES"
    assert all(cause in text for cause in causes)


@pytest.mark.extended
def test_an_estimate_drives_each_stratum_and_all_the_recorded_futures(tmp_path, monkeypatch):
    monkeypatch.setenv("CORNER_CACHE", str(tmp_path / "cache"))
    write_recordings(tmp_path / "recordings", recordings=2, vehicles=10)
    library = cm.Library.open(tmp_path / "recordings", models="bundled")
    found = estimate(data=library, histories=20, sim="batched", workers=1, progress=False)
    counts = dict(found.run.episodes["request"].value_counts().iter_rows())
    assert counts == {"recorded": len(library.histories), **dict.fromkeys(STRATA, 20)}
    recorded = found.run.episodes.filter(request="recorded")
    assert found.rates.filter(event="pet_under_1s")["recorded"].item() == pytest.approx((recorded["pet"] < 1).mean())
    assert "NOT calibrated" in str(found)
