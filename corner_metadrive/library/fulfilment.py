"""From requests of every kind to their scenarios: recorded, generated, or paced to a level."""

from dataclasses import replace
from typing import TYPE_CHECKING

from corner_metadrive.distribution import Distribution
from corner_metadrive.equipment import Vehicle
from corner_metadrive.generator.pacing import paced
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.request import Request
from corner_metadrive.risk.encounter import ENCOUNTERS
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.scene import BY_DEMAND, RECORDED, Scenario
from corner_metadrive.sim.resizing import resized, resized_history

if TYPE_CHECKING:
    from corner_metadrive.library.library import Library

USUAL_P = 0.5  # of the future that a request by demand starts from, if its history is not one of the moments


def fulfil(library: "Library", requests: list[Request], ego: Vehicle) -> list[Scenario]:
    """A reference is that of the history as recorded. Its request is met by an ego of the size that will drive."""
    starts, references = [_start_of(library, request) for request in requests], dict[Request, Distribution]()
    for risk in {start.risk for start in starts}:
        alike = [start for start in starts if start.risk == risk]
        references.update(zip(alike, library.references([start.history for start in alike], risk), strict=True))
    wanted = [start for start in starts if start.by != RECORDED]
    sized = [replace(start, history=resized_history(start.history, ego)) for start in wanted]
    generated, scenarios = iter(library.models.generator(sized, [references[start] for start in wanted])), []
    for request, start in zip(requests, starts, strict=True):
        if start.by == RECORDED:
            scenario = resized(library.recorded(start.history, start.risk), ego)
        else:
            scenario = replace(next(generated), exposure=library.exposure)
        scenarios.append(_paced(library, request, scenario) if request.by in BY_DEMAND else scenario)
    return scenarios


def _start_of(library: "Library", request: Request) -> Request:
    """What must be made first."""
    if request.by not in BY_DEMAND:
        return request
    if library.is_moment(request.history):
        return Request(request.history)
    encounter = request.encounter if request.encounter in ENCOUNTERS else None
    return Request(request.history, "p", USUAL_P, request.draw, encounter=encounter)


@default_float_errors
def _paced(library: "Library", request: Request, start: Scenario) -> Scenario:
    rarity = request.value if request.by == "rarity" else None
    level = request.value if rarity is None else library.levels.of(request.by, rarity)
    history, modes = start.history, library.models.generator.modes
    future, tries, sound = paced(history, start.positions, level, request.encounter, modes, request.draw)
    return Scenario(
        history, future, start.reference, risk_named(start.risk).measure(history, future), draw=request.draw,
        encounter=request.encounter, tries=tries, sound=sound, exposure=library.exposure, level=level,
        requested_rarity=rarity,
    )  # fmt: skip
