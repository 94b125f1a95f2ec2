"""Drives one scenario by the episode rules, without the engine."""

from pathlib import Path

import numpy as np

from corner_metadrive.planning.loading import PlannerSpec
from corner_metadrive.planning.protocol import Planner
from corner_metadrive.sim.batch import Episodes

EXAMPLES = Path(__file__).parents[2] / "planners"


def observe(episodes):
    return {name: value[0] for name, value in episodes.observe().items()}


def first_observation(scenario):
    return observe(Episodes([scenario]))


def drive(planner, scenario, seed=0, **arguments):
    loaded = planner if isinstance(planner, Planner) else PlannerSpec(planner, arguments).load()
    episodes = Episodes([scenario])
    loaded.reset(scenario.history, seed)
    while not episodes.done[0]:
        episodes.step(loaded.act(observe(episodes))[np.newaxis])
    if loaded is not planner:
        loaded.close()
    return episodes.outcome(0)
