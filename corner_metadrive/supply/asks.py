"""What an env asks for at each reset: a percentile, a rarity or a demand, fixed or drawn."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.request import checked_value
from corner_metadrive.scene import BY_DEMAND

Values = float | Sequence[float | None] | Callable[..., float | None] | None
SCALES = ("p", *BY_DEMAND)


class Ask(NamedTuple):
    """`values` is a number, a list to draw from, or a function (of nothing, or of a random generator).

    On the scale `p`, None is the recorded future.
    """

    by: str
    values: Values

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self | None:
        """The one that these keywords name, checked; None if they name none."""
        named = [by for by in SCALES if by in given and (by == "p" or given[by] is not None)]
        if len(named) > 1 and named[0] == "p" and given["p"] is None:
            del named[0]
        if len(named) > 1:
            raise InputError(f"Give only one of {' and '.join(f'`{by}`' for by in named)}.")
        return cls.checked(named[0], given[named[0]]) if named else None

    @classmethod
    def checked(cls, by: str, values: Any) -> Self:
        if (isinstance(values, list | tuple) or np.ndim(values) == 1) and len(values):
            return cls(by, tuple(_one(by, each) for each in values))
        return cls(by, values if callable(values) else _one(by, values))

    def pick(self, rng: np.random.Generator) -> float | None:
        if isinstance(self.values, Sequence):
            return self.values[int(rng.integers(len(self.values)))]
        if not callable(self.values):
            return self.values
        parameters = inspect.signature(self.values).parameters.values()
        takes_rng = any(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        return _one(self.by, self.values(rng) if takes_rng else self.values())


def _one(by: str, value: object) -> float | None:
    return None if value is None and by == "p" else checked_value(by, value)


class Scale:
    """An env's attribute `p`, `rarity` or `demand`: the request of later resets, or None if it is on another scale."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._by = name

    def __get__(self, env: Any, owner: type) -> Any:
        if env is None:
            return self
        return env.ask.values if env.ask.by == self._by else None

    def __set__(self, env: Any, values: Values) -> None:
        env.ask = env.requests.checked(Ask.checked(self._by, values))
