"""The plain track table, and the checks that every reader shares."""

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.recordings import tracks
from corner_metadrive.scene import DT
from tests.scenes import LANE, Car
from tests.traffic import scripted, simulated, write_plain

CARS = (Car(), Car(x=40, acceleration=-0.5), Car(x=-10, lane=1, speed=32, to_lane=2, start=1))
TIMES = np.arange(0, 85) / 10
FAR_AHEAD = [Car(x=500 + 40 * k, lane=k) for k in range(3)]


def read(tmp_path, traffic, lanes=3, name="log.csv"):
    return cm.read_clips(write_plain(tmp_path / name, traffic, lanes))


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
@pytest.mark.parametrize("rate", [5, 10, 25, 30])
def test_any_rate_and_clock_is_resampled_by_time(tmp_path, name, rate):
    times = np.arange(-1, 9 * rate - 2) / rate + np.random.default_rng(0).integers(-3, 4, 9 * rate - 1) / 1000
    traffic = scripted(*CARS, times=times.round(3)).with_columns(pl.col("time") + 1_700_000_000)
    clip = read(tmp_path, traffic, name=name)[0]
    assert clip.frame == 25 * 1_700_000_001
    np.testing.assert_allclose(clip.positions, [car.at(np.arange(175) * DT) for car in CARS], atol=5e-3)
    np.testing.assert_allclose(clip.history.velocities[:, -1], [[30, 0], [30, 0], [32, 0]], atol=0.04)


def test_a_vehicle_that_stops_does_not_roll_back(tmp_path):
    cars = [Car(x=20 * k, speed=8, acceleration=-3) for k in range(3)]
    clips = read(tmp_path, scripted(*cars, times=np.arange(18) / 2))
    assert np.diff(clips[0].positions[..., 0]).min() == 0
    assert clips.states[:, 2].min() == 0


@pytest.mark.parametrize("lanes", [1, 2, 4])
def test_lanes_are_inferred_wherever_y_starts(tmp_path, lanes):
    clips = read(tmp_path, simulated(lanes, 40, 9, lanes).with_columns(pl.col("y") - 31.7), lanes=None)
    np.testing.assert_allclose(clips.roads[0].lane_edges, np.arange(lanes + 1) * LANE, atol=0.3)
    assert np.median(clips.states[:, 1] % LANE) == pytest.approx(LANE / 2, abs=0.2)


def test_an_unused_lane_between_two_used_ones_is_a_lane(tmp_path):
    clips = read(tmp_path, scripted(Car(), Car(x=40), Car(lane=2), times=TIMES), lanes=None)
    assert clips.roads[0].lane_edges == pytest.approx(np.arange(4) * LANE)


def test_a_tables_own_road_comes_before_the_folders(tmp_path):
    (tmp_path / "log.road.json").write_text('{"lane_edges": [12, 8, 4, 0, -3]}')
    clip = read(tmp_path, scripted(*CARS, times=TIMES))[0]
    assert clip.history.road.lane_edges.tolist() == [0, 3, 7, 11, 15]
    assert clip.positions[0, 0, 1] == 3 + LANE / 2


@pytest.mark.parametrize(
    ("road", "message"),
    [
        ('{"edges": [0, 4]}', "lane_edges Field required"),
        ("[0, 4", "Invalid JSON"),
        ('{"lane_edges": []}', "1 to 8 lanes"),
        ('{"lane_edges": [0, 12, 24]}', "not feet"),
        ('{"lane_edges": [0, -4, -8]}', "outside the lane edges"),
    ],
)
def test_a_wrong_road_is_refused(tmp_path, road, message):
    (tmp_path / "road.json").write_text(road)
    with pytest.raises(cm.InputError, match=message):
        read(tmp_path, scripted(*CARS, times=TIMES), lanes=None)


@pytest.mark.parametrize(
    ("ids", "expected"), [(["truck", "bus", "car"], [1, 2, 3]), ([2**60 + k for k in range(3)],) * 2]
)
def test_ids_may_be_names_or_very_large(tmp_path, ids, expected):
    traffic = scripted(*CARS, times=TIMES).with_columns(pl.col("id").replace_strict([1, 2, 3], ids))
    assert read(tmp_path, traffic).table["ego"].to_list() == expected


SECOND = pl.col("id") == 2
ONCE = SECOND & (pl.col("time") == 3)
FAULTS = {
    "tracks with a gap": lambda rows: rows.filter(~ONCE),
    "tracks with a missing value or NaN": lambda rows: rows.with_columns(y=pl.when(ONCE).then(np.nan).otherwise("y")),
    "tracks with a jump": lambda rows: rows.with_columns(pl.col("y") + LANE * (SECOND & (pl.col("time") > 3))),
    "tracks in two places at one time": lambda rows: pl.concat([rows, rows.filter(ONCE).with_columns(pl.col("x") + 1)]),
    "tracks that drive backwards": lambda rows: rows.with_columns(
        x=pl.when(SECOND).then(-pl.col("x") + 80).otherwise("x")
    ),
    "tracks with an impossible size": lambda rows: rows.with_columns(pl.col("width") * ~SECOND),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_faulty_track_is_dropped_with_the_clips_that_would_lack_it(tmp_path, reason):
    clips = read(tmp_path, FAULTS[reason](scripted(*CARS, Car(x=-50), *FAR_AHEAD, times=TIMES)))
    assert clips.table["ego"].to_list() == [5, 6, 7]
    assert (clips.dropped[reason], clips.dropped["clips that would lack a dropped track"]) == (1, 3)


def test_a_flicker_of_the_tracker_costs_no_clip(tmp_path):
    clips = read(
        tmp_path, scripted(*CARS, Car(x=-50), times=TIMES).filter(~SECOND | pl.col("time").is_between(0.8, 1.2))
    )
    assert (len(clips), clips.dropped["tracks too short to hold a history"]) == (3, 1)


def test_when_every_track_is_faulty_the_counts_remain(tmp_path):
    clips = read(tmp_path, scripted(*CARS, times=TIMES).filter(pl.col("time") != 3))
    assert (list(clips), clips.dropped) == ([], {"tracks with a gap": 3})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([pl.col("x", "y", "length", "width") / 0.3048], "feet"),
        ([pl.col("x") / 0.3048], "feet"),
        ([pl.col("y") / 0.3048], "feet"),
        ([pl.col("length").alias("width"), pl.col("width").alias("length")], "swapped"),
        ([pl.col("length", "width") / 2], "whole sizes"),
        ([pl.col("time") * 1000], "time in seconds"),
        ([pl.col("time") + 1e9 * SECOND], "31 days"),
        ([pl.col("x") * (1 - 2 * SECOND)], "one direction"),
        ([pl.col("y") + pl.col("x") / 10], "straight"),
        ([pl.lit(None).alias("y")], "no values for 'y'"),
        ([pl.lit("1.72828E+15").alias("id")], "spreadsheet"),
    ],
)
def test_wrong_units_and_axes_are_caught(tmp_path, columns, message):
    with pytest.raises(cm.InputError, match=f"log.csv.*{message}"):
        read(tmp_path, scripted(*CARS, times=TIMES).with_columns(columns), lanes=None)


def test_too_many_rows_at_25_hz_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "MAX_ROWS", 600)
    with pytest.raises(cm.InputError, match="633 rows at 25 Hz"):
        read(tmp_path, scripted(*CARS, times=TIMES))
