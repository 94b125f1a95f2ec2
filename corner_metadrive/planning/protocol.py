"""What a planner may look like, and the one shape in which the rest of the package sees it."""

import inspect
import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.scene import Floats, History

Observation = dict[str, Any]
INTERFACES = ("corner", "metadrive")


class BadAction(Exception):
    """A planner answered with something that is no action and no plan. It costs that episode only."""


def numbers(answer: Any, expected: str) -> Floats:
    try:
        return np.array(answer, dtype=np.float64)
    except (TypeError, ValueError):
        raise refusal(answer, expected) from None


def refusal(answer: Any, expected: str) -> BadAction:
    return BadAction(f"The planner returned {reprlib.repr(answer)}. It must return {expected}.")


class Planner:
    """Wraps an object with `act(obs)`, and any of `reset`, `close`, `act_batch`, `reset_batch` and `interface`."""

    policy: type | None = None  # a MetaDrive BasePolicy class, which the env runs in place of `act`

    def __init__(self, driver: Any) -> None:
        self.driver = driver
        self.interface: str = getattr(driver, "interface", "corner")
        if self.interface not in INTERFACES:
            raise InputError(f"A planner's `interface` must be one of {INTERFACES}, not {self.interface!r}.")
        self.batched = _is_batched(driver)
        self._reset = _resetter(getattr(driver, "reset", None), "seed")
        self._reset_batch = _resetter(getattr(driver, "reset_batch", None), "seeds")

    def reset(self, history: History, seed: int) -> None:
        self._reset(history, seed)

    def reset_batch(self, histories: Sequence[History], seeds: Sequence[int]) -> None:
        self._reset_batch(histories, seeds)

    def act(self, obs: Any) -> Floats:
        answer, expected = self.driver.act(obs), "two finite numbers"
        action = numbers(answer, expected)
        if action.shape != (2,) or not (math.isfinite(action[0]) and math.isfinite(action[1])):
            raise refusal(answer, expected)
        return action

    def act_batch(self, obs: Observation) -> Floats:
        episodes = len(obs["ego"])
        answer, expected = self.driver.act_batch(obs), f"finite numbers with shape ({episodes}, 2)"
        actions = numbers(answer, expected)
        if actions.shape != (episodes, 2) or not np.isfinite(actions).all():
            raise refusal(answer, expected)
        return actions

    def close(self) -> None:
        if hasattr(self.driver, "close"):
            self.driver.close()


def _is_batched(driver: Any) -> bool:
    """Whether `act_batch` may stand in for `act`. In a subclass that changes only `act`, it would skip the change."""
    owners = [getattr(owner, "__dict__", {}) for owner in (driver, *type(driver).__mro__)]

    def depth(name: str) -> float:
        return next((index for index, own in enumerate(owners) if name in own), math.inf)

    return depth("act_batch") <= min(depth("act"), len(owners)) and depth("reset_batch") <= depth("reset")


def _resetter(reset: Callable[..., Any] | None, seed_name: str) -> Callable[[Any, Any], Any]:
    """A function of (history, seed) that gives the planner's `reset`, if it has one, whichever of them it takes."""
    if reset is None:
        return lambda history, seed: None
    try:
        names = list(inspect.signature(reset).parameters)
    except ValueError:  # compiled bindings have no signature
        names = ["history"]
    takes_history, takes_seed = bool(names) and names[0] != seed_name, seed_name in names

    def call(history: Any, seed: Any) -> Any:
        return reset(*([history] if takes_history else []), **({seed_name: seed} if takes_seed else {}))

    return call
