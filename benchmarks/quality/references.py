"""The references that the paper compares its own with (section 5.2)."""

from collections.abc import Sequence

import numpy as np
from quantile_forest import RandomForestQuantileRegressor
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from corner_metadrive.distribution import Distribution
from corner_metadrive.reference.features import FEATURES, features
from corner_metadrive.reference.range_query import RangeQuery
from corner_metadrive.reference.training import Outcomes
from corner_metadrive.risk.kinematics import Kinematics, by_vehicle_count
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.scene import Floats, History

NEIGHBOURS = 32
TREES = 100
LEAST_LEAF = 5  # clips
FOREST_LEVELS = (np.arange(400) + 0.5) / 400  # a forest's distribution is read at these, as an even sample
KNOTS = np.linspace(0.0, RISKS["pet"].cap, 801)  # each step of an empirical CDF becomes a ramp 5 ms wide


def ecdf(fit: Outcomes, histories: Sequence[History]) -> list[Distribution]:
    return [empirical(fit.values)] * len(histories)


def knn(fit: Outcomes, histories: Sequence[History]) -> list[Distribution]:
    scaler = StandardScaler()
    index = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(scaler.fit_transform(pooled(fit.histories)))
    nearest = index.kneighbors(scaler.transform(pooled(histories)), return_distance=False)
    return [empirical(fit.values[rows]) for rows in nearest]


def quantile_forest(fit: Outcomes, histories: Sequence[History]) -> list[Distribution]:
    forest = RandomForestQuantileRegressor(
        TREES, min_samples_leaf=LEAST_LEAF, max_samples_leaf=None, max_features="sqrt", random_state=0
    ).fit(pooled(fit.histories), fit.values)
    # Weighted leaves are Meinshausen's estimator, and `nearest` keeps the atom at the cap whole.
    samples = forest.predict(pooled(histories), FOREST_LEVELS.tolist(), interpolation="nearest", weighted_leaves=True)
    return [empirical(sample) for sample in samples]


class StaticQuery(RangeQuery):
    """The same weights, but one query reads the relations for all ranges."""

    def read(self, queries: Tensor, tokens: Tensor) -> Tensor:
        return super().read(queries.mean(dim=1, keepdim=True), tokens)


def pooled(histories: Sequence[History]) -> Floats:
    """The features that our own reference reads: the ego's, and their mean, least and greatest over the others."""
    rows = np.empty((len(histories), 4 * FEATURES))
    for group in by_vehicle_count(histories):
        each = features(Kinematics([histories[index] for index in group]))
        rows[group] = np.hstack([each[:, 0], *(pool(each[:, 1:], axis=1) for pool in (np.mean, np.min, np.max))])
    return rows


def empirical(sample: Floats) -> Distribution:
    ordered = np.sort(sample)
    counts = np.append(ordered.searchsorted(KNOTS[:-1], side="right"), ordered.searchsorted(KNOTS[-1], side="left"))
    return Distribution(KNOTS, counts / len(ordered))
