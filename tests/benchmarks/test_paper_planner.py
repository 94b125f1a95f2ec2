import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.quality.paper_planner import Idm, Vehicle, drive, main, measure, summarise
from corner_metadrive.scene import DT
from tests.planning.driving import drive as drive_by_the_products_rules
from tests.scenes import LANE, Car, scenario

LENGTH = Car().length


def ahead(gap, **motion):
    return Car(x=gap + LENGTH, **motion)


def behind(gap, **motion):
    return Car(x=-gap - LENGTH, **motion)


def final_lane(*cars, lanes=2):
    return drive(scenario(*cars, lanes=lanes)).positions[-1, 1] // LANE


def test_a_follower_that_passes_through_the_ego_causes_a_hard_brake_only_by_the_papers_rules():
    scene = scenario(Car(), behind(21, speed=40), lanes=1)
    papers, products = measure(scene), drive_by_the_products_rules("idm-mobil", scene).metrics
    assert (papers.rear_collision, papers.hard_brake, papers.pet) == (True, True, 0)
    assert (products["rear_collision"], products["hard_brake"]) == (True, False)

    # The centres meet after 25.5 m at 10 m/s, which is between frames 63 and 64.
    accelerations = drive(scene).accelerations
    assert not accelerations[:64].any()
    assert accelerations[64] == -9


def test_idm_is_at_rest_at_its_equilibrium_gap():
    idm, own = Idm(desired_speed=30, time_gap=1.2), Vehicle(0, 20, 4)
    equilibrium = (2 + 20 * 1.2) / math.sqrt(1 - (20 / 30) ** 4)
    assert idm.acceleration(own, Vehicle(equilibrium + 8, 20, 12)) == pytest.approx(0)
    assert idm.acceleration(own, None) == pytest.approx(65 / 81)


def test_the_ego_holds_the_equilibrium_gap_of_its_top_speed_in_the_history():
    scene = scenario(Car(speed=20), ahead((2 + 20 * 1.5) / math.sqrt(1 - (20 / 30) ** 4), speed=20), lanes=1)
    velocities = scene.history.velocities.copy()
    velocities[0, 0, 0] = 30
    track = drive(replace(scene, history=replace(scene.history, velocities=velocities)))
    assert track.speeds == pytest.approx(20)
    assert track.positions[-1, 0] == pytest.approx(20 * 6.96)


@pytest.mark.parametrize(
    ("gap", "time_gap", "hard"), [(9.9, 0.6, True), (10.1, 0.6, False), (30, 1, False), (90, 1.5, False)]
)
def test_the_time_gap_is_the_observed_one_within_limits_and_a_brake_at_the_start_counts(gap, time_gap, hard):
    scene = scenario(Car(), ahead(gap), lanes=1)
    assert drive(scene).accelerations[0] == pytest.approx(-(((2 + 30 * time_gap) / gap) ** 2))
    assert measure(scene).hard_brake == hard


def test_a_vehicle_leads_once_30_cm_of_it_are_in_the_lane():
    def first_acceleration(inside):
        y = LANE + Car().width / 2 - inside
        return drive(scenario(Car(), ahead(30, lane=y / LANE - 0.5), lanes=2)).accelerations[0]

    assert first_acceleration(0.29) == 0
    assert first_acceleration(0.31) == pytest.approx(-((32 / 30) ** 2))


@pytest.mark.parametrize(
    ("follower", "seconds"),
    [
        (behind(40.1, speed=35), 6.96 - 5.02),  # the gap is 15 m at 5.02 s, and never closes
        (behind(20.1, speed=35), 3.0),  # from 1.02 s until contact at 4.02 s
        (behind(20.1, speed=35, lane=1), 0.0),
        (behind(1, speed=29), 0.0),
    ],
)
def test_rear_tet_is_the_time_within_3_s_of_being_hit(follower, seconds):
    assert measure(scenario(Car(), follower)).rear_tet == pytest.approx(seconds, abs=DT)


def test_running_into_a_stopped_car_is_no_rear_collision():
    measures = measure(scenario(Car(), ahead(20, speed=0), lanes=1))  # stopping takes 50 m
    assert (measures.rear_collision, measures.hard_brake, measures.pet) == (False, True, 0)


