import pytest

from corner_metadrive.scene import DT, HORIZON
from tests.scenes import Car, scenario
from tests.sim.playing import brake, busy_scene, play, steer_to

CRUISE = (0.0, 0.0)
STORIES = {
    "runs into a slower car": ([Car(), Car(40, speed=20)], CRUISE, "front", True, "front"),
    "clips a corner at speed": ([Car(), Car(60, 0.45, speed=2)], CRUISE, "front", True, "front"),
    "runs into a standing car": ([Car(), Car(90, speed=0)], CRUISE, "front", True, "other_stopped"),
    "is hit while standing": ([Car(speed=0), Car(-30, speed=10)], CRUISE, "rear", False, "ego_stopped"),
    "is hit from behind": ([Car(), Car(-30, speed=40)], CRUISE, "rear", False, "hit_from_behind"),
    "is hit after braking gently": ([Car(), Car(-30)], brake(3), "rear", False, "hit_from_behind"),
    "brakes for a phantom": ([Car(), Car(-30), Car(60)], brake(6, 1, 1.5), "rear", True, "braked_without_cause"),
    "stops dead for nothing": ([Car(speed=10), Car(-45, speed=10)], brake(8), "rear", True, "braked_without_cause"),
    "brakes for a braking leader": (
        [Car(), Car(-30), Car(50, acceleration=-7, start=1)], brake(7, 1.7), "rear", False, "hit_from_behind",
    ),
    "brakes for a cut-in": (
        [Car(), Car(-25), Car(28, 1, 24, to_lane=0, change=3)], brake(5, 0.6, 1.4), "rear", False, "hit_from_behind",
    ),
    "cuts in on a faster car": ([Car(), Car(-35, 1, speed=40)], steer_to(1), "rear", True, "cut_in"),
    "changed lanes long before": ([Car(), Car(-70, 1, speed=40)], steer_to(1), "rear", False, "hit_from_behind"),
    "swerves into a neighbour": ([Car(), Car(1, 1)], steer_to(1), "side", True, "between_lanes"),
    "is side-swiped in its lane": ([Car(), Car(1, 1, to_lane=0)], CRUISE, "side", False, "in_lane"),
    "scrapes a slow car with its bumper": (
        [Car(), Car(32, 1, speed=15, to_lane=0)], CRUISE, "side", True, "front_corner",
    ),
    "is side-swiped in its first straddle": (
        [Car(lane=0.4), Car(1, 1, to_lane=0)], CRUISE, "side", False, "started_between_lanes",
    ),
    "never leaves its straddle": (
        [Car(lane=0.4), Car(1, 1, to_lane=0, start=4)], CRUISE, "side", True, "between_lanes",
    ),
    "is hit from behind in its first straddle": (
        [Car(lane=0.6), Car(-25, 1, speed=40)], steer_to(1), "rear", False, "hit_from_behind",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("cars", "driver", "side", "at_fault", "rule"), STORIES.values(), ids=STORIES)
def test_side_and_fault(cars, driver, side, at_fault, rule):
    metrics = play(scenario(*cars), driver).metrics
    assert (metrics["collision"], metrics["at_fault"], metrics["fault_rule"]) == (side, at_fault, rule)
    assert (metrics["rear_collision"], metrics["witness"]) == (side == "rear", 1)


def test_closing_speed_is_square_to_the_side_that_was_hit():
    assert play(scenario(Car(), Car(40, speed=18))).metrics["closing_speed"] == pytest.approx(12)
    assert play(scenario(Car(), Car(-30, speed=37))).metrics["closing_speed"] == pytest.approx(7)
    swipe = play(scenario(Car(), Car(-6, 1, speed=33, to_lane=0, length=12))).metrics
    assert swipe["closing_speed"] == pytest.approx(1.45, abs=0.1)


def test_a_sideswipe_has_the_whole_difference_of_speed():
    swipe = play(scenario(Car(), Car(30, 1, speed=13, to_lane=0, change=3.4, length=18))).metrics
    assert (swipe["collision"], swipe["impact_speed"]) == ("side", pytest.approx(17.1, abs=0.1))


@pytest.mark.parametrize("traffic", ["scripted", "reactive"])
def test_every_escape_replays_clean_within_the_limits(traffic):
    escapes = 0
    for seed in range(40):
        scene, driver = busy_scene(seed), steer_to(seed % 3, start=1.0)
        outcome = play(scene, driver, traffic)
        assert outcome.metrics["avoidable"] == (outcome.escape is not None)
        if escape := outcome.escape:

            def escaping(time, ego, escape=escape, driver=driver):
                step = round(time / DT) - escape.start
                return driver(time, ego) if step < 0 else escape.actions[step]

            metrics = play(scene, escaping, traffic).metrics
            assert (metrics["collision"], metrics["off_road"], metrics["duration"]) == ("none", False, HORIZON)
            assert metrics["clipped_actions"] == 0
            escapes += 1
    assert escapes >= 10


def test_an_escape_may_not_start_before_the_threat_shows():
    # Braking at any time in the first three seconds would have done, but nothing called for it.
    dart = play(scenario(Car(), Car(66, 1, speed=10, to_lane=0, start=2.8, change=0.4), lanes=2)).metrics
    assert (dart["collision"], dart["avoidable"], dart["escape"]) == ("front", False, None)
    late_brake = play(scenario(Car(), Car(40, acceleration=-8, start=2.0), lanes=1))
    assert 2.0 < late_brake.escape.start * DT < 2.5


def test_a_boxed_in_ego_cannot_escape():
    scene = scenario(Car(), Car(-40, speed=42), Car(15), lanes=1)
    assert not play(scene).metrics["avoidable"]
    with_room = play(scenario(Car(), Car(-40, speed=42), Car(15), lanes=2)).metrics
    assert with_room["escape"].endswith("swerve left")


def test_putting_the_crash_off_past_the_horizon_is_no_escape():
    scene = scenario(Car(), Car(-30, acceleration=9, start=4.5), Car(8), lanes=1)
    metrics = play(scene).metrics
    assert metrics["duration"] > 6.8
    assert (metrics["collision"], metrics["avoidable"]) == ("rear", False)
