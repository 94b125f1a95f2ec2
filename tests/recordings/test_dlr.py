from pathlib import Path

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.scene import DT
from tests.scenes import LANE, Car
from tests.traffic import scripted, write_dlr

A39 = Path(__file__).parents[2] / "data" / "DLR-Highway-Traffic-dataset_v1-1-0.zip"
TIMES = np.arange(0, 900) / 20
# The lanes' shares change along the road, which must not bend the fitted frame.
CARS = [Car(x=-45 * k, to_lane=1 if k % 2 else None, start=8 + 3 * k) for k in range(6)] + [Car(x=-20, lane=1)]


def test_a_bend_is_straightened_in_both_directions(tmp_path):
    traffic = scripted(*CARS, times=TIMES)
    clips = cm.read_clips(write_dlr(tmp_path / "trajectories.csv", traffic, traffic))
    assert "German Aerospace Center" in clips.source.notice
    assert not clips.source.redistributable
    assert clips.table["road"].unique().to_list() == [0, 1]
    for clip in clips[::10]:
        times = (clip.frame + np.arange(175)) * DT  # frame 0 is the first sample, when the first car is at x = 0
        truth = np.array([CARS[id % 1000 - 1].at(times) for id in clip.vehicle_ids])
        # Lanes on a bend differ in length by a third of a percent.
        np.testing.assert_allclose(clip.positions[..., 0], truth[..., 0] - truth[0, 0, 0], rtol=0.004, atol=0.05)
        np.testing.assert_allclose(clip.positions[..., 1], truth[..., 1], atol=0.3)
        np.testing.assert_allclose(clip.history.road.lane_edges, np.arange(3) * LANE, atol=0.15)


def test_the_stretch_with_a_ramp_is_left_out(tmp_path):
    through = [Car(x=-40 * (k // 2), lane=k % 2) for k in range(10)]
    leaving = [Car(x=-20 - 40 * k, to_lane=-1, start=(900 + 40 * k) / 30, change=2) for k in range(2)]
    north, south = scripted(*through, *leaving, times=TIMES), scripted(*through, times=TIMES)
    clips = cm.read_clips(write_dlr(tmp_path / "trajectories.csv", north, south))
    assert [road.lanes for road in clips.roads] == [2, 2]
    assert clips.states[:, 1].min() > 1
    assert clips.dropped["rows at ramps and beyond them"] > 12 * 20 * 3  # the last 3 s of each vehicle


def test_crossing_traffic_is_refused(tmp_path):
    traffic = scripted(*CARS, times=TIMES)
    path = write_dlr(tmp_path / "trajectories.csv", traffic, traffic)
    rows = pl.read_csv(path)
    across = rows.with_columns(
        pl.col("id") + 500, center_easting="center_northing", center_northing=-pl.col("center_easting")
    )
    pl.concat([rows, across]).write_csv(path)
    with pytest.raises(cm.InputError, match="Urban"):
        cm.read_clips(path)


@pytest.mark.extended
def test_the_a39_is_two_straight_lanes_each_way():
    clips = cm.read_clips(A39)
    assert 19_000 < len(clips) < 23_000
    assert 100 < clips.dropped["clips with overlapping boxes"] < 250
    for number, road in enumerate(clips.roads):
        side = clips.take(clips.table["road"] == number)
        y = side.states[:, 1]
        assert np.diff(road.lane_edges) == pytest.approx([3.7, 3.7], abs=0.15)
        assert np.median(np.abs(y - road.lane_centres[road.lane_of(y)])) < 0.25
        assert 1.3 < side.table["pet"].median() < 1.65
    for clip in clips[::200]:
        slopes = np.gradient(clip.history.positions, 2 * DT, axis=1)
        assert np.abs(slopes - clip.history.velocities).mean() < 0.03
