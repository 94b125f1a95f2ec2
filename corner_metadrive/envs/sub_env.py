"""One env of the native vector env."""

import copy
from typing import Any, NamedTuple

import gymnasium

from corner_metadrive.equipment import Sensors
from corner_metadrive.errors import InputError
from corner_metadrive.scene import DT, Scenario
from corner_metadrive.sim.outcome import Outcome
from corner_metadrive.supply.asks import Ask
from corner_metadrive.supply.requests import Requests, SettableRequest


class Upcoming(NamedTuple):
    """A scenario that was generated ahead, with its request and the random generator's state around the draw."""

    scenario: Scenario
    ask: Ask
    before: Any
    after: Any


class SubEnv(SettableRequest, gymnasium.Env):
    """What decides one env's scenarios, and the single env's attributes, for `call`. The vector env drives."""

    metadata = {"render_modes": [], "render_fps": round(1 / DT)}  # noqa: RUF012
    interface, physics, policy = "corner", "kinematic", None

    def __init__(
        self,
        requests: Requests,
        traffic: str,
        sensors: Sensors,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
    ) -> None:
        self.requests = copy.copy(requests)  # with its own ask; the pass over frozen scenarios is shared until a seed
        self.traffic, self.sensors = traffic, sensors
        self.observation_space, self.action_space = observation_space, action_space
        self.outcome: Outcome | None = None  # of the episode that has just ended
        self.upcoming: Upcoming | None = None
        self._scenario: Scenario | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_np_random": self.np_random, "_np_random_seed": self.np_random_seed}  # see the single env

    @property
    def scenario(self) -> Scenario:
        if self._scenario is None:
            raise gymnasium.error.ResetNeeded("There is no episode yet. Call reset() first.")
        return self._scenario

    def seed(self, seed: int) -> None:
        super().reset(seed=seed)
        self.requests.restart(seed)

    def start(self, scenario: Scenario) -> None:
        self._scenario, self.outcome = scenario, None

    def is_prepared(self) -> bool:
        """Whether the scenario that was generated ahead is still what a reset would draw."""
        upcoming = self.upcoming
        return (
            upcoming is not None and upcoming.ask is self.ask and upcoming.before == self.np_random.bit_generator.state
        )

    def take_upcoming(self) -> Scenario:
        assert self.upcoming is not None
        upcoming, self.upcoming = self.upcoming, None
        self.np_random.bit_generator.state = upcoming.after
        return upcoming.scenario

    def reset(self, **unused: Any) -> Any:
        raise InputError("The envs reset together. Use the vector env's reset, with options={'reset_mask': ...}.")

    def step(self, action: Any) -> Any:
        raise InputError("The envs step together. Use the vector env's step.")

    def render(self) -> None:
        gymnasium.logger.warn("The native vector env draws nothing. Pass vectorization_mode='sync' and a render mode.")


def prepare(envs: list[SubEnv]) -> None:
    """Generate these envs' next scenarios in one batch. Their generators do not move until the scenarios are taken."""
    choices, states = [], []
    for env in envs:
        generator = env.np_random.bit_generator
        before = generator.state
        choices.append(env.requests.choose(env.np_random, env.ask, None))
        states.append((before, generator.state))
        generator.state = before
    for env, scenario, (before, after) in zip(envs, envs[0].requests.fulfil(choices), states, strict=True):
        env.upcoming = Upcoming(scenario, env.ask, before, after)
