"""What a fit gathers from all of its traffic, against counting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.library import fitting, gathering
from corner_metadrive.library.packing import pack, unpack
from tests.scenes import Car, scenario
from tests.traffic import write_recordings


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("highD") / "data")


@pytest.fixture(scope="module")
def counted(recordings):
    clips = cm.read_clips(recordings)
    return clips, np.array([cm.demand(clip.history, clip.positions) for clip in clips])


def gathered(recordings):
    found = gathering.Gathering()
    return found, fitting.read_roles(recordings, "auto", 0, gathering=found)


def test_rarity_counts_every_moment_even_beyond_the_fits_limit(recordings, counted, monkeypatch):
    clips, demands = counted
    monkeypatch.setattr(fitting, "MOST_CLIPS", len(clips) * 9 // 10)
    found, parts = gathered(recordings)
    exposure = found.exposure()
    assert sum(map(len, parts.values())) < 0.95 * len(clips)
    for level in np.linspace(0.05, exposure.demands[-1], 7):
        assert exposure.rarity(level) == pytest.approx(1 / (demands >= level).mean(), rel=0.08)
    assert clips.table.filter(demands >= exposure.demands[-1]).n_unique(["recording", "ego"]) == 20


def test_a_thin_sample_keeps_the_top_and_its_weights_give_back_the_traffic(recordings, counted, monkeypatch):
    clips, demands = counted
    for name, value in (("BY_DEMAND", 40), ("BY_CONFLICT", 10), ("ANY", 200)):
        monkeypatch.setattr(gathering, name, value)
    found, _ = gathered(recordings)
    moments = found.moments({"test": clips})
    assert len(moments) < len(clips) / 3
    assert moments["demand"].sort()[-40:].to_list() == sorted(demands)[-40:]
    for level in np.quantile(demands, [0, 0.8, 0.95]):
        weight = moments.filter(moments["demand"] >= level)["weight"].sum()
        assert weight == pytest.approx((demands >= level).sum(), rel=0.2)


def test_the_env_and_the_gate_share_no_vehicle(recordings, counted):
    clips, _ = counted
    found, parts = gathered(recordings)
    members = {(c.history.recording, c.history.ego, c.frame): c.vehicle_ids for c in clips}
    sides = {name: {(c.history.recording, v) for c in parts[name] for v in c.vehicle_ids} for name in ("dev", "test")}
    moments = found.moments(parts)
    for split, *key in moments.select("split", "recording", "ego", "frame").iter_rows():
        sides[split].update((key[0], vehicle) for vehicle in members[tuple(key)])
    assert set(moments["split"]) == {"dev", "test"}
    assert sides["dev"].isdisjoint(sides["test"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-120, 120), st.floats(0, 60), st.floats(-8, 3), st.floats(0, 6))
def test_packed_tracks_come_back_within_centimetres_even_from_a_sudden_brake(x, speed, acceleration, start):
    made = scenario(Car(), Car(x=x, speed=speed, acceleration=acceleration, start=start, lane=2, to_lane=1))
    past = np.concatenate([made.history.positions, made.history.velocities], axis=-1)
    again, future = unpack(pack(past, made.positions))
    assert np.abs(again - past).max() <= 5.1e-4
    assert np.abs(future - made.positions).max() < 0.04
    assert np.array_equal(future[:, 0], again[:, -1, :2])
