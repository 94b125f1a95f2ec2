"""Generating requests, in a batch and alone. Each history is new, so its reference is part of the time."""

import time
from collections.abc import Callable

from corner_metadrive.library.library import Library
from corner_metadrive.request import PAPER_REQUESTS
from corner_metadrive.scene import History

from .rows import Row, random_histories

SCENES = {"3 vehicles": range(3, 4), "about 37 vehicles": range(34, 41)}
RANDOM, OF_A_SIZE = 400, 48  # histories. A few jams take much of the time, so a small sample would say little.
RARITY = 1000


def rows(stock: float) -> list[Row]:
    library, baseline = Library.open(), 1e3 * stock
    library.generate_many(library.sample(4, "dev"), PAPER_REQUESTS)
    library.generate_many(library.sample(4, "dev", rarity=RARITY), rarity=RARITY)

    def each(histories: list[History], generate: Callable[[list[History]], list]) -> float:
        library.forget()
        start = time.process_time()
        count = len(generate(histories))
        return 1e3 * (time.process_time() - start) / count

    def together(histories: list[History]) -> list:
        return library.generate_many(histories, PAPER_REQUESTS, 3)

    def alone(histories: list[History]) -> list:
        return [library.generate(history, PAPER_REQUESTS[i % 5]) for i, history in enumerate(histories)]

    random, rare = random_histories(library, RANDOM), library.sample(RANDOM, rarity=RARITY)
    in_a_batch, one = each(random, together), each(random, alone)
    found = [
        Row("a request in a batch, random histories", in_a_batch, "ms", baseline, baseline / 200),
        Row("a request alone, random histories", one, "ms", baseline, baseline / 30),
    ]
    by_rarity = {
        "in a batch": (lambda histories: library.generate_many(histories, rarity=RARITY, draws=15), in_a_batch),
        "alone": (lambda histories: [library.generate(history, rarity=RARITY) for history in histories], one),
    }
    for how, (generate, by_p) in by_rarity.items():
        found.append(Row(f"a request by rarity {how} (baseline: by p)", each(rare, generate), "ms", by_p, 2 * by_p))
    for label, counts in SCENES.items():
        histories = library.sample(OF_A_SIZE, seed=7, where=lambda history, n=counts: history.vehicles in n)
        for how, generate in (("in a batch", together), ("alone", alone)):
            found.append(Row(f"a request {how}, {label}", each(histories, generate), "ms", baseline, None))
    return found
