"""Which of many groups of episodes holds too many failures for chance: a scan statistic with a permutation test."""

from typing import Any, NamedTuple

import numpy as np

from corner_metadrive.scene import Flags, Floats, Ints

CHANCE = 0.02  # at most, that failures which fall at random make a group stand out
RESAMPLES = 999
FEWEST_FAILURES = 3
LEAST_LIFT = 3.0  # how many times as often a group's episodes fail as the others of their strata
SIMPLICITY = 0.85  # what a group's evidence is worth for each step of intricacy, among those that stand out


class Standout(NamedTuple):
    group: int
    p_value: float


def standing_out(members: Flags, intricacy: Ints, failed: Flags, strata: Ints) -> Standout | None:
    """The simplest of the strongest groups, if any is stronger than the best of all is by chance.

    `members` are (groups, episodes). Chance moves failures only within a stratum.
    """
    if (total := int(failed.sum())) < FEWEST_FAILURES or not len(members):
        return None
    from scipy.special import rel_entr  # these are slow to import, and a run without failures needs neither
    from scipy.stats import monte_carlo_test

    strata, weights = np.unique(strata, return_inverse=True)[1], members.T.astype(np.float32)
    due = np.minimum((np.bincount(strata, failed) / np.bincount(strata))[strata] @ members.T, total)
    # (failures, groups): the log of the likelihood ratio, if a group holds so many of them.
    held = np.arange(total + 1)[:, None]
    evidence = np.where(held > due, rel_entr(held, due) + rel_entr(total - held, total - due), 0.0)
    handicap = np.log(np.bincount(intricacy)[intricacy])  # or the many intricate groups would drown the few plain

    def evidence_of(failures: Any) -> Floats:
        return evidence[(failures.astype(np.float32) @ weights).astype(int), np.arange(len(members))]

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
    group = int(np.argmax(np.where(stands_out, observed * SIMPLICITY**intricacy, -1)))
    return Standout(group, float(p_values[group])) if stands_out[group] else None
