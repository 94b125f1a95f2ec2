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
        ('{"edges": [0, 4]}', "neither lane_edges nor a centre_line"),
        ("[0, 4", "Invalid JSON"),
        ('{"centre_line": [[0, 0]]}', "centre_line must be"),
        ('{"centre_line": [[0, 0], [NaN, 9]]}', "centre_line"),
        ('{"centre_line": [[0, 900], [400, 900]]}', "no vehicle is near"),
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


SLIPS = {
    "a lost row": lambda rows: rows.filter(~ONCE),
    "a gap of 1 s": lambda rows: rows.filter(~(SECOND & pl.col("time").is_between(2.05, 2.95))),
    "NaN": lambda rows: rows.with_columns(y=pl.when(ONCE).then(np.nan).otherwise("y")),
    "a stray position": lambda rows: rows.with_columns(pl.col("x") + 30 * ONCE),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_short_gap_is_filled_and_counted(tmp_path, slip):
    clips = read(tmp_path, SLIPS[slip](scripted(*CARS, times=TIMES)))
    assert (len(clips), clips.mended) == (3, {"gaps of up to 1 s filled": 1})
    np.testing.assert_allclose(clips[0].positions, [car.at(np.arange(175) * DT) for car in CARS], atol=0.02)


def test_two_rows_of_one_vehicle_at_one_time_make_no_second_vehicle(tmp_path):
    rows = scripted(*CARS, times=TIMES)
    clips = read(tmp_path, pl.concat([rows, rows.filter(SECOND).with_columns(pl.col("x") + 0.3)]))
    assert clips.table["vehicles"].to_list() == [3, 3, 3]
    assert clips.dropped["rows that put a vehicle in two places at one time"] == len(TIMES)


BREAKS = {
    "a gap of 1.2 s": (lambda rows: rows.filter(~(SECOND & pl.col("time").is_between(9.55, 10.65))), 12),
    "a new id": (lambda rows: rows.with_columns(pl.col("id") + 7 * (SECOND & (pl.col("time") > 9.55))), 11),
    "a jump": (lambda rows: rows.with_columns(pl.col("y") + LANE * (SECOND & (pl.col("time") > 9.55))), 11),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_a_track_is_cut_at_a_long_gap_or_a_jump_and_no_clip_bridges_or_lacks_it(tmp_path, fault):
    change, again = BREAKS[fault]
    cars = Car(), Car(x=40), Car(x=-40), Car(x=-20, lane=2)
    clips = read(tmp_path, change(scripted(*cars, times=np.arange(211) / 10)))
    own = clips.table.filter(ego=1)
    assert (own["frame"] // 25).to_list() == [1, 2, 3, 4, *range(again, 15)]  # until the ego gets to the cut
    assert set(own["vehicles"]) == {4}
    assert clips.mended == {"tracks cut at a jump, a new id or a gap of over 1 s": 1}


def test_a_flicker_of_the_tracker_costs_no_clip(tmp_path):
    clips = read(
        tmp_path, scripted(*CARS, Car(x=-50), times=TIMES).filter(~SECOND | pl.col("time").is_between(0.8, 1.2))
    )
    assert (len(clips), clips.dropped["tracks too short to hold a history"]) == (3, 1)


def test_when_every_track_is_faulty_the_counts_remain(tmp_path):
    clips = read(tmp_path, scripted(*CARS, times=TIMES).filter(pl.col("time") < 0.5))
    assert (list(clips), clips.dropped) == ([], {"tracks too short to hold a history": 3})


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
        ([pl.col("x", "y") - pl.col("x", "y").first().over("time")], "relative to a moving car"),
        ([pl.col("x") / 70_000 + 10.6, pl.col("y") / 111_000 + 52.3], "degrees"),
        ([pl.lit("11/14/2023 22:13").alias("time")], "neither seconds nor a time"),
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
