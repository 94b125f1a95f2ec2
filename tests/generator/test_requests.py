"""Requests on the bundled library, judged from the positions alone."""

import numpy as np
import pytest

from corner_metadrive import InputError, min_pet
from corner_metadrive.library.realism import derivative, geometry
from corner_metadrive.risk.encounter import encounter_type

REQUESTS = [0.1, 0.3, 0.5, 0.7, 0.9]


def test_requests_are_met_by_plausible_futures(bundled):
    histories = bundled.sample(48)
    scenarios = bundled.generate_many(histories, REQUESTS, 2)
    assert [(s.history.id, s.p, s.draw) for s in scenarios] == [
        (h.id, p, d) for h in histories for p in REQUESTS for d in (0, 1)
    ]
    errors = []
    for s in scenarios:
        low, high = bundled.reference(s.history).percentile(min_pet(s.positions, s.sizes).value)
        errors.append(max(low - s.p, s.p - high, 0))
        assert s.request_met == (errors[-1] <= 0.05)
        assert not any(fault for name, fault in geometry(s).items() if name != "road")
        assert np.hypot(*derivative(s.positions, 2).T).max() < 8
        assert np.array_equal(s.positions[:, 0], s.history.positions[:, -1])
        assert np.abs((s.positions[:, 1] - s.positions[:, 0]) / 0.04 - s.history.velocities[:, -1]).max() < 0.3
    assert np.mean(np.array(errors) <= 0.05) >= 0.99
    assert np.mean(errors) < 0.002
    assert np.mean([abs(s.value - s.target) < 1e-3 for s in scenarios]) >= 0.98


def test_a_scenario_is_the_same_alone_and_in_a_batch(bundled):
    batch = bundled.generate_many(bundled.sample(12, seed=1), [0.2, 0.9], 2)
    fresh = type(bundled).open()
    for s in batch[::-1]:
        assert np.abs(fresh.generate(s.history, s.p, s.draw).positions - s.positions).max() < 1e-3
    assert np.abs(batch[0].positions - batch[1].positions).max() > 0.5


@pytest.mark.parametrize(("asked", "kind"), [("cut_in", "cut_in"), ("lead_brake", "leader"), ("follower", "follower")])
def test_the_encounter_is_the_one_asked_for(bundled, asked, kind):
    scenarios = bundled.generate_many(bundled.sample(12, encounter=asked), [0.5, 0.99], encounter=asked)
    met = [s for s in scenarios if s.request_met]
    assert len(met) >= 22
    for s in met:
        pet = min_pet(s.positions, s.sizes)
        assert encounter_type(s.positions, s.sizes, s.history.road, pet) == kind
        assert pet.value == pytest.approx(s.reference.target(s.p), abs=0.02)
        assert asked != "lead_brake" or derivative(s.positions, 2)[pet.witness, :, 0].min() < -1.8


def test_ttc_requests(bundled):
    for s in bundled.generate_many(bundled.sample(12, risk="ttc"), [0.5, 0.9], risk="ttc"):
        x, y = np.moveaxis(s.positions, -1, 0)
        lane = s.history.road.lane_of(y)
        leader = np.where((lane[:, 0] == lane[0, 0]) & (x[:, 0] > 0), x[:, 0], np.inf).argmin()
        gap = x[leader] - x[0] - s.sizes[[0, leader], 0].mean()
        inverse = (-np.gradient(gap, 0.04, edge_order=2) / gap)[:-2].max()
        assert s.request_met
        assert max(inverse, 1 / 20) == pytest.approx(1 / s.target, rel=0.05)


def test_a_physical_request_reports_its_percentile(bundled):
    history = bundled.sample(1, encounter="follower", where=lambda h: bundled.reference(h).target(0.5) > 0.8)[0]
    s = bundled.generate(history, pet=0.5)
    assert min_pet(s.positions, s.sizes).value == pytest.approx(0.5, abs=1e-4)
    assert s.p == pytest.approx(1 - bundled.reference(history).cdf(0.5))
    crash = bundled.generate(history, pet=0)
    assert crash.value < 1e-4
    assert not geometry(crash)["background_overlap"]


def test_a_request_beyond_reach_is_reported_as_missed(bundled):
    history = bundled.sample(1, where=lambda h: bundled.reference(h).top < 0.8)[0]
    s = bundled.generate(history, pet=3.0)
    assert s.request_met is False
    assert s.value == min_pet(s.positions, s.sizes).value < 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"p": 1.5}, "between 0 and 1"),
        ({}, "Give one of"),
        ({"p": 0.5, "pet": 1}, "Give one of"),
        ({"pet": 9}, "from 0 to 4"),
        ({"p": 0.5, "draw": -1}, "whole number"),
        ({"p": 0.5, "encounter": "merge"}, "cut_in"),
        ({"p": 0.5, "encounter": "cut_in", "risk": "ttc"}, "TTC has none"),
    ],
)
def test_bad_requests_say_what_to_do(bundled, keywords, message):
    with pytest.raises(InputError, match=message):
        bundled.generate(bundled.histories[0], **keywords)
