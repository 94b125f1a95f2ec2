"""A space for one number, which both Gymnasium and stable-baselines3 can work with.

Planners get such a number with shape (), and a batch of them with shape (B,). But stable-baselines3 sizes its buffers
by the space's `shape`, and its MultiInputPolicy needs an axis there to flatten. So this space reports that axis, while
its members, and all that Gymnasium builds from it, stay without.

Saved models name these classes by their import path.
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_differing_spaces, batch_space, create_empty_array, read_from_shared_memory
from gymnasium.wrappers.utils import create_zero_array


class OptionalAxis(tuple[int, ...]):
    """The shape (1,), which also equals (): stable-baselines3 checks a member against it, then adds the axis."""

    def __eq__(self, other: object) -> bool:
        return other in ((), (1,)) if type(other) is tuple else isinstance(other, OptionalAxis)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class Scalar(spaces.Box):
    """A float from `low` to `high`."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__(low, high, (1,), np.float64)
        self._shape = OptionalAxis((1,))

    def sample(self, *args: Any, **kwargs: Any) -> Any:
        return super().sample(*args, **kwargs).reshape(())

    def without_axis(self) -> spaces.Box:
        return spaces.Box(self.low[0], self.high[0], (), np.float64, seed=self.np_random)


def _register_without_axis(function: Any) -> None:
    function.register(Scalar, lambda space, *args, **kwargs: function(space.without_axis(), *args, **kwargs))


for each in (batch_space, create_empty_array, create_zero_array, read_from_shared_memory, spaces.unflatten):
    _register_without_axis(each)


@batch_differing_spaces.register(Scalar)
def _batch_differing_scalars(scalars: list[Scalar]) -> spaces.Space:  # type: ignore[misc]
    return batch_differing_spaces([scalar.without_axis() for scalar in scalars])
