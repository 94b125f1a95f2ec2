"""From a suite's blocks to requests of particular histories, and to designed scenarios."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from corner_metadrive.designed.notices import NOT_NATURAL
from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.gate.suite import Filter, Suite
from corner_metadrive.notices import Notice
from corner_metadrive.request import RequestGrid
from corner_metadrive.scene import BY_DEMAND, RECORDED, History, Scenario

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

WEAKER = Notice.of(
    "This library needs a refit",
    "it has format 1, so the suite has only its pool's few high demands to start from, and finds fewer faults.",
)


def choose_requests(suite: Suite, library: "Library", built_in: bool = False) -> tuple[list[RequestGrid], list[str]]:
    """The requests, and the notices that a run of them must show.

    A filter that leaves nothing is a mistake, except in a built-in suite, which was not written for this library.
    """
    requests, notices = [], list[str](library.notices)
    ego = Vehicle.of(suite.ego)
    for number, block in enumerate(suite.blocks(), 1):
        grid, wanted = block.grid(), (block.histories or 0) * suite.scale
        where = partial(_passes, library, block.filter, grid)
        if stand_in := built_in and grid.by == "demand" and library.exposure is None:
            grids = [
                _from_the_pool(library, suite, replace(grid, values=[level]), wanted, ego) for level in grid.values
            ]
        else:
            grids = library.with_histories(grid, wanted, suite.split, suite.seed, where=where, ego=ego, exactly=False)
        for each in grids:
            found = len(each.histories)
            if not (found or built_in) and (bounds := block.filter.model_dump(exclude_none=True)):
                raise InputError(
                    f"No history of {library.source.name} fits requests[{number}]. Loosen its filter: {bounds}."
                )
            if not (found or built_in) and ego.kind:
                raise InputError(
                    f"No history of {library.source.name} fits requests[{number}] and has room for the ego."
                )
            if found != wanted:
                at = f" at {each.by} = {each.values[0]:g}" if each.by in BY_DEMAND else ""
                notices += [f"requests[{number}] asks for {wanted:,} histories{at}, and only {found:,} fit it."]
            notices += [WEAKER] if stand_in else library.notices_for(each)
            requests.append(each)
    return requests, list(dict.fromkeys(notices))


def design_scenarios(suite: Suite, built_in: bool = False) -> tuple[list[Scenario], list[str]]:
    """With their notices. What a built-in suite leaves out is in the manual."""
    scenarios: dict[str | None, Scenario] = {}  # blocks may overlap
    notices = list[str]([NOT_NATURAL] * bool(suite.designed))
    for number, block in enumerate(suite.designed, 1):
        try:
            made, left_out = block.grid().scenarios()
        except InputError as error:
            raise InputError(f"designed[{number}]: {error}") from None
        scenarios |= {scenario.name: scenario for scenario in made}
        notices += [f"designed[{number}]: {left_out}"] * bool(left_out and not built_in)
    return list(scenarios.values()), notices


def _from_the_pool(library: "Library", suite: Suite, grid: RequestGrid, wanted: int, ego: Vehicle) -> RequestGrid:
    """A built-in suite must still run on a library that was stored before moments were kept."""
    from corner_metadrive.library.levels import leading_to

    moments, rng = library.moments_of(suite.split), np.random.default_rng(suite.seed)
    order = leading_to(moments, grid.values[0], suite.split, grid.encounter, rng, ego)
    return grid.over(list(islice(order, wanted)))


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
