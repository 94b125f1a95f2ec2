import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corner_metadrive.scene import DT, HORIZON
from corner_metadrive.sim.contact import clearance, least_clearance
from corner_metadrive.sim.metrics import later_brake_time
from corner_metadrive.sim.outcome import SCHEMA
from corner_metadrive.sim.poses import poses
from tests.scenes import LANE, UNIFORM, Car, scenario
from tests.sim.playing import brake, busy_scene, play, polygon, steer_to

BOXES = st.tuples(st.floats(-8, 8), st.floats(-4, 4), st.floats(-3.2, 3.2), st.floats(1, 20), st.floats(0.7, 3))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(BOXES, BOXES)
def test_clearance_is_shapelys_distance(a, b):
    halves = [(*box[:3], box[3] / 2, box[4] / 2) for box in (a, b)]
    assert clearance(*halves) == pytest.approx(polygon(*a).distance(polygon(*b)), abs=1e-9)
    assert least_clearance(*halves) <= clearance(*halves) + 1e-12


def test_episodes_end_at_the_first_contact_that_shapely_finds():
    collisions = 0
    for seed in range(12):
        scene = busy_scene(seed)
        outcome = play(scene, steer_to(seed % 3, start=1.0))
        boxes = [
            [polygon(*pose, *size) for pose in track]
            for track, size in zip(poses(scene, outcome.ego), scene.sizes, strict=True)
        ]
        gaps = np.array([[ego.distance(box) for ego, box in zip(boxes[0], row, strict=True)] for row in boxes[1:]])
        assert (gaps[:, :-1] > 0).all()
        assert (outcome.metrics["collision"] != "none") == (gaps.min() == 0)
        assert outcome.metrics["min_gap"] == pytest.approx(gaps.min(), abs=1e-9)
        assert outcome.metrics.keys() == SCHEMA.keys()
        assert all(value is None or type(value) is SCHEMA[name] for name, value in outcome.metrics.items())
        collisions += gaps.min() == 0
    assert 3 <= collisions <= 9


def test_following_at_a_steady_gap():
    metrics = play(scenario(Car(), Car(34.5), p=0.9, id=17, draw=2)).metrics
    expected = {
        "episode_id": "h17-p0.9-d2", "status": "ok", "duration": HORIZON, "pet": 1.0, "min_gap": 30.0, "min_ttc": None,
        "percentile": 1 - UNIFORM.cdf(1.0), "encounter": "leader", "witness": 1, "collision": "none", "rear_tet": 0,
        "progress": 30 * HORIZON, "progress_ratio": 1.0, "reward": HORIZON, "max_jerk": 0, "straddle_time": 0,
    }  # fmt: skip
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_times_to_collision_ahead_and_behind_count_only_the_egos_lane():
    metrics = play(scenario(Car(), Car(44.5, speed=25), Car(-40.55, speed=35), Car(-9, 1, speed=50))).metrics
    assert metrics["min_ttc"] == pytest.approx(40 / 5 - HORIZON)
    assert metrics["rear_tet_time"] == pytest.approx(4.24)  # the first frame after 36.05 / 5 - 3 s
    assert metrics["rear_tet"] == pytest.approx(HORIZON - 4.24)


def test_a_hard_brake_is_beyond_four():
    scene = scenario(Car(), Car(200))
    assert not play(scene, brake(4.0)).metrics["hard_brake"]
    metrics = play(scene, brake(4.1, start=1.0, seconds=1.0)).metrics
    assert metrics["hard_brake"]
    assert metrics["hard_brake_time"] == pytest.approx(1.0 + DT)
    assert metrics["max_jerk"] == pytest.approx(4.1 / 0.2)
    assert not play(scenario(Car(speed=0), Car(20, speed=0)), brake(9.0)).metrics["hard_brake"]


def test_stopping_just_behind_a_standing_car_shows_in_the_gap_and_not_in_pet():
    metrics = play(scenario(Car(speed=10), Car(4.5 + 25.05, speed=0)), brake(2.0)).metrics
    assert (metrics["pet"], metrics["collision"]) == (4.0, "none")
    assert metrics["min_gap"] == pytest.approx(0.05)


def test_leaving_the_road_never_looks_safe():
    outcome = play(scenario(Car(), Car(200)), (0.0, -0.002))
    assert outcome.ego[-1, 1] < 0 <= outcome.ego[-2, 1]
    assert outcome.metrics["off_road"]
    assert [outcome.metrics[name] for name in ("pet", "percentile", "percentile_low")] == [None] * 3
    assert outcome.metrics["reward"] < play(scenario(Car(), Car(200)), brake(9.0)).metrics["reward"] - 5


def test_metrics_stop_at_contact():
    metrics = play(scenario(Car(), Car(-24.5, speed=40)), lambda time, ego: (-9.0 * (time > 3), 0.0)).metrics
    assert metrics["duration"] == pytest.approx(2.0, abs=DT * 1.01)
    assert (metrics["pet"], metrics["percentile"], metrics["hard_brake"]) == (0, 1, False)


def test_a_lane_change_is_measured_and_the_starting_straddle_is_not():
    change = play(scenario(Car(), Car(200)), steer_to(1)).metrics
    assert change["lateral_travel"] == pytest.approx(LANE, abs=0.05)
    assert change["straddle_time"] == pytest.approx(1.8 / 1.5, abs=0.15)
    between = scenario(Car(lane=0.5), Car(200))
    assert play(between, steer_to(1)).metrics["straddle_time"] == 0
    assert play(between).metrics["straddle_time"] == pytest.approx(HORIZON - 4)


def test_scenes_outside_a_library_get_ids_of_their_own():
    assert scenario(Car(), Car(50)).episode_id != scenario(Car(), Car(51)).episode_id
    assert scenario(Car(), Car(50), id=3).episode_id == "h3-recorded"


@pytest.mark.parametrize(
    ("spells", "later"), [([(0, 1)], None), ([(0, 1), (3, 4)], 3.04), ([(2, 3)], 2.04), ([(0.2, 3)], None)]
)
def test_braking_at_the_takeover_is_told_from_braking_later(spells, later):
    def driver(time, ego):
        return -5.0 * any(start <= time + 0.001 < end for start, end in spells), 0.0

    outcome = play(scenario(Car(), Car(200)), driver)
    assert outcome.metrics["later_brake_time"] == later_brake_time(outcome.ego) == pytest.approx(later)
