"""The paper's clip rule."""

from hashlib import sha256
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.scene import DT, MAX_VEHICLES
from tests.scenes import LANE, Car
from tests.traffic import scripted, simulated, write_highd, write_recordings

CARS = (Car(), Car(x=40, length=15.5, width=2.5), Car(x=-10, lane=1, speed=32))


def clips_of(folder, traffic):
    return cm.read_clips(write_highd(folder, lower=traffic))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("highd"), recordings=2, vehicles=12)


@pytest.mark.parametrize("side", ["upper", "lower"])
def test_both_directions_give_the_scene_as_the_ego_sees_it(tmp_path, side):
    cars = (*CARS[:2], Car(x=-10, lane=1, speed=32, to_lane=2, start=-1))
    clips = cm.read_clips(write_highd(tmp_path, **{side: scripted(*cars)}))
    assert [clip.vehicle_ids.tolist() for clip in clips] == [[1, 2, 3], [2, 1, 3], [3, 1, 2]]
    assert [clip.pet for clip in clips] == pytest.approx([1.0, 1.0, 4.0])  # 30 m between bumpers at 30 m/s
    clip, past = clips[0], np.arange(-12, 1) * 0.08
    assert (clip.frame, clip.history.recording, clip.history.ego) == (25, "01", 1)
    assert clip.sizes.tolist() == [[4.5, 1.8], [15.5, 2.5], [4.5, 1.8]]
    assert clip.history.road.lane_edges == pytest.approx(np.arange(4) * LANE)
    np.testing.assert_allclose(clip.positions, [car.at(np.arange(175) * DT) for car in cars], atol=1e-3)
    np.testing.assert_allclose(clip.history.positions, [car.at(past) for car in cars], atol=1e-3)
    slopes = np.gradient(clip.history.positions, past, axis=1)
    np.testing.assert_allclose(clip.history.velocities, slopes, atol=0.06)


def slow_clips(traffic):
    """The rule as the paper words it, over dictionaries."""
    rows = {(id, round(time / DT)): rest for time, id, *rest in traffic.drop("vx", "vy").iter_rows()}
    ids = sorted({id for id, _ in rows})
    for frame in range(25, max(frame for _, frame in rows), 25):
        seen = [id for id in ids if (id, frame) in rows and (id, frame - 24) in rows]
        for ego in seen:
            scene = [ego] + [id for id in seen if id != ego and abs(rows[id, frame][0] - rows[ego, frame][0]) <= 120]
            if len(scene) >= 3 and all((id, frame + 174) in rows for id in scene):
                boxes = np.array([[rows[id, f] for f in range(frame - 24, frame + 175)] for id in scene])
                pairs = combinations(boxes, 2)
                crash = any((abs(a - b)[:, :2] < (a + b)[:, 2:] / 2).all(axis=1).any() for a, b in pairs)
                yield frame, scene, boxes[:, 24:], crash


@pytest.mark.parametrize("seed", range(4))
def test_clips_agree_with_a_slow_reading_of_the_rule(tmp_path, seed):
    # Two platoons that ignore each other overlap here and there, and each track starts and ends where it likes.
    other = simulated([seed, 1], 4, 18).with_columns(pl.col("id") + 14, pl.col("x") * 1.1 + 50, pl.col("vx") * 1.1)
    traffic = pl.concat([simulated([seed, 0], 14, 18), other]).with_columns(pl.col("x") + pl.col("id") % 3 * 150)
    traffic = traffic.filter(pl.col("time").is_between(pl.col("id") * 7 % 5 * 0.76, 18 - pl.col("id") % 4 * 0.96))
    expected = list(slow_clips(traffic))
    sound = [clip for clip in expected if not clip[3]]
    clips = clips_of(tmp_path, traffic)
    clips, papers = clips.take(clips.complete), cm.read_clips(tmp_path, candidates=4096)
    assert len(expected) > len(sound) > 5
    assert [(clip.frame, clip.vehicle_ids.tolist()) for clip in papers] == [clip[:2] for clip in expected]
    assert [(clip.frame, clip.vehicle_ids.tolist()) for clip in clips] == [clip[:2] for clip in sound]
    for clip, (_, _, boxes, _) in zip(clips, sound, strict=True):
        np.testing.assert_allclose(clip.positions, boxes[..., :2] - [boxes[0, 0, 0], 0], atol=2e-3)
        assert clip.pet == cm.min_pet(clip.positions, clip.sizes).value


@pytest.mark.parametrize(("x", "vehicles"), [(120, 4), (-120, 4), (120.01, 3), (-120.01, 3)])
def test_the_scene_reaches_exactly_120_m(tmp_path, x, vehicles):
    assert clips_of(tmp_path, scripted(*CARS, Car(x=x, lane=2)))[0].history.vehicles == vehicles


