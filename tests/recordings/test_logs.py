"""One known traffic, written as loggers write it, gives the clips of its clean log."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.scene import DT
from tests.scenes import LANE, Car
from tests.traffic import on_map, scripted, steady, write_plain

TIME, UTM = pl.col("time"), (614_000.0, 5_793_000.0)
TRAFFIC = steady()


def read(folder, traffic, road=None, name="log.parquet"):
    if road:
        (folder / "road.json").write_text(json.dumps(road))
    return cm.read_clips(write_plain(folder / name, traffic))


def noisy(traffic, metres):
    x, y = np.random.default_rng(0).normal(0, metres, (2, len(traffic)))
    return traffic.with_columns(pl.col("x") + x, pl.col("y") + y)


def jittered(traffic, seconds):
    frame = traffic["time"].rank("dense").to_numpy()
    return traffic.with_columns(TIME + np.random.default_rng(0).uniform(-seconds, seconds, frame.max() + 1)[frame])


def with_lost_frames(traffic, share):
    inner = traffic["time"].unique().sort()[1:-1]  # without its last frame, a log is shorter, and has fewer clips
    return traffic.filter(~TIME.is_in(inner.sample(fraction=share, seed=0).to_list()))


def dated(traffic):
    return traffic.with_columns(pl.from_epoch(((TIME + 1.7e9) * 1e6).round().cast(int), "us"))


def accelerations(positions):
    return np.diff(positions, 2, axis=-2) / DT**2


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(tmp_path_factory.mktemp("clean"), TRAFFIC)


def assert_alike(clips, clean):
    assert len(clips) == pytest.approx(len(clean), rel=0.03)
    assert clips.table["pet"].median() == pytest.approx(clean.table["pet"].median(), abs=0.01)
    assert clips.roads[0].lane_edges == pytest.approx(np.arange(4) * LANE, abs=0.25)
    futures = np.concatenate([clip.positions for clip in clips[::7]])
    assert np.abs(accelerations(futures)).max() < 0.7
    assert np.ptp(futures[..., 1], axis=1).max() < 0.5  # they sway by 0.16 m


FORMS = {
    "a bend of 5 km": partial(on_map, radius=5000),
    "a bend of 700 m to the right": partial(on_map, radius=-700),
    "an axis that is 0.5 degrees off": partial(on_map, degrees=0.5),
    "an axis that is 0.15 degrees off": partial(on_map, degrees=-0.15),
    "westwards": partial(on_map, degrees=180),
    "map coordinates": partial(on_map, radius=2000, degrees=100, origin=UTM),
    "jitter": partial(jittered, seconds=0.02),
    "noise": partial(noisy, metres=0.05),
    "much noise": partial(noisy, metres=0.15),
    "decimetres": lambda rows: rows.with_columns(pl.col("x", "y").round(1)),
    "lost frames": partial(with_lost_frames, share=0.1),
    "reused ids": lambda rows: rows.with_columns(pl.col("id") % 9),
    "one id": lambda rows: rows.with_columns(id=0),
    "positions held by a faster logger": lambda rows: pl.concat(rows.with_columns(TIME + k / 50) for k in range(5)),
    "times of day over midnight": lambda rows: dated(rows.with_columns(TIME + 6380)).with_columns(TIME.dt.time()),
    "datetimes": dated,
    "datetimes with a zone": lambda rows: dated(rows).with_columns(TIME.dt.replace_time_zone("Europe/Berlin")),
    "durations": lambda rows: dated(rows).with_columns(TIME - TIME.min()),
    "times of day": lambda rows: dated(rows).with_columns(TIME.dt.time()),
}


@pytest.mark.parametrize("edges", [None, [0, LANE, 2 * LANE, 3 * LANE]], ids=["inferred", "given"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_logs_clips(tmp_path, clean, form, edges):
    assert_alike(read(tmp_path, FORMS[form](TRAFFIC), edges and {"lane_edges": edges}), clean)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    radius=st.floats(1000, 20_000), degrees=st.floats(-180, 180), noise=st.floats(0.01, 0.1),
    jitter=st.floats(0, 0.015), lost=st.floats(0, 0.05), ids=st.integers(10, 60),
)  # fmt: skip
def test_so_do_all_faults_at_once(tmp_path_factory, clean, radius, degrees, noise, jitter, lost, ids):
    traffic = jittered(with_lost_frames(noisy(on_map(TRAFFIC, radius, degrees, UTM), noise), lost), jitter)
    assert_alike(read(tmp_path_factory.mktemp("log"), dated(traffic).with_columns(pl.col("id") % ids)), clean)


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S%.3fZ", "%Y-%m-%d %H:%M:%S%.f+01:00", "%F %T,%3f", "%T%.3f"])
def test_times_may_be_iso_text(tmp_path, clean, form):
    assert_alike(read(tmp_path, dated(TRAFFIC).with_columns(TIME.dt.strftime(form)), name="log.csv"), clean)


def test_a_clean_log_is_not_mended(clean):
    assert clean.mended == {}
    clip = clean[0]
    for id, track in zip(clip.vehicle_ids, clip.positions, strict=True):
        rows = TRAFFIC.filter(TIME.is_between(clip.frame * DT - 1e-6, clip.frame * DT + 1.01), id=id)[::2]
        np.testing.assert_allclose(np.diff(track[:26:5], axis=0), np.diff(rows["x", "y"], axis=0), atol=2e-4)


@pytest.mark.parametrize(("noise", "error"), [(0, 0.005), (0.02, 0.05), (0.05, 0.1), (0.15, 0.3)])
def test_a_hard_brake_survives(tmp_path, noise, error):
    cars = Car(), Car(x=-40, lane=1), Car(x=60, acceleration=-8, start=4)
    clips = read(tmp_path, noisy(scripted(*cars, times=np.arange(-20, 100) / 10), noise))
    clip = next(clip for clip in clips if clip.frame == 25 and clip.history.ego == 2)
    truth, found = cars[2].at(np.arange(175) * DT)[:, 0], clip.positions[2, :, 0]
    assert np.abs(found - truth - np.mean(found - truth)).max() < error
    speeds = np.diff(found[::5]) / 0.2
    assert -np.diff(speeds).min() / 0.2 == pytest.approx(8, rel=0.12)
    assert ("noisy tracks smoothed" in clips.mended) == (noise > 0)


@pytest.mark.parametrize("spacing", [1, 60])
def test_a_given_centre_line_is_the_frame(tmp_path, spacing):
    place = partial(on_map, radius=600, degrees=40, origin=UTM)
    line = place(pl.DataFrame({"x": np.arange(-60.0, 481, spacing), "y": 0.0})).rows()

    straight = read(tmp_path, TRAFFIC, {"lane_edges": [0, LANE, 2 * LANE, 3 * LANE]})
    clips = read(tmp_path, place(TRAFFIC), {"centre_line": line, "lane_edges": [0, LANE, 2 * LANE, 3 * LANE]})
    assert clips.table.drop("pet").equals(straight.table.drop("pet"))
    np.testing.assert_allclose(clips[100].positions, straight[100].positions, atol=0.02)


def test_a_straight_of_two_points_before_a_bend_stays_straight(tmp_path, clean):
    bend = on_map(pl.DataFrame({"x": np.arange(0.0, 300, 25), "y": 0.0}), radius=500, origin=(430, 0)).rows()
    clips = read(tmp_path, TRAFFIC, {"centre_line": [(-170, 0), *bend], "lane_edges": [0, LANE, 2 * LANE, 3 * LANE]})
    assert_alike(clips, clean)
    assert clips.mended == {}


def test_where_two_of_three_change_lane_together_the_road_does_not(tmp_path):
    cars = Car(to_lane=1, start=20), Car(x=-40, to_lane=1, start=21.3), Car(x=90, speed=27, length=15, width=2.5)
    clips = read(tmp_path, on_map(scripted(*cars, times=np.arange(450) / 10), 2000, 20, UTM))
    moves = {id: max(np.ptp(clip.positions[0, :, 1]) for clip in clips if clip.history.ego == id) for id in (1, 3)}
    assert moves == pytest.approx({1: LANE, 3: 0}, abs=0.4)


def test_nor_does_a_straight_one_with_given_lanes_where_all_do(tmp_path):
    cars = [Car(x=-40 * k, to_lane=1, start=10 + 4 * k / 3) for k in range(4)]
    clips = read(tmp_path, scripted(*cars, times=np.arange(250) / 10), {"lane_edges": [0, LANE, 2 * LANE]})
    assert (clips.mended, np.ptp(clips.states[:, 1])) == ({}, pytest.approx(LANE))


def test_rounded_times_are_refused(tmp_path):
    with pytest.raises(cm.InputError, match="times were rounded"):
        read(tmp_path, steady(rate=25).with_columns(TIME.round(1)))


def test_both_directions_of_a_map_are_two_carriageways(tmp_path, clean):
    back = on_map(TRAFFIC, degrees=180, origin=(420, 26)).with_columns(pl.col("id") + 1000)
    both = on_map(pl.concat([TRAFFIC, back]), radius=3000, degrees=30, origin=UTM)
    clips = read(tmp_path, both)
    for road in range(2):
        assert_alike(clips.take(clips.table["road"] == road), clean)
    with pytest.raises(cm.InputError, match="two directions"):
        read(tmp_path, both, {"lane_edges": [0, LANE, 2 * LANE, 3 * LANE]})


def test_a_vehicle_that_stands_on_a_bend_stays_in_its_scenes(tmp_path):
    broken_down = scripted(Car(x=150, lane=-1, speed=0), times=np.arange(401) / 10).with_columns(id=999)
    clips = read(tmp_path, on_map(pl.concat([TRAFFIC, broken_down], how="vertical_relaxed"), radius=1500))
    assert (clips.vehicle_ids == 999).sum() > len(clips) / 2


def test_an_empty_lane_that_could_be_on_either_side_of_a_bends_traffic_is_left_out(tmp_path):
    clips = read(tmp_path, on_map(TRAFFIC, 2000, 70, UTM), {"lane_edges": [k * LANE for k in range(5)]})
    assert clips.roads[0].lanes == 3
    with pytest.raises(cm.InputError, match="keep to 3 lanes, which do not fit the 2"):
        read(tmp_path, on_map(TRAFFIC, 2000), {"lane_edges": [0, LANE, 2 * LANE]})
