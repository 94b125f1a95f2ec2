from dataclasses import replace

import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.scene import DT, FRAMES
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.poses import poses
from corner_metadrive.sim.vehicle import GRIP, move
from tests.scenes import Car, scenario
from tests.sim.playing import busy_scene, play

ALONE = scenario(Car(lane=1), Car(x=300, lane=0, speed=60))


def observed(scene, frames=FRAMES):
    """The first other vehicle's rows, (frames, 7), while the ego drives on."""
    episodes, rows = Episodes([scene]), []
    for _ in range(frames):
        rows.append(episodes.observe()["others"][0, 0])
        episodes.step([[0, 0]])
    return np.array(rows)


def test_steady_steering_drives_the_circle_of_the_bicycle_model():
    pose, radius = (0.0, 0.0, 0.0, 5.0), 2.7 / np.tan(0.2)
    for _ in range(150):
        pose = move(*pose, 0.0, 0.2, 2.7, DT)
        assert np.hypot(pose[0], pose[1] - radius) == pytest.approx(radius, abs=1e-3)
    assert pose[2] == pytest.approx(150 * DT * 5.0 / radius)


def test_braking_stops_in_the_textbook_distance_and_never_reverses():
    outcome = play(ALONE, (-7.0, 0.0))
    assert outcome.metrics["progress"] == pytest.approx(30**2 / 14)
    assert outcome.ego[-1, 3:].tolist() == [0, 0]
    assert (np.diff(outcome.ego[:, 0]) >= 0).all()


def test_actions_beyond_the_limits_are_clipped_and_counted():
    metrics = play(ALONE, lambda time, ego: (-50.0 if time < 0.39 else 0.0, 0.0)).metrics
    assert (metrics["min_acceleration"], metrics["clipped_actions"]) == (-9, 10)
    swerve = play(ALONE, (-6.0, 0.5)).metrics
    assert swerve["max_lateral_acceleration"] == pytest.approx(np.sqrt(GRIP**2 - 36), rel=0.02)
    assert swerve["clipped_actions"] == round(swerve["duration"] / DT)
    assert play(ALONE, np.float32([3.0, 0.0])).metrics["clipped_actions"] == 0


@pytest.mark.parametrize("actions", [[[np.nan, 0]], [[0, np.inf]], [0, 0], [[0, 0, 0]], "left", None])
def test_a_bad_action_is_refused_and_changes_nothing(actions):
    episodes = Episodes([ALONE])
    with pytest.raises(InputError, match="ction"):
        episodes.step(actions)
    assert episodes.observe()["time"][0] == 0


def test_scripted_velocity_and_heading_match_the_motion_despite_centimetre_rounding():
    car = Car(40, 1, speed=27.13, acceleration=-1.5, to_lane=2)
    exact = scenario(Car(speed=20), car)
    rows = observed(replace(exact, positions=exact.positions.round(2)))
    times = np.arange(FRAMES) * DT
    velocity = (car.at(times + 1e-4) - car.at(times - 1e-4)) / 2e-4
    assert np.abs(rows[:, 2:4] - velocity).max() < 0.12  # a difference of two frames is off by 0.25
    assert np.abs(rows[:, 4] - np.arctan2(velocity[:, 1], velocity[:, 0])).max() < 0.01


def test_a_stopped_vehicle_keeps_its_heading_while_its_track_jitters():
    scene = scenario(Car(speed=0), Car(20, 1, speed=6, acceleration=-2, to_lane=1.3, change=3))
    jitter = np.random.default_rng(0).choice([0, 0.01], scene.positions.shape) * (np.arange(FRAMES) > 80)[:, None]
    steady, rows = observed(scene), observed(replace(scene, positions=scene.positions + jitter))
    assert steady[90, 4] > 0.02
    assert np.ptp(steady[90:, 4]) == 0
    assert np.abs(rows[90:, 4] - steady[90, 4]).max() < 0.02
    assert (rows[:, 2] >= 0).all()


def test_an_observation_tells_nothing_of_the_future():
    calm, sudden = (scenario(Car(), Car(60, 1, acceleration=a, to_lane=1 - a / 8, start=2.0)) for a in (0, -8))
    assert np.array_equal(observed(calm, 51), observed(sudden, 51))
    assert not np.array_equal(observed(calm, 52), observed(sudden, 52))


def test_an_episode_is_the_same_alone_in_a_batch_and_in_a_reused_place():
    scenes = sorted(map(busy_scene, range(8)), key=lambda scene: scene.history.vehicles)
    for traffic in ("scripted", "reactive"):
        episodes = Episodes(scenes[:4], traffic=traffic)
        for batch in (scenes[:4], scenes[:3:-1], scenes[:4]):
            for place, scene in enumerate(batch):
                episodes.load(place, scene)
            while not episodes.done.all():
                episodes.step(np.tile([-1.0, 0.0003], (4, 1)))
            for place, scene in enumerate(batch):
                alone, together = play(scene, (-1.0, 0.0003), traffic), episodes.outcome(place)
                assert together.metrics == alone.metrics
                assert np.array_equal(together.ego, alone.ego)
                assert poses(scene, alone.ego, alone.others) == pytest.approx(episodes.poses(place), abs=0.02)
