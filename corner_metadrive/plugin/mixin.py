"""Corner cases in a MetaDrive env of your own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from metadrive.constants import TerminationState

from corner_metadrive.errors import InputError
from corner_metadrive.options import check_options
from corner_metadrive.plugin.engine import Engine, require_no_engine
from corner_metadrive.plugin.manager import CornerScenarioManager
from corner_metadrive.plugin.road import RoadManager
from corner_metadrive.scene import Scenario
from corner_metadrive.sim.outcome import Outcome, info_row
from corner_metadrive.supply.requests import Requests, SettableRequest

# For the type checker: whichever BaseEnv follows the mixin in a class's bases.
Host: Any = object


class CornerEnvMixin(SettableRequest, Host):
    """`class Mine(CornerEnvMixin, MyEnv)` gives MyEnv our road and traffic, and leaves the rest as it is.

    `Mine(config, p=0.9)` takes MyEnv's config, then `traffic` and the arguments of `Requests`. An episode ends where
    MyEnv or the episode rules end it, and its last step has `info["metrics"]`.
    """

    def __init__(self, config: dict[str, Any] | None = None, *, traffic: str = "scripted", **requests: Any) -> None:
        check_options(traffic=traffic)
        self.requests, self.traffic = Requests(**requests), traffic
        if dynamics := self.requests.ego.changed().keys() - {"length", "width", "wheelbase"}:
            raise InputError(f"Your env moves the ego, so ego.{min(dynamics)} would do nothing. Give only its size.")
        self.outcome: Outcome | None = None
        self._scenario_rng = np.random.default_rng()
        require_no_engine()
        super().__init__(config)
        for setting in ("is_multi_agent", "random_agent_model"):
            if self.config[setting]:
                raise InputError(f"A corner case has one ego, of its measured size. Set {setting} to False.")

    def __getstate__(self) -> Any:
        if self._has_engine():
            raise InputError(
                "A running MetaDrive env cannot be copied: its state is in the engine, and a process has only one. "
                "To search over actions, copy CornerPercentile-v0."
            )
        return super().__getstate__()

    @property
    def scenario(self) -> Scenario:
        return self.engine.traffic_manager.scenario

    def _has_engine(self) -> bool:
        return self.engine is not None and self.engine.global_config is self.config

    def close(self) -> None:
        if self._has_engine():
            super().close()

    def lazy_init(self) -> None:
        if not self._has_engine():
            Engine(self.config)
            self.setup_engine()
            self._after_lazy_init()

    def setup_engine(self) -> None:
        super().setup_engine()
        for name in ("map_manager", "traffic_manager", "object_manager"):
            if name in self.engine.managers:
                self.engine.managers.pop(name).destroy()
                delattr(self.engine, name)
        self.engine.register_manager("map_manager", RoadManager())
        self.engine.register_manager("traffic_manager", CornerScenarioManager(self.requests, traffic=self.traffic))

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Any seed will do: it picks the scenario, as do the options of CornerPercentile-v0."""
        if seed is not None:
            self._scenario_rng = np.random.default_rng(seed)
            self.requests.restart(seed)
        self.lazy_init()
        self.engine.traffic_manager.request(self._scenario_rng, options)
        self.outcome = None
        obs, info = super().reset(seed=self.start_index + int(self._scenario_rng.integers(self.num_scenarios)))
        return obs, info | self.requests.info(self.engine.traffic_manager.episodes, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        manager = self.engine.traffic_manager
        if terminated or truncated or manager.done:
            if self.outcome is None:
                self.outcome = manager.finish(off_road=bool(info.get(TerminationState.OUT_OF_ROAD)))
                self.outcome.metrics["clipped_actions"] = None  # the limits are MyEnv's own
            terminated = bool(terminated or manager.episodes.terminated[0])
            truncated = bool(truncated or (not terminated and len(self.outcome.ego) > manager.episodes.ends[0]))
            info["metrics"] = info_row(self.outcome)
        return obs, reward, terminated, truncated, info
