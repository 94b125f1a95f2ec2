"""Whole `corner test` commands on two cores: the first after an install, and later ones."""

import tempfile

from .rows import Row
from .sweeps import EQUIPPED, cost, typical_seconds

# The most that a second test may take, in S.
TARGETS = {"smoke": 16, "smoke --sim batched": 8, "regression --sim batched": 20, "r157 --sim batched": None}


def rows(stock: float) -> list[Row]:
    found = []
    for test, target in TARGETS.items():
        with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as kernels:
            empty = {"CORNER_CACHE": cache, "NUMBA_CACHE_DIR": kernels}
            first, later = cost(f"test {test}", **empty).seconds, typical_seconds(f"test {test}", **empty)
        found += [
            Row(f"corner test {test}, with an empty cache", first, "s", None, None),
            Row(f"corner test {test}, again", later / stock, "S", None, target),
        ]
    with tempfile.TemporaryDirectory() as baseline:
        regression = "test regression --sim batched"
        cost(regression, out=baseline)
        variants = {"against a baseline": f"--baseline {baseline}", "with slow actuators and sensors": EQUIPPED}
        for name, flags in variants.items():
            found.append(Row(f"corner {regression}, {name}", typical_seconds(f"{regression} {flags}"), "s", None, None))
    return found
