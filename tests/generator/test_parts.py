import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from corner_metadrive.generator import schedule
from corner_metadrive.generator.basis import BASIS, TIMES, decode, encode
from corner_metadrive.generator.limits import Limits
from corner_metadrive.generator.projection import least_move
from corner_metadrive.library.realism import geometry
from corner_metadrive.risk.conditions import table
from tests.scenes import UNIFORM, Car, Scenario, scenario


def test_coefficients_are_cosine_accelerations_from_the_observed_state():
    past = scenario(Car(), Car(x=40, lane=1, speed=25)).history
    coefficients = np.random.default_rng(0).normal(0, 0.3, (2, 2, 8))
    tracks = decode(past, coefficients)
    accelerations = coefficients @ np.cos(np.arange(8)[:, None] * np.pi / 6.96 * TIMES[1:-1])
    assert np.diff(tracks, 2) / 0.04**2 == pytest.approx(accelerations, abs=5e-3)
    assert np.array_equal(tracks[..., 0].T, past.positions[:, -1])
    assert encode(past, tracks) == pytest.approx(coefficients)


def test_ddim_with_a_perfect_denoiser_follows_the_forward_process():
    clean, noise = torch.randn(2, 1, 3, 16, generator=torch.Generator().manual_seed(0))
    late, early = torch.tensor(0.8), torch.tensor(0.3)
    noisy, v = schedule.noised(clean, noise, late)
    estimate = schedule.clean_estimate(noisy, v, late)
    stepped = schedule.ddim_step(noisy, estimate, estimate, late, early)
    assert torch.allclose(stepped, schedule.noised(clean, noise, early)[0], atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_least_move_is_that_of_a_general_solver_given_every_row(seed):
    rng = np.random.default_rng(seed)
    scene = scenario(Car(), Car(x=rng.uniform(30, 40), speed=rng.uniform(22, 26)))
    x, modes, mobility = scene.positions[..., 0].copy(), 0.2 * BASIS, np.array([0.5, 1.0])
    move = least_move(
        x, table(1, np.arange(175), 0, np.arange(175), 1, 0, 20), Limits.of(scene.history, modes, 0.5).along
    )

    def gaps(weights):
        return np.diff(x + mobility[:, None] * weights.reshape(2, 8) @ modes, axis=0)[0] - 20

    best = minimize(lambda w: w @ w, np.zeros(16), constraints={"type": "ineq", "fun": gaps}, tol=1e-10)
    assert move.cost == pytest.approx(best.fun, rel=1e-4)
    assert move.cost > 1


def test_what_the_limits_forbid_is_not_found():
    scene = scenario(Car(), Car(x=30))
    gain_30_m_in_2_s = table(1, 50, 0, 50, 1, 0, 60)
    assert (
        least_move(scene.positions[..., 0].copy(), gain_30_m_in_2_s, Limits.of(scene.history, BASIS, 1).along) is None
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 3.0, 30.0]))
def test_wild_futures_are_repaired_or_called_unsound(seed, speed):
    rng = np.random.default_rng(seed)
    past = scenario(*(Car(x=(10 + speed) * (k // 2), lane=k % 2, speed=speed) for k in range(8)), lanes=2).history
    limits = Limits.of(past, 0.2 * BASIS, 1.0)
    x, y = decode(past, rng.normal(0, 1, (2, 8, 8)) * np.reshape([0.6, 0.08], (2, 1, 1)))
    assert any(geometry(Scenario(past, np.stack([x, y], -1), UNIFORM, 0.0)).values())
    (x, _), y, _ = limits.repaired(x, y)
    faults = geometry(Scenario(past, np.stack([x, y], -1), UNIFORM, 0.0))
    assert not faults["road"]
    assert not (limits.kept_by(x, y) and (faults["background_overlap"] or faults["ego_overlap"]))
