"""The order in which frozen scenarios play."""

import itertools
import math

import numpy as np

GOLDEN_SHARE = 0.618  # steps of this share of a circle spread evenly around it, however few are taken


class Deck:
    """Deals the numbers below `size`, each once in a shuffled pass.

    A `seed` settles the first, so that `size` consecutive seeds start with a different number each. The shuffle is
    Fisher and Yates's, a swap at a time, so a thousand envs on a large suite do not each hold its whole order.
    """

    def __init__(self, size: int, seed: int | None = None) -> None:
        self._size, self._left = size, size
        self._first = None if seed is None or not size else seed * _stride(size) % size
        self._swapped: dict[int, int] = {}  # the number at each place that does not hold its own

    def deal(self, rng: np.random.Generator) -> int:
        if not self._left:
            self._left, self._swapped = self._size, {}
        place = int(rng.integers(self._left)) if self._first is None else self._first
        number = self._swapped.get(place, place)
        self._first, self._left = None, self._left - 1
        self._swapped[place] = self._swapped.pop(self._left, self._left)
        return number


def _stride(size: int) -> int:
    """A step that visits every place. It is long, since neighbours in a suite tend to share their history."""
    return next(step for step in itertools.count(round(GOLDEN_SHARE * size)) if math.gcd(step, size) == 1)
