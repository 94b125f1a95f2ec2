"""From a suite's blocks to requests of particular histories."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.gate.suite import Filter, Suite
from corner_metadrive.request import RequestGrid
from corner_metadrive.scene import BY_DEMAND, RECORDED, History

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library


def choose_requests(suite: Suite, library: "Library", built_in: bool = False) -> tuple[list[RequestGrid], list[str]]:
    """The requests, and the notices that a run of them must show.

    A filter that leaves nothing is a mistake, except in a built-in suite, which was not written for this library.
    """
    requests, notices = [], list[str](library.notices)
    for number, block in enumerate(suite.blocks(), 1):
        grid, wanted = block.grid(), (block.histories or 0) * suite.scale
        where = partial(_passes, library, block.filter, grid)
        for each in library.with_histories(grid, wanted, suite.split, suite.seed, where=where, exactly=False):
            found = len(each.histories)
            if not (found or built_in) and (bounds := block.filter.model_dump(exclude_none=True)):
                raise InputError(
                    f"No history of {library.source.name} fits requests[{number}]. Loosen its filter: {bounds}."
                )
            if found != wanted:
                at = f" at {each.by} = {each.values[0]:g}" if each.by in BY_DEMAND else ""
                notices += [f"requests[{number}] asks for {wanted:,} histories{at}, and only {found:,} fit it."]
            notices += library.notices_for(each)
            requests.append(each)
    return requests, list(dict.fromkeys(notices))


def _passes(library: "Library", bounds: Filter, grid: RequestGrid, history: History) -> bool:
    def within(name: str, value: float) -> bool:
        least, most = getattr(bounds, f"min_{name}"), getattr(bounds, f"max_{name}")
        return (least is None or value >= least) and (most is None or value <= most)

    speed = float(np.hypot(*history.velocities[0, -1]))
    if not (within("vehicles", history.vehicles) and within("lanes", history.road.lanes) and within("speed", speed)):
        return False
    if grid.by in (RECORDED, *BY_DEMAND) or (bounds.min_target is None and bounds.max_target is None):
        return True
    targets = map(library.reference(history, grid.risk).target, grid.values) if grid.by == "p" else grid.values
    return all(within("target", target) for target in targets)
