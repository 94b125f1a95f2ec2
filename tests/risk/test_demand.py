"""Demand against school physics, and the false alarms that it must not raise."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.exposure import Exposure, one_in
from corner_metadrive.risk.demand import is_followed, rating_of
from tests.scenes import LANE, Car, history, scenario

REACTION, LENGTH = 0.48, 4.5
quick = settings(max_examples=40, deadline=None, derandomize=True)


def demand(*cars, **keywords):
    made = scenario(*cars, **keywords)
    return cm.demand(made.history, made.positions)


@quick
@given(st.floats(8, 35), st.floats(0, 25), st.floats(1.5, 9))
def test_a_slower_leader_asks_for_what_school_physics_says(closing, speed, braking):
    gap = closing * REACTION + closing**2 / (2 * braking)
    assert demand(Car(speed=speed + closing), Car(x=gap + LENGTH, speed=speed)) == pytest.approx(braking, rel=0.04)


@pytest.mark.parametrize(("gap", "braking"), [(20, 6), (40, 6), (30, 4.5)])
def test_a_leader_that_brakes_to_a_stop(gap, braking):
    # Both stop: the ego has the gap and the leader's way, less what it covers before it brakes.
    found = demand(Car(speed=20), Car(x=gap + LENGTH, speed=20, acceleration=-braking, start=1.0))
    soonest, latest = (20**2 / (2 * (gap + 20**2 / (2 * braking) - 20 * delay)) for delay in (0.3, 0.75))
    assert soonest < found < latest


def test_a_cut_in_asks_for_more_than_the_same_car_ahead_all_along():
    ahead, cutting = demand(Car(), Car(x=50, speed=20)), demand(Car(), Car(x=50, speed=20, lane=1, to_lane=0, start=1))
    assert 1.1 < ahead < 1.3 < 2 < cutting < 4


@pytest.mark.parametrize(
    "other",
    [
        Car(x=-20, speed=40, lane=1, to_lane=0, start=1.4),
        Car(x=-20, speed=40),
        Car(x=30, speed=20, lane=1),
        Car(x=30, speed=20, lane=1, to_lane=2),
        Car(x=8, speed=31),
    ],
    ids=["a faster car pulls in close", "a follower drives through", "beside", "moving away", "close but faster"],
)
def test_what_asks_for_nothing(other):
    assert demand(Car(), other) == 0


def test_an_ego_between_lanes_finishes_its_lane_change():
    slow = Car(x=60, speed=15)
    made = scenario(Car(lane=0.4), slow)
    velocities = made.history.velocities.copy()
    velocities[0, :, 1] = 1.0
    assert cm.demand(made.history, made.positions) > 2
    assert cm.demand(replace(made.history, velocities=velocities), made.positions) == 0


def test_a_closer_cut_in_never_asks_for_less():
    found = [demand(Car(), Car(x=x, speed=25, lane=1, to_lane=0, change=3)) for x in range(30, 8, -1)]
    assert found == sorted(found)
    assert found[0] < 1 < found[-1] == 15


def test_no_brake_would_do():
    assert demand(Car(), Car(x=15, speed=0)) == 15


def test_the_egos_future_is_not_read():
    made = scenario(Car(), Car(x=45, acceleration=-4))
    blank = made.positions.copy()
    blank[0] = np.nan
    assert cm.demand(made.history, blank.tolist()) == cm.demand(made.history, made.positions) > 2


def approaching(x, acceleration, start, lane):
    return scenario(Car(), Car(x=x, speed=26, lane=lane, to_lane=0, acceleration=acceleration, start=start))


def test_it_is_steady_under_five_centimetres_of_noise():
    rng, changes = np.random.default_rng(0), []
    for _ in range(300):
        made = approaching(*rng.uniform((40, -6, 0), (85, 0, 3)), rng.integers(2))
        noisy = made.positions + rng.normal(0, 0.05, made.positions.shape)
        changes.append(cm.demand(made.history, noisy) - cm.demand(made.history, made.positions))
    assert abs(np.mean(changes)) < 0.03
    assert (np.quantile(np.abs(changes), [0.5, 0.95, 1]) < [0.06, 0.25, 1.0]).all()


@quick
@given(st.floats(40, 85), st.floats(-6, 0), st.floats(0, 3), st.sampled_from([0, 1]))
def test_it_is_the_same_in_a_mirror(x, acceleration, start, lane):
    made = approaching(x, acceleration, start, lane)
    past, clean = made.history, cm.demand(made.history, made.positions)
    flip, shift = np.array([1, -1]), np.array([0, 3 * LANE])
    mirrored = replace(past, positions=past.positions * flip + shift, velocities=past.velocities * flip)
    assert cm.demand(mirrored, made.positions * flip + shift) == pytest.approx(clean, abs=0.01)


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        (Car(x=50, speed=20, lane=1, to_lane=0), "cut_in"),
        (Car(x=40, acceleration=-5), "lead_brake"),
        (Car(x=100, speed=0), "slow_leader"),
        (Car(x=40), "none"),
    ],
)
def test_the_threats_kind(other, kind):
    assert rating_of(scenario(Car(), other)).threat == kind


def test_a_follower_is_close_within_a_second_and_a_half():
    found = [is_followed(history(Car(), Car(x=x, lane=lane))) for x, lane in ((-45, 0), (-55, 0), (-20, 1), (20, 0))]
    assert found == [True, False, False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda future: future[1:], "must have shape"),
        (lambda future: future[:, :5], "1 to 30 s"),
        (lambda future: future[..., 0], "must have shape"),
        (lambda future: "tracks", "must be numbers"),
        (lambda future: future + 9, "Frame 0"),
        (lambda future: future * np.nan, "NaN"),
    ],
)
def test_bad_positions_get_a_message(change, message):
    made = scenario(Car(), Car(x=40))
    with pytest.raises(cm.InputError, match=message):
        cm.demand(made.history, change(made.positions))


EXPOSURE = Exposure(np.array([0.0, 0.0, 2.0, 4.0]), np.array([1.0, 2.0, 20.0, 200.0]))


def test_rarity_and_level_are_inverses_as_far_as_the_data_goes():
    assert [EXPOSURE.rarity(each) for each in (0, 2, 3, 4, 9)] == pytest.approx([1, 20, 20 * 10**0.5, 200, 200])
    assert [EXPOSURE.level(each) for each in (1.5, 20, 200, 2000)] == pytest.approx([0, 2, 4, 6])
    assert [EXPOSURE.describe(each) for each in (3, 4.01)] == ["1 in 63", "rarer than 1 in 200"]
    assert (one_in(1290), one_in(1290, True), one_in(2.46)) == ("1 in 1,300", "rarer than 1 in 1,200", "1 in 2.5")


def test_a_script_of_another_length_has_a_demand_and_no_rarity():
    short, usual = (replace(scenario(Car(), Car(x=100, speed=0), seconds=s), exposure=EXPOSURE) for s in (5, 6.96))
    assert rating_of(usual)[:3] == (pytest.approx(5.55, abs=0.05), pytest.approx(200), True)
    assert rating_of(short)[:3] == (pytest.approx(5.55, abs=0.05), None, None)
