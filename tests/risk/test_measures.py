import numpy as np
import pytest

from corner_metadrive import InputError
from corner_metadrive.risk.conditions import slack
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import risk_named
from tests.scenes import Car, scenario

PET, TTC = risk_named("pet"), risk_named("ttc")
SCENES = [
    (Car(), Car(x=50, speed=27)),
    (Car(), Car(x=-40, acceleration=0.8)),
    (Car(), Car(x=15, lane=1, speed=33, to_lane=0, start=1)),
    (Car(to_lane=1, start=0.7), Car(x=45, speed=26), Car(x=-50, lane=1, speed=33)),
    (Car(speed=8, acceleration=-1), Car(x=25, speed=6, acceleration=-0.5)),
]


def least_slack(risk, scene, target):
    x, y = scene.positions[..., 0].copy(), scene.positions[..., 1].copy()
    return slack(x, risk.conditions(scene.history, x, y, target)).min()


@pytest.mark.parametrize("cars", SCENES)
def test_the_linear_conditions_hold_up_to_the_exact_pet_and_no_further(cars):
    scene = scenario(*cars)
    assert 0 < scene.value < 4
    assert least_slack(PET, scene, scene.value - 1e-4) > 0 > least_slack(PET, scene, scene.value + 1e-4)


def test_ttc_of_a_steady_approach():
    scene = scenario(Car(), Car(x=64.5, speed=25), Car(x=20, lane=1, speed=10), Car(x=-20, speed=31))
    value = TTC.measure(scene.history, scene.positions)
    assert value == pytest.approx(60 / 5 - 6.86)  # the last speed is measured 0.1 s before the end
    assert least_slack(TTC, scene, value - 1e-4) > 0 > least_slack(TTC, scene, value + 1e-4)


def test_ttc_cannot_exceed_its_value_at_the_anchor():
    scene = scenario(Car(acceleration=-2), Car(x=64.5, speed=25))
    assert TTC.measure(scene.history, scene.positions) == TTC.limits(Kinematics([scene.history]))[0][0] == 12
    assert not TTC.eligible(scenario(Car(), Car(x=-30), Car(x=30, lane=1)).history)


def test_the_pet_bound_is_what_hard_braking_reaches():
    scene = scenario(Car(acceleration=-4), Car(x=22.5))
    assert PET.limits(Kinematics([scene.history]))[1] == pytest.approx([scene.value], abs=1e-4)
    assert np.array_equal(PET.limits(Kinematics([scenario(Car(), Car(x=22.5, lane=1)).history])), [[4], [4]])


def test_an_unknown_measure_is_refused():
    with pytest.raises(InputError, match="pet, ttc"):
        risk_named("drac")
