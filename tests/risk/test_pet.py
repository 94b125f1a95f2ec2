"""PET against a slow solution that shares nothing with the kernel: every corner of every cell, by Cramer's rule."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corner_metadrive import InputError, min_pet
from corner_metadrive.risk.encounter import encounter_type, gives_encounter
from tests.scenes import Car, scenario

TIMES = np.arange(175) * 0.04


def slow_pet(positions, sizes):
    best = 4.0
    for other in range(1, len(positions)):
        reach = (sizes[0] + sizes[other]) / 2
        ego, track = positions[0], positions[other]
        i, k = np.nonzero((np.abs(ego[:-1, None] - track[None, :-1]) <= np.add(reach, (4, 1))).all(axis=-1))
        offset, ours, theirs = ego[i] - track[k], ego[i + 1] - ego[i], track[k + 1] - track[k]
        one, zero = np.ones(len(i)), np.zeros(len(i))
        # Each line is a u + b v <= c.
        lines = [(one, zero, one), (-one, zero, zero), (zero, one, one), (zero, -one, zero)]
        lines += [(s * ours[:, d], -s * theirs[:, d], reach[d] - s * offset[:, d]) for d in (0, 1) for s in (1, -1)]
        for (a, b, c), (d, e, f) in combinations([*lines, (one, -one, k - i)], 2):
            with np.errstate(all="ignore"):
                u, v = (c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d)
                inside = np.all([p * u + q * v <= r + 1e-12 for p, q, r in lines], axis=0)
                best = min(best, np.abs(i + u - k - v)[inside].min(initial=1e9) * 0.04)
    return best


def random_scene(seed):
    rng = np.random.default_rng(seed)
    pace = rng.choice([4.0, 30.0])
    cars = [
        Car(
            x=rng.uniform(-4, 4) * (pace + 8) * (row > 0),
            lane=rng.integers(3) + rng.normal(0, 0.1),
            speed=0.0 if rng.random() < 0.1 else pace * rng.uniform(0.8, 1.2),
            acceleration=rng.normal(0, 0.6),
            to_lane=rng.integers(3) if rng.random() < 0.5 else None,
            start=rng.uniform(0, 4),
        )
        for row in range(rng.integers(2, 6))
    ]
    positions = np.array([car.at(TIMES) for car in cars])
    sizes = rng.uniform([4, 1.7], [12, 2.6], (len(cars), 2))
    if seed % 3 == 0:  # the second vehicle's side runs exactly along the ego's
        sizes[:2, 1], positions[0, :, 1], positions[1, :, 1] = 2.0, 1.5, 3.5
    if seed % 4 == 0:  # rounded as in highD, so that standing vehicles jitter backwards
        positions[..., 0] = np.round(positions[..., 0] + rng.normal(0, 0.004, positions.shape[:2]), 2)
    return positions, sizes


def test_agrees_with_the_slow_solution():
    scenes = [random_scene(seed) for seed in range(150)]
    expected = np.array([slow_pet(*scene) for scene in scenes])
    assert min((expected < 1e-9).sum(), (expected == 4).sum()) >= 5
    assert ((expected > 0.01) & (expected < 4)).sum() >= 40
    assert [min_pet(*scene).value for scene in scenes] == pytest.approx(expected, abs=1e-9, rel=0)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_both_footprints_cover_the_shared_point_and_time_can_run_backwards(seed):
    positions, sizes = random_scene(seed)
    pet = min_pet(positions, sizes)
    assert min_pet(positions[:, ::-1], sizes).value == pytest.approx(pet.value, abs=1e-9)
    if pet.witness is not None:
        assert abs(pet.ego_time - pet.witness_time) == pytest.approx(pet.value, abs=1e-9)
        for row, time in ((0, pet.ego_time), (pet.witness, pet.witness_time)):
            centre = [np.interp(time, TIMES, positions[row, :, axis]) for axis in (0, 1)]
            assert (np.abs(np.subtract(pet.point, centre)) <= sizes[row] / 2 + 1e-9).all()


def test_edges_that_touch_count_and_a_hair_apart_does_not():
    positions = np.array([Car().at(TIMES), Car(x=34.5).at(TIMES)])
    positions[0, :, 1], positions[1, :, 1] = 0.1, 1.9
    assert min_pet(positions, [[4.5, 1.8]] * 2).value == pytest.approx(1.0)
    assert min_pet(positions, [[4.5, 1.8 - 1e-9]] * 2) == (4.0, None, None, None, None)


def test_one_frame_is_contact_or_nothing():
    assert min_pet([[[0, 0]], [[4, 0]]], [[4, 2]] * 2).value == 0
    assert min_pet([[[0, 0]], [[4.1, 0]]], [[4, 2]] * 2).value == 4


@pytest.mark.parametrize("positions", [np.zeros((2, 5)), np.zeros((3, 5, 2)), np.full((2, 5, 2), np.nan)])
def test_refuses_bad_arrays(positions):
    with pytest.raises(InputError, match="min_pet"):
        min_pet(positions, np.ones((2, 2)))


@pytest.mark.parametrize(
    ("ego", "other", "kind", "lead_brake"),
    [
        (Car(), Car(x=40), "leader", False),
        (Car(), Car(x=70, acceleration=-2.5, start=2), "leader", True),
        (Car(), Car(x=-40), "follower", False),
        (Car(), Car(x=30, lane=1, to_lane=0), "cut_in", False),
        (Car(), Car(x=-30, lane=1, to_lane=0), "cut_in_behind", False),
        (Car(to_lane=1), Car(x=30, lane=1), "ego_lane_change", False),
        (Car(), Car(x=30, lane=1), "none", False),
        (Car(lane=0.3), Car(x=30, lane=0.7), "other", False),
    ],
)
def test_encounters_are_typed(ego, other, kind, lead_brake):
    scene = scenario(ego, other)
    facts = scene.positions, scene.sizes, scene.history.road, min_pet(scene.positions, scene.sizes)
    assert encounter_type(*facts) == kind
    assert gives_encounter("lead_brake", *facts) == lead_brake
