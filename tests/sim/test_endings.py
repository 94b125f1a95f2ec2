"""Crashes that are certain when the script ends, and episodes that drive on."""

import itertools

import gymnasium
import numpy as np
import pytest

from corner_metadrive.planning.idm_mobil import IDMMobil
from corner_metadrive.scene import DT, FRAMES, HORIZON, STEPS
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.vehicle import FULL_BRAKING
from tests.envs.making import ENV, engine_kept  # noqa: F401
from tests.scenes import LANE, Car, scenario
from tests.sim.playing import brake, play, polygon

OF_THE_SCRIPT = ("pet", "percentile", "hard_brake", "rear_collision", "rear_tet", "progress", "lateral_travel")


def closing_in(gap, closing=20.0, lanes=1):
    """An ego that coasts ends the script `gap` metres behind a slower car."""
    return scenario(Car(), Car(4.5 + gap + closing * HORIZON, speed=30 - closing), lanes=lanes)


@pytest.mark.parametrize("closing", [5.0, 12.0, 20.0])
def test_a_crash_is_certain_exactly_when_the_gap_is_under_the_braking_distance(closing):
    needed = closing**2 / (2 * FULL_BRAKING)
    assert play(closing_in(needed + 0.2, closing)).metrics["collision"] == "none"
    metrics = play(closing_in(needed / 2, closing)).metrics
    assert (metrics["collision"], metrics["at_fault"], metrics["avoidable"]) == ("front", True, True)
    assert metrics["impact_speed"] == pytest.approx(closing / np.sqrt(2), abs=0.4)
    assert (metrics["duration"], metrics["pet"] > 0) == (HORIZON, True)
    assert metrics["contact_time"] == pytest.approx(HORIZON + closing * (1 - 0.5**0.5) / 9, abs=DT)
    assert play(closing_in(needed - 0.2, closing)).metrics["collision"] == "front"


def test_a_crash_that_a_swerve_could_still_avoid_is_not_certain():
    assert [play(closing_in(gap=42, closing=29, lanes=lanes)).metrics["collision"] for lanes in (1, 2)] == [
        "front",
        "none",
    ]


def test_a_follower_that_is_about_to_hit_is_no_certain_crash():
    assert play(scenario(Car(), Car(-5.5 - 10 * HORIZON, speed=40), lanes=1)).metrics["collision"] == "none"


@pytest.mark.usefixtures("engine_kept")
def test_the_env_ends_a_certain_crash_as_a_crash_and_keeps_its_length():
    with gymnasium.make(ENV, scenarios=[closing_in(7.2)]) as env:
        env.reset()
        *_, (_, reward, terminated, _, info) = [env.step((0.0, 0.0)) for _ in range(STEPS)]
    assert (terminated, info["metrics"]["collision"]) == (True, "front")
    assert reward == pytest.approx(DT - 10)


def test_driving_on_finds_the_crash_that_a_late_cut_in_leads_to():
    scene = scenario(Car(), Car(90, 1, speed=20, to_lane=0, start=5.5, change=3), lanes=2)
    stopped, driven_on = play(scene).metrics, play(scene, drive_on=True).metrics
    assert (stopped["collision"], driven_on["collision"], driven_on["avoidable"]) == ("none", "front", True)
    assert driven_on["contact_time"] == pytest.approx((90 - 4.5) / 10, abs=DT)
    assert [driven_on[name] for name in OF_THE_SCRIPT] == [stopped[name] for name in OF_THE_SCRIPT]

    braked = play(scene, brake(6, start=7.0), drive_on=True)
    assert (braked.metrics["collision"], braked.metrics["hard_brake"]) == ("none", False)
    assert 8 < braked.metrics["duration"] < 7 + 10 / 6  # by then, it no longer closes in
    assert braked.others[0, -1, 1] < LANE


def test_an_episode_with_no_open_encounter_ends_with_its_script():
    assert play(scenario(Car(), Car(60), Car(0, 1, speed=25)), drive_on=True).metrics["duration"] == HORIZON


def test_a_follower_brakes_once_its_script_has_ended():
    outcome = play(scenario(Car(), Car(-30 - 8 * HORIZON, speed=38), lanes=1), drive_on=True)
    assert (outcome.metrics["collision"], outcome.metrics["duration"] > HORIZON) == ("none", True)


def test_traffic_goes_on_plausibly(bundled):
    scenes = bundled.generate_many(bundled.sample(24, "dev", demand=4.5), demand=4.5)
    episodes, planner = Episodes(scenes, traffic="reactive", drive_on=True), IDMMobil()
    planner.reset_batch([scene.history for scene in scenes])
    while not episodes.done.all():
        episodes.step(planner.act_batch(episodes.observe()))
    longer = [(scenes[index], episodes.poses(index)[1:]) for index in np.flatnonzero(episodes.frames > FRAMES + 5)]
    assert len(longer) >= 8
    for scene, poses in longer:
        velocities = np.diff(poses[:, STEPS - 1 :, :2], axis=1) / DT
        assert velocities[..., 0].min() >= 0
        # Two whose scripts end too close to a crash for any braking meet bumper to bumper. Nobody else jumps.
        apart = np.abs(poses[:, None, STEPS:, :2] - poses[None, :, STEPS:, :2])
        meeting = (apart < (scene.sizes[1:, None, None] + scene.sizes[None, 1:, None]) / 2 + 0.01).all(axis=3)
        alone = meeting.any(axis=2).sum(axis=1) == 1
        assert alone.mean() > 0.7
        assert np.abs(np.diff(velocities[alone], axis=1) / DT).max() <= 9.01
        edges = scene.history.road.lane_edges
        assert ((poses[:, -1, 1] > edges[0]) & (poses[:, -1, 1] < edges[-1])).all()
        boxes = [polygon(*pose[:2], 0, *size) for pose, size in zip(poses[:, -1], scene.sizes[1:], strict=True)]
        assert not any(one.intersects(other) for one, other in itertools.combinations(boxes, 2))
