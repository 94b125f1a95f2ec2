"""The user's own vehicle and sensors. The defaults are the paper's: the recorded ego's size, and perfect sensing."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from corner_metadrive.errors import InputError, check_names, check_number

TRUCK_LENGTH = 7.0  # m; a longer vehicle is a truck
WHEELBASE_SHARE = 0.6  # of the length, where no wheelbase is known
INSTANT_STEERING = 30.0  # rad/s: from lock to lock in one step


@dataclass(frozen=True, kw_only=True)
class Equipment:
    """Figures that are checked when they are made, and that travel as a table of those which were changed."""

    KEY: ClassVar[str]  # of its option, and of its table in a suite
    RANGES: ClassVar[dict[str, tuple[float, float, str]]]  # the least and the most of each number, and its unit

    def __post_init__(self) -> None:
        for name, (least, most, unit) in self.RANGES.items():
            if (value := getattr(self, name)) is not None or getattr(type(self), name) is not None:
                object.__setattr__(self, name, check_number(f"{self.KEY}.{name}", value, least, most, unit))

    @classmethod
    def of(cls, given: Any) -> Self:
        """From itself, a table of its figures, or None for the default."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping | None):
            raise InputError(f"{cls.KEY} must be a cm.{cls.__name__}, or a table of its figures, not {given!r:.60}.")
        check_names(given or (), [field.name for field in fields(cls)], f"{cls.KEY} has no figure")
        return cls(**given or {})

    def replaced_by(self, given: Any) -> Self:
        """A table replaces the figures that it names. One of this class replaces them all."""
        return self.of(self.changed() | dict(given) if isinstance(given, Mapping) else given)

    def in_words(self) -> list[str]:
        """Its numbers that are not the default."""
        numbers = (name for name in self.changed() if name in self.RANGES)
        return [f"{name.replace('_', ' ')} {getattr(self, name):g} {self.RANGES[name][2]}".strip() for name in numbers]

    def changed(self) -> dict[str, Any]:
        """The figures that are not the default."""
        return {name: value for name, value in vars(self).items() if value != getattr(type(self), name)}


@dataclass(frozen=True, kw_only=True)
class Vehicle(Equipment):
    """The ego. A size that is left out is that of each scenario's own ego."""

    length: float | None = None
    width: float | None = None
    wheelbase: float | None = None  # by default 0.6 of the length
    max_braking: float = 9.0
    max_acceleration: float = 3.0
    steering_rate: float = INSTANT_STEERING  # of the front wheels
    delay: float = 0.0  # from a command until the pedals and the steering begin to follow it
    lag: float = 0.0  # the time constant with which they then do

    KEY = "ego"
    RANGES: ClassVar = {
        "length": (1.5, 26.0, "m"), "width": (0.5, 3.0, "m"), "wheelbase": (0.8, 20.0, "m"),
        "max_braking": (1.0, 15.0, "m/s²"), "max_acceleration": (0.1, 9.0, "m/s²"),
        "steering_rate": (0.01, INSTANT_STEERING, "rad/s"), "delay": (0.0, 2.0, "s"), "lag": (0.0, 2.0, "s"),
    }  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wheelbase is not None and self.length is None:
            raise InputError("ego.wheelbase needs ego.length too, since the recorded egos have all lengths.")
        for name in ("width", "wheelbase"):
            if self.length is not None and (getattr(self, name) or 0.0) > self.length:
                raise InputError(f"ego.{name} is {getattr(self, name):g} m, more than its length of {self.length:g} m.")

    @property
    def kind(self) -> str | None:
        """Which recorded egos it can take the place of: "car", "truck", or None for any."""
        return None if self.length is None else kind_of(self.length)

    def replaced_by(self, given: Any) -> Self:
        """A vehicle that has no length of its own keeps this one's size, so that a suite of cars stays one."""
        if isinstance(given, Vehicle) and given.length is None:
            return self.of({"length": self.length, "width": self.width} | given.changed())
        return super().replaced_by(given)

    def in_place_of(self, length: float, width: float) -> "Vehicle":
        """With every figure known, where the scenario's own ego has this size. That one need not be within range."""
        whole, length = copy.copy(self), self.length or float(length)
        size = {"length": length, "width": self.width or float(width)}
        vars(whole).update(size, wheelbase=self.wheelbase or WHEELBASE_SHARE * length)
        return whole


@dataclass(frozen=True, kw_only=True)
class Sensors(Equipment):
    """What stands between the other vehicles and the planner. It knows its own state and the road exactly."""

    range: float | None = None  # from the ego's centre to another's; by default there is no limit
    latency: float = 0.0  # the age of what it is shown
    position_noise: float = 0.0  # a standard deviation, along each axis and anew at each step
    velocity_noise: float = 0.0
    dropout: float = 0.0  # the chance that a vehicle is missed in one step
    occlusion: bool = False  # whether vehicles hide what is behind them

    KEY = "sensors"
    RANGES: ClassVar = {
        "range": (1.0, 10_000.0, "m"), "latency": (0.0, 2.0, "s"), "position_noise": (0.0, 10.0, "m"),
        "velocity_noise": (0.0, 10.0, "m/s"), "dropout": (0.0, 1.0, ""),
    }  # fmt: skip

    def __post_init__(self) -> None:
        if isinstance(self.range, Real) and self.range == np.inf:
            object.__setattr__(self, "range", None)
        super().__post_init__()
        if not isinstance(self.occlusion, bool | np.bool_):
            raise InputError(f"sensors.occlusion must be true or false, not {self.occlusion!r}.")
        object.__setattr__(self, "occlusion", bool(self.occlusion))


EQUIPMENT: dict[str, type[Equipment]] = {kind.KEY: kind for kind in (Vehicle, Sensors)}
RECORDED_EGO, PERFECT_SENSORS = Vehicle(), Sensors()


def describe(ego: Vehicle, sensors: Sensors) -> str:
    """What every output says of them."""
    kind = f"a {ego.kind}" if ego.kind else "each scenario's own, car or truck"
    figures = sensors.in_words() + ["occlusion"] * sensors.occlusion
    return f"Ego: {', '.join([kind, *ego.in_words()])}. Sensors: {', '.join(figures) or 'perfect'}."


def kind_of(length: float) -> str:
    return "truck" if length > TRUCK_LENGTH else "car"