@pytest.mark.parametrize(("first", "last", "sizes"), [(1, 199, [4] * 4), (1, 198, []), (2, 100, [3] * 3)])
def test_by_the_papers_rule_a_vehicle_with_a_history_must_stay_to_the_end(tmp_path, first, last, sizes):
    traffic = scripted(*CARS, Car(x=20, lane=2))
    traffic = traffic.filter((pl.col("id") < 4) | (pl.col("time") / DT).round().is_between(first, last))
    assert cm.read_clips(write_highd(tmp_path, lower=traffic), candidates=99).table["vehicles"].to_list() == sizes


def test_the_papers_candidates_are_the_first_by_their_hash_over_both_carriageways(tmp_path):
    upper, lower = (simulated(seed, 12, 13) for seed in range(2))
    write_highd(tmp_path, 7, upper=upper, lower=lower)
    sides = lower, upper.with_columns(pl.col("id") + 12)
    whole = {(scene[0], frame) for side in sides for frame, scene, *_ in slow_clips(side)}
    offered = [
        (ego, frame)
        for side in sides
        for frame in range(25, 326, 25)
        for now in [side.filter((pl.col("time") / DT).round() == frame)]
        for ego, x in now.select("id", "x").rows()
        if ((now["x"] - x).abs() <= 120).sum() >= 3
    ]
    offered.sort(key=lambda pair: sha256("natural_ego_scene_v1|07|{}|{}".format(*pair).encode()).digest())
    drawn = cm.read_clips(tmp_path, candidates=100).table.select("ego", "frame").rows()
    assert set(drawn) == whole & set(offered[:100])
    assert 20 < len(drawn) < 80


@pytest.mark.parametrize(("frame", "dropped"), [(1, 4), (25, 4), (199, 4), (200, 0)])
def test_one_frame_of_overlap_between_two_others_drops_the_clip(tmp_path, frame, dropped):
    traffic = scripted(*CARS[:2], Car(x=20, lane=2), Car(x=24.6, lane=2))
    now = (pl.col("id") == 4) & ((pl.col("time") / DT).round() == frame)
    clips = clips_of(tmp_path, traffic.with_columns(pl.col("x") - 0.2 * now))
    assert (len(clips), clips.dropped.get("clips with overlapping boxes", 0)) == (4 - dropped, dropped)


def test_touching_is_not_overlapping(tmp_path):
    assert len(clips_of(tmp_path, scripted(*CARS, Car(x=-4.5)))) == 4


def test_an_ego_that_leaves_the_road_gives_no_clip(tmp_path):
    clips = clips_of(tmp_path, scripted(*CARS, Car(x=-40, to_lane=-1)))
    assert clips.table["ego"].to_list() == [1, 2, 3]
    assert clips.dropped["clips whose ego is off the road"] == 1


def test_a_scene_beyond_the_limit_is_refused(tmp_path):
    jam = [Car(x=k // 3 * 1.5, lane=k % 3) for k in range(MAX_VEHICLES + 1)]
    with pytest.raises(cm.InputError, match=f"limit is {MAX_VEHICLES}"):
        clips_of(tmp_path, scripted(*jam, times=np.arange(1, 30) * DT))


def test_caps_choose_the_same_clips_whatever_else_is_read(folder):
    everything, capped = cm.read_clips(folder), cm.read_clips(folder, limit=20)
    assert capped.table["recording"].to_list() == ["01"] * 20 + ["02"] * 20
    assert set(capped.table.rows()) < set(everything.table.rows())
    alone = cm.read_clips(folder / "02_tracks.csv", limit=20)
    assert alone.table.drop("road").equals(capped.table.drop("road")[20:])
    drawn = cm.read_clips(folder, candidates=50)
    assert len(drawn) + drawn.dropped["clips in which a vehicle is not seen to the end"] == 100
    with pytest.raises(cm.InputError, match="at least 1"):
        cm.read_clips(folder, limit=0)


@pytest.mark.parametrize("indices", [[], [7], [100, 3, 3, -1], range(0, 150, 7)])
def test_taking_and_saving_keep_every_bit(folder, tmp_path, indices):
    clips = cm.read_clips(folder)
    names = clips.take(indices).save(tmp_path, "some")
    loaded = Clips.load(tmp_path, "some", clips.source)
    assert sorted(names) == sorted(path.name for path in tmp_path.iterdir())
    assert loaded.dropped == clips.dropped
    assert len(loaded.states) <= 199 * len(loaded.anchors)
    for index, clip in zip(indices, loaded, strict=True):
        original = clips[index]
        assert (clip.history.key, clip.pet, clip.frame) == (original.history.key, original.pet, original.frame)
        assert clip.positions.tobytes() == original.positions.tobytes()
        assert clip.vehicle_ids.tolist() == original.vehicle_ids.tolist()
        assert clip.seen.tolist() == original.seen.tolist()
