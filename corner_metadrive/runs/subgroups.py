"""Which of many groups of episodes holds too many failures for chance: a scan statistic with a permutation test."""

from typing import Any, NamedTuple

import numpy as np

from corner_metadrive.scene import Flags, Floats, Ints

CHANCE = 0.02  # at most, that failures which fall at random make a group stand out
RESAMPLES = 999
FEWEST_FAILURES = 3
LEAST_LIFT = 3.0  # how many times as often a group's episodes fail as the others of their strata
LOPSIDED = 0.2  # the chance that is small enough between two groups, of which one stands out already


class Scan(NamedTuple):
    """Each has a value for each group."""

    evidence: Floats  # 0 unless it stands out
    p_values: Floats


def scan(members: Flags, intricacy: Ints, failed: Flags, strata: Ints) -> Scan:
    """A group stands out if it is stronger than the best of all groups is by chance.

    `members` are (groups, episodes). Chance moves failures only within a stratum.
    """
    total = int(failed.sum())
    from scipy.sparse import csr_array  # these are slow to import, and a run without failures needs none
    from scipy.special import rel_entr
    from scipy.stats import monte_carlo_test

    strata, weights = np.unique(strata, return_inverse=True)[1], members.T.astype(np.float32, "C")
    due = np.minimum((np.bincount(strata, failed) / np.bincount(strata))[strata] @ members.T, total)
    # (failures, groups): the log of the likelihood ratio, if a group holds so many of them.
    held = np.arange(total + 1)[:, None]
    evidence = np.where(held > due, rel_entr(held, due) + rel_entr(total - held, total - due), 0.0)
    handicap = np.log(np.bincount(intricacy)[intricacy])  # or the many intricate groups would drown the few plain

    def evidence_of(failures: Any) -> Floats:
        counts = csr_array(np.atleast_2d(failures), dtype=np.float32) @ weights
        return evidence[counts.reshape(*failures.shape[:-1], -1).astype(int), np.arange(len(members))]

    def at_random(size: tuple[int, int]) -> Flags:
        drawn, random = np.zeros(size, bool), np.random.default_rng(0)
        for stratum in np.unique(strata[failed]):
            drawn[:, strata == stratum] = random.permuted(np.tile(failed[strata == stratum], (size[0], 1)), axis=1)
        return drawn

    def best(failures: Floats, axis: int = -1) -> Floats:
        return np.asarray((evidence_of(failures) - handicap).max(axis=axis))

    test = monte_carlo_test(failed, at_random, best, vectorized=True, n_resamples=RESAMPLES, alternative="greater")
    found, observed = members[:, failed].sum(axis=1), evidence_of(failed)
    matched_by_chance = (test.null_distribution[:, None] >= observed - handicap - 1e-9).sum(axis=0)
    p_values = (1 + matched_by_chance) / (1 + RESAMPLES)
    lifted = found * (total - due) >= LEAST_LIFT * due * (total - found)
    stands_out = (p_values <= CHANCE) & (found >= FEWEST_FAILURES) & lifted
    return Scan(observed * stands_out, p_values)


def is_lopsided(failures: tuple[int, int], episodes: tuple[int, int]) -> bool:
    """Whether the first of two groups fails more often than the second, by more than a small chance."""
    from scipy.stats import binomtest

    share = episodes[0] / sum(episodes)
    return bool(binomtest(failures[0], sum(failures), share, alternative="greater").pvalue <= LOPSIDED)
