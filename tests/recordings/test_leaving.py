"""Vehicles that leave a recording. The same traffic, seen whole, is the independent answer."""

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.library.gathering import Gathering
from corner_metadrive.library.population import population
from corner_metadrive.library.roles import ROLES, assign_roles
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.scene import DT
from tests.scenes import Car
from tests.traffic import on_map, scripted, seen_from, simulated, steady, write_highd, write_plain

X = pl.col("x")


def read(tmp_path, traffic):
    return cm.read_clips(write_highd(tmp_path, lower=traffic))


def true_pet(traffic, clip):
    """Of the clip's vehicles, from what they really did."""
    rows = traffic.filter((pl.col("time") / DT).round().is_between(clip.frame, clip.frame + 174))
    return cm.min_pet([rows.filter(id=id)["x", "y"].to_numpy() for id in clip.vehicle_ids], clip.sizes).value


@pytest.mark.parametrize("seed", range(3))
def test_at_a_sections_end_clips_are_kept_with_their_true_pet_and_carried_on_plausibly(tmp_path, seed):
    traffic = simulated(seed, 30, 30)
    clips = read(tmp_path, traffic.filter(X.is_between(350, 700)))
    carried = clips.take(~clips.complete)
    assert len(carried) > len(clips) / 2 > 30
    assert len(clips) > 0.9 * (
        len(clips) + clips.dropped.get("clips in which a vehicle is lost where it could change the PET", 0)
    )
    errors = []
    for clip in carried:
        assert clip.pet == pytest.approx(true_pet(traffic, clip), abs=1e-3)
        assert np.abs(np.diff(clip.positions[:, ::5], 2, axis=1)).max() / 0.2**2 < 6
        for id, track, seen in zip(clip.vehicle_ids, clip.positions, clip.seen, strict=True):
            truth = traffic.filter(id=id)["x"].to_numpy()[clip.frame - 1 :][:175]
            errors += [abs(np.ptp(track[:, 0]) - np.ptp(truth))] * int(seen < 175)
    assert np.median(errors) < 2
    assert not population(carried, RISKS["ttc"]).any()


@pytest.mark.parametrize("lost", [Car(x=50), Car(x=20, lane=1, speed=33), Car(x=-50, speed=31), Car(x=100, speed=28)])
def test_a_vehicle_that_is_lost_where_it_could_still_matter_costs_the_clip(tmp_path, lost):
    traffic = scripted(Car(), Car(x=115, lane=2, speed=35), Car(x=-100, lane=2, speed=25), lost)
    clips = read(tmp_path, traffic.filter((pl.col("id") < 4) | (pl.col("time") < 3)))
    assert 1 not in clips.table["ego"]


def test_one_that_is_carried_on_brakes_for_a_standing_one(tmp_path):
    cars = Car(speed=8), Car(x=-30, speed=8), Car(x=70, lane=1, speed=15), Car(x=118, lane=1, speed=0)
    traffic = scripted(*cars).filter((pl.col("id") != 3) | (pl.col("time") < 2))
    clip = read(tmp_path, traffic)[0]
    assert (clip.history.ego, clip.seen.tolist()) == (1, [175, 175, 25, 175])
    assert 100 < clip.positions[2, -1, 0] < 118 - 4.5


def test_a_queue_that_pulls_away_over_the_sections_end_makes_no_jam_beyond_it(tmp_path):
    queue = [Car(x=-7 * k, speed=0, acceleration=1.5, start=1.0 * k) for k in range(20)]
    clips = read(tmp_path, scripted(*queue, times=np.arange(1, 800) * DT).filter(X < 1))
    assert (len(clips) > 150, clips.dropped.get("clips with overlapping boxes")) == (True, None)
    assert min(np.diff(clip.positions[:, ::5, 0], 2).min() for clip in clips) / 0.2**2 > -4


@pytest.mark.parametrize("reach", [60, 100])
def test_a_log_from_a_moving_car_keeps_its_clips(tmp_path, reach):
    traffic = steady(seconds=60, section=(-600, 2600), rate=25).filter(pl.col("time") > 0)
    car = traffic.filter((X.abs() < 60) & (pl.col("y") // 3.75 == 1), time=DT)["id"][0]
    clips = read(tmp_path, seen_from(traffic, car, reach))
    own = clips.take(clips.table["ego"] == car)
    assert len(own) >= 50 > 3 * own.complete.sum()  # of 53
    for clip in own:
        assert clip.pet == pytest.approx(true_pet(traffic, clip), abs=1e-3)
    # No other ego is so near the edge of the range that its leader or follower is missed.
    whole = read(tmp_path, traffic).table.select("ego", "frame", truth="pet")
    both = clips.table.join(whole, ["ego", "frame"]).filter(pl.col("truth") < 0.6 * reach / 33)
    assert reach < 100 or len(both) > 10
    np.testing.assert_allclose(both["pet"], both["truth"], atol=1e-3)


def test_a_fixed_view_is_no_drive(tmp_path):
    clips = cm.read_clips(write_plain(tmp_path / "log.parquet", steady()))
    assert len(clips) > 250
    assert not any("moving car" in reason for reason in clips.dropped)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Eight minutes round half a circle, in map coordinates, with noise."""
    traffic = steady(seconds=480, section=(-2900, 16_500), rate=5)
    car = traffic.filter((X.abs() < 60) & (pl.col("y") // 3.75 == 1), time=0)["id"][0]
    seen = on_map(seen_from(traffic, car, 100), radius=4000, origin=(614_000, 5_793_000))
    x, y = np.random.default_rng(0).normal(0, 0.05, (2, len(seen)))
    return cm.read_clips(
        write_plain(tmp_path_factory.mktemp("drive") / "log.csv", seen.with_columns(X + x, pl.col("y") + y))
    ), car


def test_a_long_drives_road_is_found_from_the_few_vehicles_in_range(drive):
    clips, car = drive
    own = clips.take(clips.table["ego"] == car)
    assert (clips.roads[0].lanes, len(own)) == (3, pytest.approx(473, abs=10))
    assert max(np.ptp(clip.positions[0, :, 1]) for clip in own) < 0.5


def test_one_drive_can_be_split_into_roles_that_share_no_moment(drive):
    clips, _ = drive
    roles = assign_roles(clips, "auto", 0)
    parts = {name: clips.take(roles == role) for role, name in enumerate(ROLES)}
    assert (roles >= 0).mean() > 0.5
    fitted, tested = (parts[name].table["frame"].unique().to_numpy() for name in ("fit", "test"))
    assert np.abs(fitted[:, None] - tested).min() * DT >= 7
    gathering = Gathering()
    gathering.add(clips)
    assert set(gathering.moments(parts)["split"]) == {"dev", "test"}
