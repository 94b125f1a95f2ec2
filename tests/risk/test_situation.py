import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.sim.outcome import request_columns
from tests.scenes import Car, scenario


def columns(scene, *names):
    row = request_columns(scene)
    return tuple(row[name if name in row else f"threat_{name}"] for name in names)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    speed=st.floats(60, 130), slower=st.floats(15, 30), gap=st.floats(15, 30), sideways=st.floats(1, 2.5),
    side=st.sampled_from(["left", "right"]), other=st.sampled_from(["car", "truck", "motorbike"]),
)  # fmt: skip
def test_a_designed_cut_in_is_read_back_as_its_parameters(speed, slower, gap, sideways, side, other):
    (scene,) = cm.design(
        "cut_in", speed_kmh=speed, slower_kmh=slower, gap=gap, sideways=sideways, side=side, other=other
    )
    assert columns(scene, "threat", "side", "size", "vehicle") == ("cut_in", side, other, 1)
    read = columns(scene, "ego_speed", "closing_speed", "sideways_speed", "onset", "braking")
    assert read == pytest.approx((speed / 3.6, slower / 3.6, sideways, 1.0, 0), abs=0.1)
    assert columns(scene, "gap") == pytest.approx((gap,), abs=0.5)


def test_a_braking_leader_and_a_follower_survive_centimetre_rounding():
    exact = scenario(Car(), Car(x=44.5, speed=28, acceleration=-5, start=2), Car(x=-28.5, speed=32), Car(x=-9, lane=1))
    scene = cm.Scenario(exact.history, np.round(exact.positions, 2), None, exact.value)
    assert columns(scene, "threat", "side", "covered", "lanes") == ("lead_brake", "ahead", False, 3)
    read = columns(scene, "onset", "gap", "speed", "closing_speed", "braking", "follower_time_gap")
    assert read == pytest.approx((2, 36, 28, 2, 5, 24 / 32), abs=0.13)


def test_what_a_cut_out_uncovers_is_covered_and_stands():
    (scene,) = cm.design("cut_out", speed_kmh=72, gap=60, sideways=2, other="truck")
    assert columns(scene, "covered", "size", "speed", "lowest_speed", "onset") == (True, "truck", 0, 0, 0)


def test_an_open_road_has_no_threat():
    scene = scenario(Car(), Car(x=80, speed=35))
    assert columns(scene, "threat", "ego_speed", "side", "gap", "follower_time_gap") == ("none", 30, None, None, None)
