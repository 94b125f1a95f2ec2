import numpy as np
import pytest
import torch

from corner_metadrive import Distribution
from corner_metadrive.library.card import make_card, warnings
from corner_metadrive.reference.calibration import fit_warp
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.reference.training import trainable
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.risk.scores import crps
from tests.scenes import Car, history

EVEN = Distribution(np.linspace(0, 4, 65), np.linspace(0, 1, 65))


def warp_for(values):
    return fit_warp([EVEN] * len(values), values, np.full(len(values), 5), np.arange(len(values)) % 20)


def test_recalibration_finds_a_known_distortion():
    warped = warp_for(4 * np.random.default_rng(0).random(3000) ** 2)(EVEN, 5)
    assert warped.cdf([0.4, 1, 2, 3]) == pytest.approx(np.sqrt([0.1, 0.25, 0.5, 0.75]), abs=0.04)
    assert (np.diff(warped.levels) >= 0).all()


def test_a_calibrated_reference_is_left_alone():
    assert warp_for(4 * np.random.default_rng(0).random(1000))(EVEN, 5) is EVEN


@pytest.mark.parametrize(("power", "flagged"), [(1.0, False), (1.5, True)])
def test_the_card_says_when_a_reference_is_miscalibrated(power, flagged):
    histories = [history(Car(), Car(x=40), ego=i, cluster=str(i)) for i in range(50)] * 20
    card = make_card(histories, [EVEN] * 1000, 4 * np.random.default_rng(1).random(1000) ** power)
    assert any("miscalibrated" in line for line in warnings({"borrowed": None, "card": {"pet": card}})) == flagged


def test_both_networks_train_on_the_crps_of_what_they_serve(bundled):
    past, values = history(Car(), Car(x=50, speed=27), Car(x=-60)), torch.tensor([[4.0, 0.9, 2.0]]).double()
    kinematics, cap = Kinematics([past]), torch.full((1, 1), 4.0).double()
    paper = RangeQuery(RISKS["pet"]).double()
    loss = paper.loss(torch.from_numpy(paper.inputs(kinematics)), values, cap)
    assert 4 * loss.item() == pytest.approx(crps(ReferenceModel.of([paper])([past])[0], 0.9), abs=1e-6)
    ours = trainable("competing", RISKS["pet"], bundled.models.references["pet"].networks.stored)[0].double()
    quadrature = ours._crps(ours(torch.from_numpy(ours.inputs(kinematics))), values[:, 1:2], cap)
    assert quadrature.item() == pytest.approx(crps(ReferenceModel.of([ours])([past])[0], 0.9), rel=0.1)


def test_the_bundled_reference_is_sharp_and_calibrated_on_held_out_clips(bundled):
    histories = bundled.sample(600)
    references = bundled.references(histories)
    values = np.array([bundled.recorded(each).value for each in histories])
    climatology = np.abs(values[:, None] - values).mean() / 2  # the CRPS of their own ECDF
    assert np.mean(list(map(crps, references, values))) < climatology / 3
    for level in (0.1, 0.5, 0.9):
        below = np.mean([value < each.quantile(level) for each, value in zip(references, values, strict=True)])
        at_most = np.mean([value <= each.quantile(level) for each, value in zip(references, values, strict=True)])
        assert below - 0.06 < level < at_most + 0.06


def test_the_order_of_the_other_vehicles_does_not_matter(bundled):
    cars = Car(), Car(x=45, speed=28), Car(x=-35), Car(x=10, lane=1, speed=34)
    one, other = bundled.models.references["pet"]([history(*cars), history(cars[0], *cars[:0:-1])])
    assert one.quantile([0.1, 0.5, 0.9]) == pytest.approx(other.quantile([0.1, 0.5, 0.9]), abs=1e-6)
