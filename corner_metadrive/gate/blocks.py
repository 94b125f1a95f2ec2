"""From a suite's blocks to requests of particular histories."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.gate.suite import Filter, Suite
from corner_metadrive.request import RequestGrid
from corner_metadrive.scene import RECORDED, History

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library


def choose_requests(suite: Suite, library: "Library", built_in: bool = False) -> tuple[list[RequestGrid], list[str]]:
    """The requests, and the notices that a run of them must show.

    A filter that leaves nothing is a mistake, except in a built-in suite, which was not written for this library.
    """
    requests, notices = [], list[str](library.notices)
    for number, block in enumerate(suite.blocks(), 1):
        grid, wanted = block.grid(), (block.histories or 0) * suite.scale
        histories = library.sample(
            wanted, suite.split, suite.seed, risk=grid.risk, encounter=block.encounter,
            where=partial(_passes, library, block.filter, grid), exactly=False,
        )  # fmt: skip
        if not (histories or built_in) and (bounds := block.filter.model_dump(exclude_none=True)):
            raise InputError(
                f"No history of {library.source.name} fits requests[{number}]. Loosen its filter: {bounds}."
            )
        if len(histories) != wanted:
            notices += [f"requests[{number}] asks for {wanted:,} histories, and only {len(histories):,} fit it."]
        notices += library.tail_notices(block.p or (), grid.risk)
        requests.append(grid.over(histories))
    return requests, list(dict.fromkeys(notices))


def _passes(library: "Library", bounds: Filter, grid: RequestGrid, history: History) -> bool:
    def within(name: str, value: float) -> bool:
        least, most = getattr(bounds, f"min_{name}"), getattr(bounds, f"max_{name}")
        return (least is None or value >= least) and (most is None or value <= most)

    speed = float(np.hypot(*history.velocities[0, -1]))
    if not (within("vehicles", history.vehicles) and within("lanes", history.road.lanes) and within("speed", speed)):
        return False
    if grid.by == RECORDED or (bounds.min_target is None and bounds.max_target is None):
        return True
    targets = map(library.reference(history, grid.risk).target, grid.values) if grid.by == "p" else grid.values
    return all(within("target", target) for target in targets)
