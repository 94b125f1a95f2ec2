"""Which moments an estimate drives: first those where any planner may fail, then those like this planner's failures.

Each moment draws one number, and is driven if that is small for its importance (priority sampling). So its chance is
known, and weighing it by the inverse keeps every rate unbiased, however poor the guesses at importance are.
"""

from typing import NamedTuple

import numpy as np

from corner_metadrive.risk.precursors import merge_conflict
from corner_metadrive.scene import Floats, Ints

FIRST_SHARE = 0.4  # of the episodes
# The first guess at the chance of failing: from demand, from a merge conflict, and from nothing at all.
BY_DEMAND, FULL_DEMAND, BY_CONFLICT, ANYWHERE = 0.3, 3.0, 0.05, 5e-4
LEARNT_SHARE = 0.5  # of the second guess; the rest is the first, which guards against what few failures teach
FOLDS, TREES, LEAF = 4, 50, 5


class Candidates(NamedTuple):
    """What is known of each moment before any is driven."""

    weights: Floats
    demands: Floats
    precursors: Floats
    clusters: Ints


class Allocation:
    """`first` and `second` are rows of the candidates, and `driven` is both."""

    def __init__(self, candidates: Candidates, episodes: int, seed: int) -> None:
        weights, demands, precursors, clusters = candidates
        conflicts = merge_conflict(precursors)
        self._weights, self._features = weights, np.column_stack([demands, conflicts, precursors])
        self._guess = BY_DEMAND * np.minimum(demands / FULL_DEMAND, 1.0) ** 3 + BY_CONFLICT * conflicts + ANYWHERE
        self._luck, self._folds = np.random.default_rng(seed).random(len(weights)), clusters % FOLDS
        self._episodes, self._chances = min(episodes, len(weights)), np.zeros(len(weights))
        self.driven = np.empty(0, np.int64)
        self.first = self._take(self._guess, max(round(FIRST_SHARE * self._episodes), 1))

    def second(self, failed: Floats) -> Ints:
        """`failed` is 0 or 1 for each of `first`."""
        from sklearn.ensemble import ExtraTreesRegressor

        self.driven, learnt = self.first, np.zeros(len(self._weights))
        for fold in np.unique(self._folds):
            # From other clusters only, or a moment's chance would depend on its own result.
            if (others := self._folds[self.first] != fold).any():
                trees = ExtraTreesRegressor(TREES, min_samples_leaf=LEAF, max_features=0.6, random_state=0)
                trees.fit(self._features[self.first[others]], failed[others])
                learnt[self._folds == fold] = trees.predict(self._features[self._folds == fold])
        scaled = self._guess * (failed.sum() + 1) / self._guess[self.first].sum()
        return self._take(LEARNT_SHARE * learnt + (1 - LEARNT_SHARE) * scaled, self._episodes - len(self.first))

    @property
    def weights(self) -> Floats:
        """How many of the traffic's moments each of `driven` stands for."""
        return np.asarray(self._weights[self.driven] / self._chances[self.driven])

    def _take(self, risks: Floats, count: int) -> Ints:
        importance = self._weights * np.sqrt(risks)  # Neyman's allocation
        priorities = self._luck / importance
        priorities[self.driven] = np.inf
        order = np.argsort(priorities, kind="stable")
        threshold = priorities[order[count]] if count < len(order) else np.inf
        self._chances = np.maximum(self._chances, np.minimum(threshold * importance, 1.0))
        self.driven = np.concatenate([self.driven, taken := np.sort(order[:count])])
        return taken
