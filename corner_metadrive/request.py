"""What is asked of a library: one future of one history, and grids of those."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any, TypeVar

from corner_metadrive.distribution import Distribution, check_percentile
from corner_metadrive.errors import InputError, check_choice, check_count
from corner_metadrive.risk.demand import DEMAND_ENCOUNTERS
from corner_metadrive.risk.measures import RISKS, risk_named
from corner_metadrive.scene import BY_DEMAND, DEFAULT_RISK, RECORDED, History

MAX_EPISODES = 1_000_000  # in one run: about 35 GB
HIGHEST_LEVEL = 12.0  # m/s² of demand that can be asked for; the ego brakes at 9
PAPER_REQUESTS = (0.1, 0.3, 0.5, 0.7, 0.9)
PART = 128  # episodes that are generated, stored and, by a batched planner, driven together

Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    """One future of one history. `Library.fulfil` makes scenarios of requests."""

    history: History
    by: str = RECORDED  # or what `value` is: "p", "rarity", "demand", or the name of a risk measure for seconds
    value: float = 0.0
    draw: int = 0
    risk: str = ""  # by default the measure that `by` names, or else PET
    encounter: str | None = None

    def __post_init__(self) -> None:
        if self.by == RECORDED and (self.value or self.draw or self.encounter):
            raise InputError('A recorded future has no value, draw or encounter. Say what is asked, as in by="p".')
        kinds = [self.by] * (self.by != RECORDED)
        object.__setattr__(self, "risk", measure_of(kinds, self.risk, self.encounter))
        object.__setattr__(self, "draw", check_count("A draw", self.draw, 0))
        object.__setattr__(self, "value", checked_value(self.by, self.value) if kinds else 0.0)

    @property
    def physical(self) -> bool:
        return self.by == self.risk

    def goal(self, reference: Distribution) -> tuple[float, float]:
        """The percentile and the target in seconds. One was asked for, and the reference gives the other."""
        if self.physical:
            return reference.nearest_percentile(self.value, None), self.value
        return self.value, reference.target(self.value)


@dataclass(frozen=True)
class RequestGrid:
    """Requests of one kind, in the order history, value, draw. It stands for a million without holding them."""

    histories: Sequence[History]
    by: str = RECORDED
    values: Sequence[float] = (0.0,)
    draws: Sequence[int] = (0,)
    risk: str = DEFAULT_RISK
    encounter: str | None = None

    def __len__(self) -> int:
        return len(self.histories) * len(self.values) * len(self.draws)

    def __iter__(self) -> Iterator[Request]:
        for history, value, draw in product(self.histories, self.values, self.draws):
            yield Request(history, self.by, value, draw, self.risk, self.encounter)

    def over(self, histories: Sequence[History]) -> "RequestGrid":
        """The same requests of these histories, with each value once."""
        return replace(self, histories=histories, values=list(dict.fromkeys(self.values)))

    def split(self) -> Iterator["RequestGrid"]:
        """The same requests in the same order, at most PART at a time."""
        if len(self) <= PART:
            yield self
            return
        axis = next(name for name in ("histories", "values", "draws") if len(getattr(self, name)) > 1)
        items = getattr(self, axis)
        for some in pieces(items, max(PART * len(items) // len(self), 1)):
            yield from replace(self, **{axis: some}).split()  # type: ignore[arg-type]


def checked_grids(asked: dict[str, Any], draws: Any, risk: str | None, encounter: str | None) -> list[RequestGrid]:
    """What a user wrote, as grids that have no histories yet: one for each of `asked` that is not None.

    `asked` has a number or several under each kind of request. `draws` is how many, or which.
    """
    asked = {by: values for by, values in asked.items() if values is not None}
    risk = measure_of(asked, risk, encounter)
    draws = list(draws) if isinstance(draws, Iterable) else range(check_count("draws", draws, most=MAX_EPISODES))
    grids = []
    for by, values in asked.items():
        values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        grids.append(RequestGrid((), by, [checked_value(by, value) for value in values], draws, risk, encounter))
    return grids


def measure_of(kinds: Collection[str], risk: str | None, encounter: str | None) -> str:
    """The one measure that requests of these kinds are about."""
    for by in kinds:
        check_choice("kind of request", by, ["p", *BY_DEMAND, *RISKS])
    named = sorted({risk, *(by for by in kinds if by in RISKS)} - {None, ""}, key=str)
    if len(named) > 1:
        raise InputError(f"Requests have one risk measure, and these name {named}. Leave one out.")
    measure = risk_named(str(named[0]) if named else DEFAULT_RISK)
    if by_demand := set(kinds) & set(BY_DEMAND):
        if measure.name != DEFAULT_RISK:
            raise InputError(f"A request by rarity or demand is not about {measure.name.upper()}. Leave one out.")
        if encounter is not None:
            check_choice("encounter", encounter, DEMAND_ENCOUNTERS)
    if not by_demand or len(kinds) > len(by_demand):
        measure.check_encounter(encounter)
    return measure.name


def checked_value(by: str, value: object) -> float:
    if by == "p":
        return check_percentile(value)
    if by == "rarity":
        if not isinstance(value, Real) or not 1 < float(value) < math.inf:
            raise InputError(f"rarity must be a number above 1, not {value!r}. Use rarity=1000 for 1 moment in 1,000.")
        return float(value)
    if by == "demand":
        if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= float(value) <= HIGHEST_LEVEL:
            raise InputError(f"demand must be a braking from 0 to {HIGHEST_LEVEL:g} m/s², not {value!r}.")
        return float(value)
    if not isinstance(value, Real) or not 0 <= float(value) <= RISKS[by].cap:
        raise InputError(f"{by} must be a number of seconds from 0 to {RISKS[by].cap:g}, not {value!r}.")
    return float(value)


def in_parts(grids: Sequence[RequestGrid]) -> list[list[RequestGrid]]:
    """Split the large grids and gather the small ones. The parts do not depend on the number of workers."""
    check_episodes(sum(map(len, grids)))
    parts: list[list[RequestGrid]] = []
    for piece in (piece for grid in grids if len(grid) for piece in grid.split()):
        if not parts or sum(map(len, parts[-1])) + len(piece) > PART:
            parts.append([])
        parts[-1].append(piece)
    return parts


def pieces(items: Sequence[Item], size: int = PART) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def check_episodes(count: int) -> None:
    if count == 0:
        raise InputError("There is nothing to drive. Give at least one history and one request.")
    if count > MAX_EPISODES:
        raise InputError(f"That is {count:,} episodes, and a run holds up to {MAX_EPISODES:,}. Split it into several.")
