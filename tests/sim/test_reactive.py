import numpy as np
import pytest

from corner_metadrive.scene import DT, FRAMES
from corner_metadrive.sim.batch import Episodes
from tests.scenes import Car, scenario
from tests.sim.playing import brake, busy_scene, play, steer_to


def test_a_queue_brakes_in_turn_for_a_braking_ego_as_drivers_could():
    scene = scenario(Car(), Car(-35), Car(-70), Car(-20, 1))
    assert play(scene, brake(6, start=1)).metrics["rear_collision"]
    outcome = play(scene, brake(6, start=1), "reactive")
    assert outcome.metrics["collision"] == "none"
    assert outcome.metrics["min_gap"] > 0.9
    first, second, beside = outcome.others[..., 0]
    assert (first - second).min() > 4.5
    assert np.array_equal(beside, scene.positions[3, :, 0])
    assert np.array_equal(outcome.others[:, :30], scene.positions[1:, :30])
    speeds = np.diff(outcome.others[..., 0]) / DT
    assert speeds.min() >= 0
    assert -9.01 < (np.diff(speeds) / DT).min() < (np.diff(speeds) / DT).max() < 1.51


def test_a_driver_brakes_for_a_cut_in_but_cannot_do_the_impossible():
    assert play(scenario(Car(), Car(-35, 1, speed=40)), steer_to(1), "reactive").metrics["collision"] == "none"
    assert play(scenario(Car(), Car(-8)), brake(9), "reactive").metrics["rear_collision"]


@pytest.mark.parametrize("driver", [(1.0, 0.0), brake(1.0, seconds=2), steer_to(2)])
def test_a_harmless_departure_changes_nothing(driver):
    scene = scenario(Car(lane=1), Car(-40, 1), Car(-20, 0), Car(80, 1), Car(-60, 2))
    outcome = play(scene, driver, "reactive")
    assert outcome.others is None
    assert outcome.metrics == play(scene, driver).metrics


@pytest.mark.parametrize("error", [0.0, 0.2])
def test_nothing_changes_while_the_ego_follows_the_generated_ego_even_into_a_crash(error):
    scenes = list(map(busy_scene, range(30)))
    batches = [Episodes(scenes, traffic=traffic) for traffic in ("scripted", "reactive")]
    for frame in range(1, FRAMES):
        ego = np.array([[*(scene.positions[0, frame] - error), 0.0, 28.0] for scene in scenes])
        for episodes in batches:
            episodes.place(ego)
    assert batches[0].terminated.any()
    assert np.array_equal(batches[0].states, batches[1].states)
