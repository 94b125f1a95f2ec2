"""Generating requests, in a batch and alone. Each history is new, so its reference is part of the time."""

import time

from corner_metadrive.library.library import Library
from corner_metadrive.request import PAPER_REQUESTS

from .rows import Row

SCENES = {"about 10": range(9, 12), "3": range(3, 4), "about 37": range(34, 41)}
HISTORIES = 48


def rows(stock: float) -> list[Row]:
    library, found = Library.open(), []
    library.generate_many(library.sample(4, "dev"), PAPER_REQUESTS)
    for label, counts in SCENES.items():
        histories = library.sample(2 * HISTORIES, seed=7, where=lambda history, n=counts: history.vehicles in n)
        start = time.process_time()
        batch = library.generate_many(histories[::2], PAPER_REQUESTS, 3)
        middle = time.process_time()
        alone = [library.generate(history, PAPER_REQUESTS[i % 5]) for i, history in enumerate(histories[1::2])]
        each = {
            ("in a batch", 100): (middle - start) / len(batch),
            ("alone", 20): (time.process_time() - middle) / len(alone),
        }
        for (how, factor), seconds in each.items():
            target = 1e3 * stock / factor if 10 in counts else None
            found.append(Row(f"Generating {how}, {label} vehicles", 1e3 * seconds, "ms", 1e3 * stock, target))
    return found
