"""Roads, histories, clips and scenarios.

SI units. Positions are box centres. x runs along the road, 0 at the ego at the anchor; y points left. The ego is first.
"""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corner_metadrive.distribution import Distribution
from corner_metadrive.errors import InputError, printable
from corner_metadrive.exposure import Exposure
from corner_metadrive.notices import Notice

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

DT = 0.04  # s between frames
HORIZON = 6.96  # s: the future that a reference describes, and so the length of each recorded or generated one
STEPS = round(HORIZON / DT)
FRAMES = STEPS + 1  # of such a future, the anchor included
DURATIONS = (1.0, 30.0)  # s: the shortest and the longest script
HISTORY_STATES = 13
HISTORY_STRIDE = 2  # frames between the states of a history
STOPPED = 0.1  # m/s
TOLERANCE = 0.05  # a request is met within this distance in percentile
PHYSICAL_TOLERANCE = 0.01  # s, for a request by value
TAIL_FACTOR = 1.25  # a tail request is met when 1 - p is right within this factor
TAIL = 0.95  # requests beyond this are tail requests
DEMAND_TOLERANCE = 0.1  # m/s², for a request by rarity or by demand
ANCHORED = 0.5  # m by which an outside future may start off its history
MAX_VEHICLES = 192  # in one scene, the ego included
MAX_LANES = 8
DEFAULT_RISK = "pet"  # the paper's measure: the generator is conditioned on it, and every episode reports it
RECORDED, GENERATED, DESIGNED = "recorded", "generated", "designed"  # the kinds of scenario; the first is a request too
LONGEST_NAME = 200  # characters
LONGEST_ID = 120  # bytes, since it names files
BY_DEMAND = ("rarity", "demand")  # the kinds of request that choose their histories too


def to_frames(seconds: float) -> int:
    return round(seconds / DT)


