"""Imports MetaDrive without the packages that it loads and we do not use. They are most of its import's time.

Each is loaded when MetaDrive first calls on it, so its plots, its PPO expert and the rest work as ever.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

EXPERT = "metadrive.examples.ppo_expert"  # it imports torch
# MetaDrive only calls what it takes from these.
PUT_OFF = ("seaborn", "matplotlib.pyplot", "scipy.interpolate", "scipy.optimize", EXPERT)
# Every MetaDrive object draws its colour from seaborn's palette of this name.
COLORBLIND = "0173b2 de8f05 029e73 d55e00 cc78bc ca9161 fbafe4 949494 ece133 56b4e9".split()  # noqa: SIM905


class _PutOff(ModuleType):
    """Stands for a module while MetaDrive is imported, and leads to the real one from then on."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            return partial(_call, self.__name__, name)
        return getattr(import_module(self.__name__), name)


def import_metadrive() -> None:
    stand_ins = {name: _PutOff(name) for name in PUT_OFF if name not in sys.modules}
    if "seaborn" in stand_ins:
        vars(stand_ins["seaborn"])["color_palette"] = _color_palette
    sys.modules.update(stand_ins)
    try:
        import_module("metadrive")
    finally:
        for name in stand_ins:
            del sys.modules[name]
    if EXPERT in stand_ins:
        vars(sys.modules["metadrive.examples"])["ppo_expert"] = stand_ins[EXPERT]


def _call(module: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(module), name)(*arguments, **options)


def _color_palette(*arguments: Any, **options: Any) -> Any:
    if (arguments, options) == (("colorblind",), {}):
        return [tuple(channel / 255 for channel in bytes.fromhex(colour)) for colour in COLORBLIND]
    return import_module("seaborn").color_palette(*arguments, **options)
