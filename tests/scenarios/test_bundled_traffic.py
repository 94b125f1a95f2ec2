from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from corner_metadrive.recordings.clips import read_clips
from corner_metadrive.scene import DT

pytestmark = pytest.mark.extended


def test_the_command_writes_seeded_traffic_that_reads_as_simulated(tmp_path):
    from scenarios.bundled_traffic.recipe import make_traffic
    from scenarios.bundled_traffic.statistics import measure

    for name in ("first", "second"):
        make_traffic(tmp_path / name, recordings=1, seed=3, workers=1)
    assert (tmp_path / "first/01_tracks.csv").read_bytes() == (tmp_path / "second/01_tracks.csv").read_bytes()

    clips = read_clips(tmp_path / "first")
    assert clips.source.simulated
    assert clips.source.redistributable
    assert "Eclipse SUMO" in clips.source.notice
    assert not any("overlap" in reason or "off the road" in reason for reason in clips.dropped)
    free = measure(tmp_path / "first").row(0, named=True)
    assert free["clips"] == clips.complete.sum() > 500
    assert 1 < free["median time gap, s"] < 3

    # Seen from above with y down, trucks keep to the outer lanes: 2 of 2-4 on the upper road, 8 of 6-8 on the lower.
    trucks = pl.read_csv(tmp_path / "first/01_tracks.csv").filter(pl.col("width") > 10)
    assert dict(trucks.group_by(pl.col("xVelocity") > 0).agg(pl.col("laneId").median()).rows()) == {False: 2, True: 8}


def test_in_a_jam_vehicles_stop_without_reversing_or_sliding(tmp_path):
    from scenarios.bundled_traffic.conditions import JAM_2
    from scenarios.bundled_traffic.recipe import record

    record(tmp_path, 1, replace(JAM_2, duration=60), seed=0)
    velocities = np.concatenate([np.diff(clip.positions, axis=1) / DT for clip in read_clips(tmp_path, limit=100)])
    forward, sideways = velocities.reshape(-1, 2).T
    assert (forward < 0.01).mean() > 0.01
    assert forward.min() >= 0
    assert (np.abs(sideways) <= 0.3 * forward + 0.005).all()


@pytest.mark.parametrize(("x", "y", "touches"), [(9.9, 2.0, True), (10.1, 2.0, False), (9.9, 2.3, False)])
def test_overlap_is_found_past_a_vehicle_in_another_lane(x, y, touches):
    from scenarios.bundled_traffic.motion import has_overlap

    rows = [(0, 0.0, 0.0, 16.0, 2.5), (0, 3.0, 7.0, 4.0, 2.0), (0, x, y, 4.0, 2.0), (1, 0.0, 0.0, 16.0, 2.5)]
    assert has_overlap(pl.DataFrame(rows, schema=["frame", "x", "y", "length", "width"], orient="row")) == touches


@pytest.mark.parametrize("name", ["QUEUE_3", "BREAKDOWN_3"])
def test_flowing_traffic_meets_standing_vehicles(tmp_path, name):
    from scenarios.bundled_traffic import conditions
    from scenarios.bundled_traffic.recipe import record

    record(tmp_path, 1, getattr(conditions, name), seed=0)
    clips = read_clips(tmp_path)
    slowest_ahead = [
        np.diff(clip.positions[1:, -2:, 0])[clip.positions[1:, 0, 0] > 0].min(initial=9) / DT for clip in clips
    ]
    assert any(
        clip.history.velocities[0, -1, 0] > 20 and speed < 1 for clip, speed in zip(clips, slowest_ahead, strict=True)
    )