def _freeze(owner: Any, name: str, shape: tuple[int | str, ...]) -> None:
    """Replace a field by a read-only float copy, so that a planner cannot change a scene that others share."""
    label = f"{type(owner).__name__}.{name}"
    try:
        array = np.array(getattr(owner, name), dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{label} must be an array of numbers with shape {shape}.") from None
    if array.shape != tuple(size if wanted == "frames" else wanted for wanted, size in zip_longest(shape, array.shape)):
        raise InputError(f"{label} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{label} holds NaN or infinity. Leave out the vehicles that were not seen throughout.")
    array.flags.writeable = False
    object.__setattr__(owner, name, array)


@dataclass(frozen=True, eq=False)
class Road:
    """One straight carriageway. `lane_edges` are the y of its markings, ascending from the right edge."""

    lane_edges: Floats

    def __post_init__(self) -> None:
        _freeze(self, "lane_edges", (np.size(self.lane_edges),))
        if not 1 <= self.lanes <= MAX_LANES or (np.diff(self.lane_edges) <= 0).any():
            raise InputError(f"A road needs 2 to {MAX_LANES + 1} ascending lane edges, not {self.lane_edges.tolist()}.")

    @property
    def lanes(self) -> int:
        return len(self.lane_edges) - 1

    @property
    def lane_centres(self) -> Floats:
        return (self.lane_edges[1:] + self.lane_edges[:-1]) / 2

    def lane_of(self, y: Any) -> Any:
        """The lane that holds each y, 0 being the rightmost. Beyond an edge, the nearest lane."""
        return np.searchsorted(self.lane_edges[1:-1], y)


@dataclass(frozen=True, eq=False)
class History:
    """The 0.96 s up to the anchor: 13 states, 0.08 s apart. It is all that a model or a planner may know."""

    positions: Floats  # (vehicles, 13, 2)
    velocities: Floats  # (vehicles, 13, 2)
    sizes: Floats  # (vehicles, 2): length, width
    road: Road
    id: int = -1  # unique over both pools of a library; -1 outside one
    recording: str = ""
    ego: int = 0  # the ego's vehicle id in its recording
    frame: int = 0  # of the anchor in its recording
    cluster: str = ""  # histories of one cluster are not independent
    sensed: Flags | None = None  # `valid`, if it has passed through sensors

    def __post_init__(self) -> None:
        vehicles = len(self.sizes)
        if not 2 <= vehicles <= MAX_VEHICLES:
            raise InputError(f"A history needs 2 to {MAX_VEHICLES} vehicles, the ego first; this has {vehicles}.")
        _freeze(self, "sizes", (vehicles, 2))
        _freeze(self, "positions", (vehicles, HISTORY_STATES, 2))
        _freeze(self, "velocities", (vehicles, HISTORY_STATES, 2))
        if self.sensed is None and (self.sizes <= 0).any():
            raise InputError("History.sizes are each vehicle's length and width in metres, and must be positive.")

    def __deepcopy__(self, memo: dict[int, Any]) -> "History":
        return self  # it cannot change, and a copy's arrays would be writable

    @property
    def vehicles(self) -> int:
        return len(self.sizes)

    @property
    def valid(self) -> Flags:
        """(vehicles, 13): the states that the sensors saw. The others are zero, as is the size of one never seen."""
        return np.ones((self.vehicles, HISTORY_STATES), bool) if self.sensed is None else self.sensed

    @property
    def number(self) -> int:
        """What tables know it by: its id, or outside a library a negative number that follows from its content."""
        return self.id if self.id >= 0 else -1 - (self.key >> 33)

    @cached_property
    def key(self) -> int:
        """A 64-bit hash of what was observed. It seeds the draws, so they do not depend on ids or order."""
        arrays = (self.positions, self.velocities, self.sizes, self.road.lane_edges)
        return int.from_bytes(hashlib.blake2b(b"".join(a.tobytes() for a in arrays), digest_size=8).digest())


def check_anchored(history: History, future: Floats) -> None:
    if (off := np.abs(future[:, 0] - history.positions[:, -1]).max()) > ANCHORED:
        raise InputError(f"The future starts {off:.1f} m off its history. Frame 0 must be its last state.")


@dataclass(frozen=True, eq=False)
class Clip:
    """A history with the future that was recorded after it."""

    history: History
    positions: Floats  # (vehicles, 175, 2)
    vehicle_ids: Ints  # (vehicles,)
    pet: float
    seen: Ints  # (vehicles,): the frames that were recorded. In the others, a vehicle that has left is carried on.

    @property
    def sizes(self) -> Floats:
        return self.history.sizes

    @property
    def frame(self) -> int:
        return self.history.frame


@dataclass(frozen=True, eq=False)
class Scenario:
    """A history with a scripted future. It carries its reference and exposure, so it is scored without its library."""

    history: History
    positions: Floats  # (vehicles, frames, 2): the script. An episode lasts as long as it does.
    reference: Distribution | None  # a designed scenario needs none
    value: float  # the risk measure of `positions`, in seconds
    p: float | None = None  # only of a request by percentile or by seconds
    target: float | None = None
    draw: int = 0
    risk: str = DEFAULT_RISK
    encounter: str | None = None  # the kind that was asked for
    tries: int = 1  # noise paths that the generator used
    sound: bool = True  # False: the generator could not keep to its limits, or give the encounter or the level
    physical: bool = False  # `target` was asked for, and `p` is its percentile
    exposure: Exposure | None = None  # of its traffic, which says how rare its demand is
    level: float | None = None  # the demand that was asked for, in m/s²
    requested_rarity: float | None = None  # if the level was asked for as a rarity
    recorded: bool = False  # it happened. One that was neither recorded nor requested is designed.
    name: str | None = None  # of a designed one
    family: str | None = None  # that it was made by
    parameters: str | None = None  # of that family, as JSON

    def __post_init__(self) -> None:
        _freeze(self, "positions", (self.history.vehicles, "frames", 2))
        if not DURATIONS[0] <= self.duration <= DURATIONS[1]:
            raise InputError("A script must last {:g} to {:g} s, not {:g}.".format(*DURATIONS, self.duration))
        if self.name is not None and not (isinstance(self.name, str) and len(self.name) <= LONGEST_NAME):
            raise InputError(
                f"A scenario's name must be text of up to {LONGEST_NAME} characters, not {self.name!r:.60}."
            )
        if self.reference is None and self.kind != DESIGNED:
            raise InputError(
                "A percentile needs a reference. Leave `p` out, or use library.score(history, positions, p)."
            )
        if self.positions.shape[1] != FRAMES and (self.p is not None or self.risk != DEFAULT_RISK):
            raise InputError(
                f"A request is about {HORIZON:g} s. Leave `p` and `risk` out of a script of another length."
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> "Scenario":
        return self  # as with a history

    @property
    def sizes(self) -> Floats:
        return self.history.sizes

    @property
    def duration(self) -> float:
        return round((self.positions.shape[1] - 1) * DT, 9)

    @property
    def kind(self) -> str:
        return GENERATED if self.requested else RECORDED if self.recorded else DESIGNED

    @property
    def ranked(self) -> bool:
        """Whether its episodes have a percentile: the reference describes natural futures, of one length only."""
        return self.kind != DESIGNED and self.positions.shape[1] == FRAMES

    @property
    def distribution(self) -> Distribution:
        """Its reference, where one is needed."""
        if self.reference is None:
            raise InputError(f"{self.episode_id} is designed, so it has no percentile.")
        return self.reference

    @property
    def requested(self) -> tuple[str, float] | None:
        """What was asked for, such as ("p", 0.9) or ("rarity", 1000). None unless it was generated."""
        if self.level is not None:
            return ("demand", self.level) if self.requested_rarity is None else ("rarity", self.requested_rarity)
        if self.physical and self.target is not None:
            return self.risk, self.target
        return None if self.p is None else ("p", self.p)

    def label(self, with_value: bool = True) -> str:
        """What was asked for, such as "p=0.9 cut_in". Summaries have a row for each label."""
        if self.requested is None:
            return " ".join(filter(None, (self.kind, self.family)))
        by, value = self.requested[0], format(self.requested[1], "g" if self.physical else ".12g")
        measure = None if self.risk in (by, DEFAULT_RISK) else self.risk
        return " ".join(filter(None, (f"{by}={value}" if with_value else by, measure, self.encounter)))

    @property
    def episode_id(self) -> str:
        """A readable name, such as h17-p0.9-d2, h17-rarity1000-d0 or h17-recorded. A designed one's is its `name`."""
        if self.kind == DESIGNED and (words := re.sub(r"[^\w.=+]+", "-", self.name or "").strip("-.=+")):
            return words.encode()[:LONGEST_ID].decode(errors="ignore")
        name = f"h{self.history.id}" if self.history.id >= 0 else f"x{self.history.key >> 32:08x}"
        request = self.kind if self.p is None else f"p{short_p(self.p)}-d{self.draw}"
        if self.requested and self.requested[0] != "p":
            request = "{}{:.12g}-d{}".format(*self.requested, self.draw)
        measure = None if self.risk == DEFAULT_RISK or self.physical else self.risk
        return "-".join(filter(None, (name, request, self.encounter, measure)))

    @property
    def interval(self) -> tuple[float, float]:
        """The percentiles compatible with `value`."""
        return self.distribution.percentile(self.value)

    @property
    def realized(self) -> float:
        """The realized percentile: the point of `interval` nearest `p`."""
        return self.distribution.nearest_percentile(self.value, self.p)

    @property
    def request_met(self) -> bool | None:
        """Whether the future is what was asked for. None if nothing was, and for a crash in the tail."""
        if self.level is not None:
            return self.sound
        if self.p is None or self.target is None or (self.target == 0 and self.p > TAIL and not self.physical):
            return None
        if self.physical:
            return self.sound and abs(self.value - self.target) <= PHYSICAL_TOLERANCE
        return self.sound and meets(self.p, self.realized)


def short_p(p: float) -> str:
    """With as many decimals as give four digits of the distance to 0 or 1: 0.8312, but 0.99995."""
    return repr(round(float(p), 3 - math.floor(math.log10(min(p, 1 - p) or 1))))


def meets(p: float, realized: float) -> bool:
    """Whether a realized percentile meets request `p`: within 0.05, or in the tail within a factor on 1 - p."""
    if p > TAIL:
        return (1 - p) / TAIL_FACTOR <= 1 - realized <= (1 - p) * TAIL_FACTOR
    return abs(realized - p) <= TOLERANCE


@dataclass(frozen=True)
class Source:
    """Where traffic came from. Every library and run names it."""

    name: str
    credit: str = ""
    simulated: bool = False
    redistributable: bool = False

    def __post_init__(self) -> None:
        for name in ("name", "credit"):  # they come from the data's own source.json, and are printed
            object.__setattr__(self, name, " ".join(printable(getattr(self, name)).split()))

    @property
    def notice(self) -> Notice:
        """The line that every output shows."""
        kind = "Simulated traffic" if self.simulated else "Recorded traffic"
        terms = "" if self.redistributable else "Do not redistribute it, or libraries and runs made from it."
        return Notice(" ".join(filter(None, (f"{kind}: {self.name}.", self.credit, terms))), f"{kind}: {self.name}")
