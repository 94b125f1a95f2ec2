"""`gym.make_vec("CornerPercentile-v0", num_envs)`: the same episodes, many at once, without MetaDrive."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from corner_metadrive.episode.batch import Episodes, check_traffic
from corner_metadrive.episode.observation import action_space, observation_space
from corner_metadrive.episode.outcome import SCHEMA, Outcome
from corner_metadrive.episode.requests import Percentiles, Requests
from corner_metadrive.episode.rules import Flags
from corner_metadrive.errors import InputError
from corner_metadrive.library.requests import count
from corner_metadrive.scene import Scenario

# The single env's arguments that only MetaDrive can honour, with the values that ask nothing of it.
WITHOUT_ENGINE = {
    "interface": (None, "corner"),
    "physics": ("kinematic",),
    "policy": (None,),
    "render_mode": (None,),
    "view": (None,),
}
# Missing floats are NaN. Text, and whole numbers and flags that can be missing, are kept as objects.
DTYPES = {name: object if kind is str else kind for name, kind in SCHEMA.items()} | {
    "request_met": object, "witness": object
}  # fmt: skip
RESET_DTYPES = {"history": object, "p": float, "draw": int, "episode_id": object, "notices": object}


class CornerPercentileVectorEnv(VectorEnv):
    """Takes the single env's arguments, but for those that need the engine. An episode that ends restarts a step later.

    Each env's next scenario is generated ahead, in one batch with the others', so a function given as `p` is called up
    to an episode early. Setting `p` takes effect at the next restart.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, *, traffic: str = "scripted", **arguments: Any) -> None:
        for name, allowed in WITHOUT_ENGINE.items():
            if (value := arguments.pop(name, allowed[0])) not in allowed:
                raise InputError(
                    f"{name}={value!r} needs MetaDrive, which the native vector env does without. "
                    "Pass vectorization_mode='async' or 'sync' to gym.make_vec."
                )
        check_traffic(traffic)
        self.num_envs, self.traffic = count(num_envs, "num_envs", 1), traffic
        self.requests = Requests(**arguments)
        self.single_observation_space, self.single_action_space = observation_space(), action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.outcomes: list[Outcome | None] = [None] * num_envs  # of each env's last finished episode
        self._p = [self.requests.p] * num_envs
        self._upcoming: dict[int, Scenario] = {}
        self._episodes: Episodes | None = None

    @property
    def p(self) -> Percentiles:
        """The first env's request. Setting it sets them all."""
        return self._p[0]

    @p.setter
    def p(self, p: Percentiles) -> None:
        self.set_attr("p", [p] * self.num_envs)

    def set_attr(self, name: str, values: Any) -> None:
        """As in Gymnasium's sync and async envs: a list or tuple has one value for each env."""
        if name != "p":
            raise InputError(f"Only p can be set, not {name!r}.")
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"A list given to set_attr needs one p for each of the {self.num_envs} envs.")
        self._p = [self.requests.checked(p) for p in values]
        self._upcoming.clear()

    def get_attr(self, name: str) -> tuple[Any, ...]:
        if name == "scenario":
            return tuple(self._running().scenarios)
        per_env: dict[str, Sequence[Any]] = {"p": self._p, "outcome": self.outcomes}
        return tuple(per_env[name]) if name in per_env else (getattr(self, name),) * self.num_envs

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`options` are the single env's, and hold for every env. `seed` is one number, or a list of them."""
        if seeds := [each for each in np.ravel(seed).tolist() if each is not None]:
            self.np_random = np.random.default_rng(seeds)
            self.requests.restart()
        self._upcoming.clear()
        envs = range(self.num_envs)
        scenarios = self._draw(envs, options)
        self._episodes, self.outcomes = Episodes(scenarios, traffic=self.traffic), [None] * self.num_envs
        return self._episodes.observe(), self._columns(envs, list(map(self.requests.info, scenarios)), RESET_DTYPES)

    def step(self, actions: Any) -> tuple[Any, Any, Flags, Flags, dict[str, Any]]:
        episodes, info = self._running(), {}
        restarting = episodes.done.nonzero()[0].tolist()
        rewards = episodes.step(actions)
        if restarting:
            scenarios = self._next_scenarios(restarting)
            for env, scenario in zip(restarting, scenarios, strict=True):
                episodes.load(env, scenario)
            info = self._columns(restarting, list(map(self.requests.info, scenarios)), RESET_DTYPES)
        if ended := episodes.done.nonzero()[0].tolist():
            outcomes = [episodes.outcome(env) for env in ended]
            for env, outcome in zip(ended, outcomes, strict=True):
                self.outcomes[env] = outcome
            info["metrics"] = self._columns(ended, [outcome.metrics for outcome in outcomes], DTYPES)
            info["_metrics"] = episodes.done.copy()
        return episodes.observe(), rewards, episodes.terminated, episodes.truncated, info

    def _running(self) -> Episodes:
        if self._episodes is None:
            raise ResetNeeded("There are no episodes yet. Call reset() first.")
        return self._episodes

    def _draw(self, envs: Sequence[int], options: Mapping[str, Any] | None = None) -> list[Scenario]:
        return self.requests.fulfil([self.requests.choose(self.np_random, self._p[env], options) for env in envs])

    def _next_scenarios(self, envs: list[int]) -> list[Scenario]:
        if self.requests.frozen is not None:
            return self._draw(envs)
        if any(env not in self._upcoming for env in envs):
            lacking = [env for env in range(self.num_envs) if env not in self._upcoming]
            self._upcoming.update(zip(lacking, self._draw(lacking), strict=True))
        return [self._upcoming.pop(env) for env in envs]

    def _columns(self, envs: Sequence[int], rows: list[dict[str, Any]], dtypes: Mapping[str, Any]) -> dict[str, Any]:
        """Some envs' infos in Gymnasium's layout: an array for each name, and under `_name` the envs that have it."""
        index, present, columns = np.array(envs), np.zeros(self.num_envs, bool), {}
        present[index] = True
        for name, dtype in dtypes.items():
            column = np.empty(self.num_envs, object) if dtype is object else np.zeros(self.num_envs, dtype)
            column[index] = [row[name] for row in rows]
            columns[name], columns[f"_{name}"] = column, present
        return columns
