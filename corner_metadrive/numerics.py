"""Keeps our arithmetic apart from the settings of the program that calls it."""

import numpy as np

# A decorator with numpy's defaults. A planner's `np.seterr(all="raise")` would make errors of our harmless underflows.
default_float_errors = np.errstate(divide="warn", over="warn", invalid="warn", under="ignore")