def test_a_lane_change_is_a_cosine_of_4_s_and_ignores_the_old_leader_after_one_frame():
    scene = scenario(Car(), ahead(9), lanes=2)
    track = drive(scene)
    shares = [0, (2 - math.sqrt(2)) / 4, 0.5, 1, 1]
    assert track.positions[[0, 25, 50, 100, -1], 1] / LANE - 0.5 == pytest.approx(shares)
    assert track.accelerations[0] == pytest.approx(-((20 / 9) ** 2))
    assert track.accelerations[1:].min() > 0
    assert measure(scene).hard_brake


def test_mobil_needs_a_gain_of_0_2_and_takes_the_better_side():
    # The leader costs (47 / gap)², which is 0.2 at 105.1 m.
    assert [final_lane(Car(), ahead(gap)) for gap in (104, 106)] == [1, 0]
    for busy, free in ((0, 2), (2, 0)):
        assert final_lane(Car(lane=1), ahead(50, lane=1), ahead(150, lane=busy), lanes=3) == free


def test_mobil_waits_for_its_next_decision():
    # The boxes overlap along the road until 0.5 s, so the first free decision is at 0.8 s.
    y = drive(scenario(Car(), ahead(5), Car(lane=1, speed=10, x=4.4), lanes=2)).positions[:, 1]
    assert np.flatnonzero(np.diff(y))[0] * DT == pytest.approx(0.8)


def test_mobil_weighs_the_new_follower_and_not_the_old_one():
    def leaves_at_once(*others):
        return drive(scenario(Car(), *others, lanes=2)).positions[1, 1] > LANE / 2

    # At a time gap of 1.5 s the new follower brakes at (47 / gap)², which is 4 m/s² at 23.5 m.
    assert [leaves_at_once(ahead(10), behind(gap, lane=1)) for gap in (23, 24)] == [False, True]
    # Leaving a leader at 60 m gains 0.614 m/s². A fifth of that braking brings it down to 0.2 at 32.7 m.
    assert [leaves_at_once(ahead(60), behind(gap, lane=1)) for gap in (32, 33.5)] == [False, True]
    assert not leaves_at_once(behind(3))


def test_the_summary_has_a_row_for_each_request():
    # The ego keeps 30 m/s, so PET is the follower's gap over that. The reference's CDF is 0.225 a second, up to 4 s.
    asked = [scenario(Car(), behind(30 * pet), p=0.8) for pet in (0.4, 0.8, 1.2, 2.0, 3.0)]
    alone = scenario(Car(), Car(lane=2))
    rows = summarise([alone, *asked, replace(alone, p=0.12, target=3.0, physical=True)])
    assert list(rows) == ["recorded", "p=0.8", "pet=3"]
    assert rows["p=0.8"] == pytest.approx({
        "rear_collision": 0, "hard_brake": 0, "rear_tet": 0, "pet_under_1s": 0.4, "median_pet": 1.2,
        "lower_quartile": 0.55, "median_percentile": 0.73, "upper_quartile": 0.82, "at_request": 0.2,
    })  # fmt: skip
    # With no encounter, the percentile is anywhere from 0 to 0.1.
    assert rows["recorded"]["median_percentile"] == pytest.approx(0.05)
    assert (rows["recorded"]["at_request"], rows["pet=3"]["at_request"]) == (None, 1)


def test_the_command_prints_table_6_alone(capsys):
    main(["--histories", "2", "--draws", "1"])
    text = capsys.readouterr().out
    heading, _, *rows = (line.strip("|").split("|") for line in text.splitlines() if line.startswith("|"))
    assert [row[0].strip() for row in rows] == ["recorded", "p=0.1", "p=0.3", "p=0.5", "p=0.7", "p=0.9"]
    assert {len(row) for row in rows} == {len(heading)} == {10}
    assert "[12.85]" in rows[-1][2]
    assert "Simulated traffic" in text

    with pytest.raises(SystemExit):
        main(["--histories", "0"])
    assert "The number of histories" in capsys.readouterr().err
