"""From a suite's blocks to requests of particular histories."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from corner_metadrive.campaign.requests import Requests
from corner_metadrive.campaign.suite import Request, Suite
from corner_metadrive.errors import InputError
from corner_metadrive.scene import History

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library


def choose_requests(suite: Suite, library: "Library", built_in: bool = False) -> tuple[list[Requests], list[str]]:
    """The requests, and the notices that a run of them must show.

    A filter that leaves nothing is a mistake, except in a built-in suite, which was not written for this library.
    """
    requests, notices = [], list(library.notices)
    for number, block in enumerate(suite.blocks(), 1):
        wanted = (block.histories or 0) * suite.scale
        histories = library.sample(
            wanted, suite.split, suite.seed, risk=block.measure, encounter=block.encounter,
            where=partial(_passes, library, block), exactly=False,
        )  # fmt: skip
        if not (histories or built_in) and (bounds := block.filter.model_dump(exclude_none=True)):
            raise InputError(
                f"No history of {library.source.name} fits requests[{number}]. Loosen its filter: {bounds}."
            )
        if len(histories) != wanted:
            notices += [f"requests[{number}] asks for {wanted:,} histories, and only {len(histories):,} fit it."]
        notices += filter(None, (library.tail_notice(p, block.measure) for p in block.p or ()))
        by = next(name for name in ("p", "pet", "ttc", "recorded") if getattr(block, name))
        values = [] if block.recorded else list(dict.fromkeys(getattr(block, by)))
        requests.append(Requests(histories, by, values, range(block.draws or 1), block.measure, block.encounter))
    return requests, list(dict.fromkeys(notices))


def _passes(library: "Library", block: Request, history: History) -> bool:
    def within(name: str, value: float) -> bool:
        least, most = getattr(block.filter, f"min_{name}"), getattr(block.filter, f"max_{name}")
        return (least is None or value >= least) and (most is None or value <= most)

    speed = float(np.hypot(*history.velocities[0, -1]))
    if not (within("vehicles", history.vehicles) and within("lanes", history.road.lanes) and within("speed", speed)):
        return False
    if block.filter.min_target is None and block.filter.max_target is None:
        return True
    targets = block.pet or block.ttc or [library.reference(history, block.measure).target(p) for p in block.p or ()]
    return all(within("target", target) for target in targets)
