"""What a planner may look like, and the one shape in which the rest of the package sees it."""

import inspect
import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.errors import check_choice
from corner_metadrive.scene import Floats, History

Observation = dict[str, Any]
INTERFACES = ("corner", "metadrive")
DRIVING_METHODS = ("act", "act_batch", "plan")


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
    """Wraps an object with `act` or `act_batch`, and any of `reset`, `reset_batch`, `close` and `interface`.

    Of a method and its batch twin, the one that a subclass overrides alone stands for both, or its change would be
    skipped in one of the two simulators.
    """

    policy: type | None = None  # a MetaDrive BasePolicy class, which the env runs in place of `act`

    def __init__(self, driver: Any) -> None:
        self.driver = driver
        self.interface: str = getattr(driver, "interface", "corner")
        check_choice("planner interface", self.interface, INTERFACES)
        act, act_batch, reset, reset_batch = (
            override_depth(driver, name) for name in ("act", "act_batch", "reset", "reset_batch")
        )
        self.batched = act_batch <= act and act_batch < math.inf and reset_batch <= reset
        self._acts_in_batches, self._resets_in_batches = act_batch < act, reset_batch < reset
        self._reset = _resetter(getattr(driver, "reset", None), "seed", "vehicle")
        self._reset_batch = _resetter(getattr(driver, "reset_batch", None), "seeds", "vehicles")

    def reset(self, history: History, seed: int, vehicle: Vehicle | None = None) -> None:
        vehicle = vehicle or RECORDED_EGO.in_place_of(*history.sizes[0])
        if self._resets_in_batches:
            self._reset_batch([history], [seed], [vehicle])
        else:
            self._reset(history, seed, vehicle)

    def reset_batch(self, histories: Sequence[History], seeds: Sequence[int], vehicles: Sequence[Vehicle]) -> None:
        self._reset_batch(histories, seeds, vehicles)

    def act(self, obs: Any) -> Floats:
        if self._acts_in_batches:
            return self.act_batch(_batch_of_one(obs))[0]
        answer, expected = self.driver.act(obs), "two finite numbers"
        action = numbers(answer, expected)
        if action.shape != (2,) or not (math.isfinite(action[0]) and math.isfinite(action[1])):
            raise refusal(answer, expected)
        return action

    def act_batch(self, obs: Observation) -> Floats:
        episodes = len(obs["ego"] if isinstance(obs, dict) else obs)
        answer, expected = self.driver.act_batch(obs), f"finite numbers with shape ({episodes}, 2)"
        actions = numbers(answer, expected)
        if actions.shape != (episodes, 2) or not np.isfinite(actions).all():
            raise refusal(answer, expected)
        return actions

    def close(self) -> None:
        if hasattr(self.driver, "close"):
            self.driver.close()


def override_depth(driver: Any, name: str) -> float:
    """How many classes up from the object a method is defined; infinity if it has none.

    One that was patched into a class is half a step nearer than those of the class's own body.
    """
    owners = (driver, *type(driver).__mro__)
    for depth, owner in enumerate(owners):
        if name in getattr(owner, "__dict__", {}):
            home = getattr(vars(owner)[name], "__qualname__", "").rpartition(".")[0]
            return depth + 0.5 * (home == getattr(owner, "__qualname__", None))
    return len(owners) if name in ("act", "reset") and hasattr(driver, name) else math.inf  # by __getattr__


def _batch_of_one(obs: Any) -> Any:
    return {name: np.asarray(value)[None] for name, value in obs.items()} if isinstance(obs, dict) else obs[None]


def _resetter(reset: Callable[..., Any] | None, *optional: str) -> Callable[..., Any]:
    """A function of the history and the `optional` values, which gives a planner's `reset` whichever it takes."""
    if reset is None:
        return lambda *unused: None
    try:
        names = list(inspect.signature(reset).parameters)
    except ValueError:  # compiled bindings have no signature
        names = ["history"]
    takes_history = bool(names) and names[0] not in optional

    def call(history: Any, *values: Any) -> Any:
        named = {name: value for name, value in zip(optional, values, strict=True) if name in names}
        return reset(*([history] if takes_history else []), **named)

    return call
