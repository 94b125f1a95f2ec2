"""Putting a future's demand at a level, by changing how fast its vehicles drive and nothing else.

Vehicles that follow one another change their speed together, so the gaps between them stay as natural as they were.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from corner_metadrive.generator.basis import TIMES
from corner_metadrive.generator.limits import drivable
from corner_metadrive.risk.conditions import SPAN
from corner_metadrive.risk.demand import THREATS, is_followed, threat_in, threat_kind
from corner_metadrive.risk.yardstick import PRECISION
from corner_metadrive.scene import DEMAND_TOLERANCE, DT, Floats, History

VARIATION = 0.3  # of what a history leaves open in natural traffic: how far a draw departs from its starting future
VARIED_TRIES = 3
PLATOON_GAP = 25.0  # m: vehicles that follow closer than this vary together
CRAWLING = 8.0  # m/s: a slower platoon varies less, and one that stands not at all
SIDE_MARGIN = 0.2  # m
SHORTEST_PUSH, EASING = 2.0, 1.0  # s that a push lasts, and that it takes to rise and to fall
# The push is at most so many m/s², and so many more for each m/s² by which the demand must change.
LEAST_PUSH, PUSH_PER_DEMAND = 1.0, 2.0
HARDEST = 8.0  # m/s², unless the vehicle's starting future has more
LANDED, LANDED_SHARE = 0.01, 0.02  # the search ends this near the level, in m/s² and as a share of a small one
MET_SHARE = 0.25  # of a small level: it is missed by more than this, since rarity rises steeply from 0
HALVINGS = 12


def paced(
    history: History, start: Floats, level: float, encounter: str | None, modes: Floats, draw: int
) -> tuple[Floats, int, bool]:
    """A draw's future, the tries that it took, and whether it is sound and at the level. The last try is not varied."""

    def starts() -> Iterator[Floats]:
        for attempt in range(VARIED_TRIES):
            yield _varied(history, start, modes, np.random.default_rng([history.key, draw, attempt]))
        yield start

    for tries, each in enumerate(starts(), 1):
        if (found := at_level(history, each, level, encounter, start)) is not None:
            return found, tries, True
    return start, tries, False


def at_level(
    history: History, future: Floats, level: float, encounter: str | None, natural: Floats | None = None
) -> Floats | None:
    """`future` with its threat braking a little more, or less, up to the critical moment. None if that fails.

    The result must be as sound as `natural`, which is `future` by default.
    """
    threat, behind = threat_in(history, future), _follows(history, future, np.inf)
    slower = threat.demand < level
    moved = _reached(behind if slower else behind.T, np.arange(history.vehicles) == threat.vehicle)
    end, strongest = max(threat.time, SHORTEST_PUSH), LEAST_PUSH + PUSH_PER_DEMAND * abs(level - threat.demand)
    push = np.sin(np.clip(np.minimum(TIMES, end - TIMES)[1:] / EASING, 0.0, 1.0) * np.pi / 2) ** 2
    change = (-strongest if slower else strongest) * push.cumsum() * DT  # of speed

    @cache
    def pushed(strength: float) -> Floats:
        return _with_speeds(future, strength * moved[:, None] * change)

    @cache
    def excess(strength: float) -> float:
        return (threat_in(history, pushed(strength)).demand - level) * (1 if slower else -1)

    near_enough = min(LANDED, LANDED_SHARE * level + PRECISION)
    tolerance = min(DEMAND_TOLERANCE - LANDED, MET_SHARE * level + 2 * PRECISION)
    low, high = 0.0, 1.0  # strengths that fall short of the level, and that pass it
    for _ in range(HALVINGS if threat.vehicle and excess(high) > 0 else 0):
        if min(-excess(low), excess(high)) < near_enough:
            break
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) < 0 else (low, middle)
    strength = min((low, high) if threat.vehicle else (low,), key=lambda each: abs(excess(each)))
    if abs(excess(strength)) > tolerance or not _gives(encounter, history, found := pushed(strength)):
        return None
    return found if _sound(history, found, future if natural is None else natural) else None


def _varied(history: History, future: Floats, modes: Floats, rng: np.random.Generator) -> Floats:
    follows, speeds = _follows(history, future, PLATOON_GAP), np.diff(future[..., 0], axis=1) / DT
    changes, left = np.zeros_like(speeds), np.ones(history.vehicles, bool)
    while left.any():
        platoon = _reached(follows | follows.T, np.arange(history.vehicles) == left.argmax())
        rolling = np.clip(speeds[platoon].min(axis=0) / CRAWLING, 0.0, 1.0)
        changes[platoon] = VARIATION * rolling * np.diff(rng.standard_normal(len(modes)) @ modes) / DT
        left &= ~platoon
    return _with_speeds(future, changes)


def _with_speeds(future: Floats, changes: Floats) -> Floats:
    """`changes` (vehicles, steps) are added to the speeds. A vehicle that they would reverse stands."""
    x = future[..., 0].copy()
    x[:, 1:] += (changes * DT).cumsum(axis=1)
    return np.stack(drivable(x, future[..., 1].copy()), axis=-1)


def _follows(history: History, future: Floats, within: float) -> np.ndarray:
    """[a, b] says whether a is at some time behind b, in its track and within so many metres."""
    ahead, aside = np.moveaxis(future[None, :, ::SPAN] - future[:, None, ::SPAN], -1, 0)
    length, width = np.moveaxis((history.sizes[None] + history.sizes[:, None])[:, :, None] / 2, -1, 0)
    return np.asarray(((np.abs(aside) < width + SIDE_MARGIN) & (ahead > 0) & (ahead < length + within)).any(axis=2))


def _reached(joins: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The group, with every a for which joins[a, b] holds of a member b, and so on."""
    while ((grown := group | joins[:, group].any(axis=1)) != group).any():
        group = grown
    return group


def _gives(encounter: str | None, history: History, future: Floats) -> bool:
    if encounter in THREATS:
        return threat_kind(history, future, threat_in(history, future)) == encounter
    return encounter is None or is_followed(history)


def _sound(history: History, future: Floats, natural: Floats) -> bool:
    def hardest(positions: Floats) -> Floats:
        return np.abs(np.diff(positions[:, ::SPAN, 0], 2, axis=1)).max(axis=1) / (SPAN * DT) ** 2

    (x, y), (length, width) = np.moveaxis(future, -1, 0), history.sizes.T
    a, b = np.triu_indices(history.vehicles, 1)
    beside = (y[a].min(axis=1) - y[b].max(axis=1), y[b].min(axis=1) - y[a].max(axis=1))
    a, b = (each[np.maximum(*beside) < (width[a] + width[b]) / 2] for each in (a, b))
    level = np.abs(y[a] - y[b]) < (width[a] + width[b])[:, None] / 2
    overlap = level & (np.abs(x[a] - x[b]) < (length[a] + length[b])[:, None] / 2)
    return not overlap.any() and bool((hardest(future) <= np.maximum(hardest(natural) + LANDED, HARDEST)).all())
