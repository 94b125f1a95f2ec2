"""Rates in natural traffic: the share of episodes with an event in each band of demand, times that band's share."""

import numpy as np
import polars as pl

from corner_metadrive.library.tally import Tally
from corner_metadrive.scene import Floats
from corner_metadrive.stats import skewed_bounds, variance_of_total

STARTS = (0.25, 0.5, 1.0, 1.5, 2.0, 2.25, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 7.0, 9.0)  # m/s², of each band after the first
LEAST_IN_BAND = 20  # episodes; a band with fewer is joined to the one below


class Weighing:
    """Gives episodes `weights` that add up in each band to the traffic's moments in it."""

    def __init__(self, demands: Floats, weights: Floats, clusters: np.ndarray, counted: pl.DataFrame) -> None:
        starts, ceiling = list[float](), np.inf
        for start in reversed(STARTS):
            if ((start <= demands) & (demands < ceiling)).sum() >= LEAST_IN_BAND and demands.min() < start:
                starts, ceiling = [start, *starts], start
        self._tally, self._clusters = Tally.of(counted, np.array(starts)), np.unique(clusters, return_inverse=True)[1]
        self._bands = np.searchsorted(starts, demands, side="right")
        self.weights = weights * (self._tally.counts.sum(axis=0) / np.bincount(self._bands, weights))[self._bands]

    def share(self, happened: np.ndarray) -> tuple[float, float, float]:
        """Of the traffic's moments, with its 95 % interval. Both the bands' rates and their sizes are in doubt."""
        counts, moments = self._tally.counts, self.weights.sum()
        share = float(self.weights @ happened / moments)
        in_band = np.bincount(self._bands, self.weights * happened) / np.maximum(counts.sum(axis=0), 1.0)
        of_rates = np.bincount(self._clusters, self.weights * (happened - in_band[self._bands]))
        variance = variance_of_total(of_rates.astype(float)) + variance_of_total(
            counts @ (in_band - share), self._tally.strata
        )
        rows = moments**2 / (self.weights**2).sum()
        return share, *skewed_bounds(share, variance / moments**2, len(of_rates), rows)
