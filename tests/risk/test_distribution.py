import numpy as np
import pytest
import scoringrules
from hypothesis import given, settings
from hypothesis import strategies as st

from corner_metadrive import Distribution, InputError
from corner_metadrive.risk.scores import crps, expected_pit
from corner_metadrive.stats import cluster_means, half_width

# A tenth at zero, half spread over (0, 1), nothing in (1, 2), a fifth over (2, 4) and a fifth at the cap.
MIXED = Distribution(np.array([0.0, 1.0, 2.0, 4.0]), np.array([0.1, 0.6, 0.6, 0.8]))


def random_distribution(seed):
    rng = np.random.default_rng(seed)
    masses = rng.dirichlet(np.ones(9)) * (rng.random(9) < 0.7) + np.eye(9)[4] * 0.1
    return Distribution(np.r_[0, np.sort(rng.uniform(0, 4, 6)), 4], (masses / masses.sum()).cumsum()[:-1].clip(0, 1))


def test_queries_worked_by_hand():
    assert MIXED.cdf([-1, 0, 0.5, 3, 4, 5]) == pytest.approx([0, 0.1, 0.35, 0.7, 1, 1])
    assert MIXED.left_limit([0, 0.5, 4, 5]) == pytest.approx([0, 0.35, 0.8, 1])
    assert [MIXED.target(p) for p in (0.95, 0.65, 0.4, 0.3, 0.1)] == pytest.approx([0, 0.5, 1, 3, 4])
    assert np.ravel([MIXED.percentile(y) for y in (0, 0.5, 4)]) == pytest.approx([0.9, 1, 0.65, 0.65, 0, 0.2])
    assert [MIXED.nearest_percentile(4.0, p) for p in (0.1, 0.5, None)] == pytest.approx([0.1, 0.2, 0.1])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.001, 0.999))
def test_the_target_is_the_least_value_that_meets_the_request(seed, p):
    distribution = random_distribution(seed)
    target = distribution.target(p)
    low, high = distribution.percentile(target)
    assert low - 1e-9 <= p <= high + 1e-9
    assert distribution.cdf(target - 1e-6) < 1 - p


@pytest.mark.parametrize("p", [0, 1, -0.1, 90, float("nan"), "0.9", None, True])
def test_a_request_outside_the_open_interval_is_refused(p):
    with pytest.raises(InputError, match="strictly between 0 and 1"):
        MIXED.target(p)


@pytest.mark.parametrize("value", [0.0, 0.7, 2.5, 4.0, 4.5])
def test_crps_is_that_of_a_dense_ensemble(value):
    for distribution in (MIXED, *map(random_distribution, range(3))):
        ensemble = distribution.quantile((np.arange(20_000) + 0.5) / 20_000)
        assert crps(distribution, value) == pytest.approx(scoringrules.crps_ensemble(value, ensemble), abs=5e-4)


def test_pit_of_a_true_distribution_is_uniform_despite_its_atoms():
    values = MIXED.quantile((np.arange(1000) + 0.5) / 1000)
    pit = expected_pit(MIXED.left_limit(values), MIXED.cdf(values))
    assert pit.mean(axis=0) == pytest.approx(np.arange(1, 20) / 20, abs=1e-3)


def test_copies_within_a_cluster_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=100)
    resampled = cluster_means(values.repeat(50)[:, None], np.arange(100).repeat(50))
    assert half_width(resampled, 100) == pytest.approx(1.96 * values.std() / 10, rel=0.1)
    assert cluster_means([[1.0, np.nan], [1.0, 5.0]], ["a", "a"], 3).tolist() == [[1, 5]] * 3
