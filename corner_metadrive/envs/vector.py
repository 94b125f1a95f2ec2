"""`gym.make_vec("CornerPercentile-v0", num_envs)`: the same episodes, many at once, without MetaDrive."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from corner_metadrive import UsualLength
from corner_metadrive.envs.sub_env import SubEnv, prepare
from corner_metadrive.equipment import Sensors
from corner_metadrive.errors import InputError, check_count
from corner_metadrive.options import check_options
from corner_metadrive.scene import STEPS, Flags, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.observation import action_space, observation_space
from corner_metadrive.sim.outcome import SCHEMA, Outcome
from corner_metadrive.supply.asks import SCALES, Ask, Scale
from corner_metadrive.supply.requests import Requests

# The single env's arguments that only MetaDrive can honour, with the values that ask nothing of it.
WITHOUT_ENGINE = {
    "interface": (None, "corner"),
    "physics": ("kinematic",),
    "policy": (None,),
    "render_mode": (None,),
    "view": (None,),
}
VECTOR_ARGUMENTS = ("num_envs", "vectorization_mode", "max_episode_steps")  # in its spec, and not in a single env's
# Missing floats are NaN. Text, and whole numbers and flags that can be missing, are kept as objects.
MAY_BE_MISSING = (
    "request_met", "witness", "rarity_is_bound", "careful_driver_avoids", "careful_driver_got_past", "threat_vehicle",
    "threat_covered",
)  # fmt: skip
DTYPES = {name: object if kind is str or name in MAY_BE_MISSING else kind for name, kind in SCHEMA.items()}
RESET_DTYPES = {"history": object, "vehicle": object, "p": float, "draw": int, "episode_id": object, "notices": object}


class CornerPercentileVectorEnv(VectorEnv):
    """Takes the single env's arguments, but for those that need the engine. An episode that ends restarts a step later.

    Seeds, `reset_mask`, `call` and `max_episode_steps` are as in Gymnasium's `SyncVectorEnv`.

    Each env's next scenario is generated ahead, in one batch with the others', so a function given as `p` is called up
    to an episode early. Setting `p` takes effect at the next restart.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012
    _spec: EnvSpec | None = None
    p, rarity, demand = Scale(), Scale(), Scale()

    def __init__(
        self, num_envs: int = 1, *, traffic: str = "scripted", max_episode_steps: int | None = None, **arguments: Any
    ) -> None:
        for name, allowed in WITHOUT_ENGINE.items():
            if (value := arguments.pop(name, allowed[0])) not in allowed:
                raise InputError(
                    f"{name}={value!r} needs MetaDrive, which the native vector env does without. "
                    "Pass vectorization_mode='async' or 'sync' to gym.make_vec."
                )
        check_options(traffic=traffic)
        self.num_envs, self.traffic = check_count("num_envs", num_envs), traffic
        self.max_episode_steps = _step_limit(max_episode_steps)
        self.sensors = Sensors.of(arguments.pop("sensors", None))
        self.requests = Requests(**arguments)
        spaces = observation_space(self.requests.ego), action_space(self.requests.ego)
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.outcomes: list[Outcome | None] = [None] * num_envs  # of each env's last finished episode
        self._envs = [SubEnv(self.requests, traffic, self.sensors, *spaces) for _ in range(num_envs)]
        self._episodes: Episodes | None = None

    @property
    def ask(self) -> Ask:
        """The first env's request. Setting it, or `p`, `rarity` or `demand`, sets them all."""
        return self._envs[0].ask

    @ask.setter
    def ask(self, ask: Ask) -> None:
        for env in self._envs:
            env.ask = ask

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.get_attr("np_random_seed")

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec and replace(self._spec, max_episode_steps=self.max_episode_steps)

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec

    def set_attr(self, name: str, values: Any) -> None:
        """As in Gymnasium's sync and async envs: a list or tuple has one value for each env."""
        if name not in SCALES:
            raise InputError(f"Only p, rarity and demand can be set, not {name!r}.")
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"A list given to set_attr needs one {name} for each of the {self.num_envs} envs.")
        asks = [self.requests.checked(Ask.checked(name, value)) for value in values]
        for env, ask in zip(self._envs, asks, strict=True):
            env.ask = ask

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute or, if that is a function, what it returns."""
        if name == "spec" and self.spec is not None:  # gym.make_vec sets it after the envs are made
            arguments = {key: value for key, value in self.spec.kwargs.items() if key not in VECTOR_ARGUMENTS}
            return (replace(self.spec, kwargs=arguments),) * self.num_envs
        found = [getattr(env, name) for env in self._envs]
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Env i takes the seed `seed + i`, or `seed[i]`; with None, it keeps its generator.

        `options` are the single env's and hold for every env, or for those that the option `reset_mask` marks.
        """
        options = dict(options or {})
        seeds = _seeds(seed, self.num_envs)
        envs = _marked(options.pop("reset_mask", [True] * self.num_envs), self.num_envs)
        everyone = len(envs) == self.num_envs
        if not everyone:
            self._running()
        for env in envs:
            if (own_seed := seeds[env]) is not None:
                self._envs[env].seed(own_seed)
            if everyone:
                self._envs[env].upcoming = None
            self.outcomes[env] = None
        info = self._restart(envs, options)
        return self._running().observe(), info

    def step(self, actions: Any) -> tuple[Any, Any, Flags, Flags, dict[str, Any]]:
        episodes = self._running()
        restarting = episodes.done.nonzero()[0].tolist()
        rewards = episodes.step(actions)
        info = self._restart(restarting) if restarting else {}
        if ended := episodes.done.nonzero()[0].tolist():
            outcomes = episodes.outcomes(ended)
            for env, outcome in zip(ended, outcomes, strict=True):
                self.outcomes[env] = self._envs[env].outcome = outcome
            info["metrics"] = self._columns(ended, [outcome.metrics for outcome in outcomes], DTYPES)
            info["_metrics"] = episodes.done.copy()
        terminated, truncated = episodes.terminated, episodes.truncated
        if not isinstance(self.max_episode_steps, UsualLength | None):
            # As under Gymnasium's TimeLimit: whether or not it terminated, and with no metrics if it is cut short.
            truncated = truncated | (episodes.frames >= self.max_episode_steps)
            episodes.done |= truncated
        return episodes.observe(), rewards, terminated, truncated, info

    def _running(self) -> Episodes:
        if self._episodes is None:
            raise ResetNeeded("There are no episodes yet. Reset all the envs first.")
        return self._episodes

    def _restart(self, envs: list[int], options: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Start a new episode in each of these envs, and return their info."""
        scenarios = self._draw([self._envs[env] for env in envs], options)
        if self._episodes is None:
            self._episodes = Episodes(scenarios, traffic=self.traffic, ego=self.requests.ego, sensors=self.sensors)
        else:
            for env, scenario in zip(envs, scenarios, strict=True):
                self._episodes.load(env, scenario)
        for env in envs:
            self._envs[env].start(self._episodes.scenarios[env])
        return self._columns(envs, [self.requests.info(self._episodes, env) for env in envs], RESET_DTYPES)

    def _draw(self, envs: list[SubEnv], options: Mapping[str, Any] | None) -> list[Scenario]:
        if options or self.requests.frozen is not None:
            return self.requests.fulfil([env.requests.choose(env.np_random, env.ask, options) for env in envs])
        if not all(env.is_prepared() for env in envs):
            prepare([env for env in self._envs if not env.is_prepared()])
        return [env.take_upcoming() for env in envs]

    def _columns(self, envs: Sequence[int], rows: list[dict[str, Any]], dtypes: Mapping[str, Any]) -> dict[str, Any]:
        """Some envs' infos in Gymnasium's layout: an array for each name, and under `_name` the envs that have it."""
        index, present, columns = np.array(envs), np.zeros(self.num_envs, bool), {}
        present[index] = True
        for name, dtype in dtypes.items():
            column = np.empty(self.num_envs, object) if dtype is object else np.zeros(self.num_envs, dtype)
            column[index] = [row[name] for row in rows]
            columns[name], columns[f"_{name}"] = column, present
        return columns


def _step_limit(max_episode_steps: int | None) -> int | None:
    """As `gym.make` reads it: None for the episode's length, and -1 for no limit."""
    if isinstance(max_episode_steps, UsualLength | None):
        return UsualLength(STEPS)
    return None if max_episode_steps == -1 else check_count("max_episode_steps", max_episode_steps)


def _seeds(seed: Any, num_envs: int) -> list[int | None]:
    if seed is None:
        return [None] * num_envs
    if not np.iterable(seed):
        return [check_count("A seed", seed, 0, np.inf) + env for env in range(num_envs)]
    seeds = [None if each is None else check_count("A seed", each, 0, np.inf) for each in seed]
    if len(seeds) != num_envs:
        raise InputError(f"A list of seeds needs one, or None, for each of the {num_envs} envs; it has {len(seeds)}.")
    return seeds


def _marked(reset_mask: Any, num_envs: int) -> list[int]:
    mask = np.asarray(reset_mask)
    if mask.dtype != bool or mask.shape != (num_envs,) or not mask.any():
        raise InputError(f"reset_mask must be {num_envs} booleans, at least one of them true, not {reset_mask!r}.")
    return mask.nonzero()[0].tolist()
