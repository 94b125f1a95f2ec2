"""A scenario's road has the lanes that go through, and no others."""

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from tests.scenes import LANE, Car
from tests.traffic import scripted, simulated, steady, write_highd, write_plain

X, Y = pl.col("x"), pl.col("y")
TRAFFIC = steady(seconds=80)
TIMES = np.arange(801) / 10


def lanes(tmp_path, traffic, given=None):
    return cm.read_clips(write_plain(tmp_path / "log.parquet", traffic, given)).roads[0].lanes


def with_cars(traffic, *cars):
    added = scripted(*cars, times=TIMES).with_columns(pl.col("id") + 1000).filter(X.is_between(0, 420))
    return pl.concat([traffic, added])


@pytest.mark.parametrize("given", [None, 3])
@pytest.mark.parametrize("lane", [0, 2])
@pytest.mark.parametrize("there", [(0, 230), (150, 420), (120, 330)])
def test_an_outer_lane_that_begins_or_ends_is_no_part_of_the_road(tmp_path, given, lane, there):
    traffic = TRAFFIC.filter((lane != Y // LANE) | X.is_between(*there))
    assert lanes(tmp_path, traffic, given) == 2


def test_a_quiet_on_ramps_vehicles_merge_from_beside_the_road(tmp_path):
    merging = [Car(x=-500 * k, speed=25, to_lane=1, start=20 * k + 4) for k in range(1, 4)]
    clips = cm.read_clips(write_plain(tmp_path / "log.csv", with_cars(TRAFFIC.filter(Y > LANE), *merging), 3))
    starts = np.concatenate([clip.positions[:, 0, 1] for clip in clips])
    assert (clips.roads[0].lanes, starts.min()) == (2, pytest.approx(-LANE / 2, abs=0.01))
    assert min(clip.positions[0, :, 1].min() for clip in clips) >= 0


@pytest.mark.parametrize("lane", [-1, 3])
def test_one_vehicle_shows_an_outer_lane(tmp_path, lane):
    assert lanes(tmp_path, with_cars(TRAFFIC, Car(x=-300, lane=lane, speed=35))) == 4


def test_cars_on_the_hard_shoulder_show_none(tmp_path):
    assert lanes(tmp_path, with_cars(TRAFFIC, *(Car(x=x, lane=-1, speed=0) for x in (200, 230)))) == 3


def test_a_few_who_overtake_and_pull_in_do_not_end_a_given_lane(tmp_path):
    overtaking = [Car(x=-600 * k, lane=2, to_lane=1, start=20 * k + 3) for k in range(1, 4)]
    assert lanes(tmp_path, with_cars(TRAFFIC.filter(Y < 2 * LANE), *overtaking), 3) == 3


def test_nor_does_a_breakdown_that_everyone_drives_round(tmp_path):
    swerving = [Car(x=-90 * k, to_lane=1, start=3 * k + 3) for k in range(24)]
    assert lanes(tmp_path, with_cars(TRAFFIC.filter(Y > 2 * LANE), Car(x=300, speed=0), *swerving), 3) == 3


@pytest.mark.parametrize("seed", range(6))
def test_nor_does_a_platoon_whose_lanes_get_unequally_far(tmp_path, seed):
    assert lanes(tmp_path, simulated(seed, 30, 25), 3) == 3


@pytest.mark.parametrize(("location", "upper_lanes"), [(6, 3), (1, 4)])
def test_highds_on_ramp_is_known_by_its_location(tmp_path, location, upper_lanes):
    traffic = scripted(*(Car(lane=k) for k in range(4)))
    meta = write_highd(tmp_path, 58, upper=traffic, lower=traffic, lanes=4).with_name("58_recordingMeta.csv")
    pl.read_csv(meta).with_columns(locationId=location).write_csv(meta)
    clips = cm.read_clips(tmp_path)
    assert [road.lanes for road in clips.roads] == [upper_lanes, 4]
    assert clips[0].positions[0, 0, 1] == pytest.approx(LANE / 2)
    assert clips[0].history.ego == 9 - upper_lanes  # the first that is on the road
