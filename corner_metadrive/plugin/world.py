"""One env's part of MetaDrive: its managers, its ego, and the loop that steps them."""

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from metadrive.component.vehicle.vehicle_type import vehicle_type
from metadrive.constants import DEFAULT_AGENT
from metadrive.engine.base_engine import BaseEngine
from metadrive.manager.base_manager import BaseAgentManager
from metadrive.obs.state_obs import LidarStateObservation
from metadrive.policy.base_policy import BasePolicy

from corner_metadrive.equipment import Sensors
from corner_metadrive.errors import InputError
from corner_metadrive.plugin.engine import ONE_ENGINE
from corner_metadrive.plugin.manager import CornerScenarioManager
from corner_metadrive.plugin.road import RoadManager
from corner_metadrive.plugin.shared import SharedEngine
from corner_metadrive.plugin.vehicles import TOP_SPEED, BulletEgo, KinematicEgo
from corner_metadrive.scene import DT, Floats
from corner_metadrive.sim.batch import as_actions
from corner_metadrive.supply.requests import Requests

STOCK_TOP_SPEED = 80.0  # km/h
SUBSTEP = 0.02  # s: MetaDrive's own, which divides both a frame and its 0.1 s between decisions


class EgoManager(BaseAgentManager):
    """Spawns the one agent, as the scenario manager has configured it."""

    def _create_agents(self, config_dict: dict[str, Any]) -> dict[str, Any]:
        config = config_dict[DEFAULT_AGENT].get_dict()
        return {
            DEFAULT_AGENT: self.spawn_object(
                vehicle_type[config["vehicle_model"]], vehicle_config=config, random_seed=0
            )
        }


class World:
    """Steps the managers itself: the engine's loop also runs Panda3D's tasks, which need the main thread."""

    def __init__(
        self,
        requests: Requests,
        traffic: str,
        sensors: Sensors,
        physics: str,
        period: float,
        policy: type[BasePolicy] | None,
    ) -> None:
        if policy is not None and not (isinstance(policy, type) and issubclass(policy, BasePolicy)):
            raise InputError(f"policy must be a subclass of MetaDrive's BasePolicy, such as IDMPolicy, not {policy!r}.")
        self.engine = SharedEngine.get()
        self._in_engine = self.engine.add_world(self)  # at once, so that no other env's finalizer closes the engine
        self.scenes = CornerScenarioManager(requests, traffic=traffic, sensors=sensors)
        self.scenes.ego_class = BulletEgo if physics == "bullet" else KinematicEgo
        self._lidar = LidarStateObservation(self.engine.global_config)
        agents = EgoManager({DEFAULT_AGENT: self._lidar})
        self._in_engine.managers.update(traffic_manager=self.scenes, map_manager=RoadManager(), agent_manager=agents)
        self._dt = DT if physics == "kinematic" and period == DT else SUBSTEP
        self._substeps = round(period / self._dt)
        self._policy_class = policy
        self._steps = 0

    def reset(self, rng: np.random.Generator, options: Mapping[str, Any] | None) -> None:
        self._take_turn()
        self.scenes.request(rng, options)
        # A MetaDrive policy was tuned to observed speeds on MetaDrive's scale. Here it limits nothing else.
        scale = TOP_SPEED if self._policy_class is None else STOCK_TOP_SPEED
        self.engine.global_config["agent_configs"][DEFAULT_AGENT].update({"max_speed_km_h": scale})
        self.engine.reset()
        self._steps = 0
        if self._policy_class is not None:
            seed = int(rng.integers(2**31))
            # MetaDrive's PPO expert samples from these, not from its own seed.
            np.random.seed(seed)  # noqa: NPY002
            import_module("torch").default_generator.manual_seed(seed)
            self.engine.add_policy(self.scenes.ego.id, self._policy_class, self.scenes.ego, seed)

    def step(self, action: Floats) -> float:
        """Hold an (acceleration, steering angle) for one period, or until the episode ends. Returns the reward."""
        self._take_turn()
        engine, scenes, ego = self.engine, self.scenes, self.scenes.ego
        episodes, command = scenes.episodes, action[None]
        episodes.command(command, self._dt)
        engine.episode_step = self._steps = self._steps + 1
        scenes.before_step()
        for substep in range(self._substeps):
            if substep:
                episodes.command(command, self._dt, held=True)
            ego.drive(*episodes.applied[0].tolist(), self._dt)
            scenes.step()
            engine.step_physics_world()
            scenes.after_step()
            if scenes.done:
                break
        ego.crash_vehicle = scenes.done and ego.touches_vehicle()  # any contact ends the episode
        return float(scenes.reward)

    def step_stock(self, action: Any) -> float:
        """As `step`, with MetaDrive's [steering, throttle] from the caller or the policy, and sensors updated."""
        self._take_turn()
        ego = self.scenes.ego
        if self._policy_class is not None:
            self.engine.external_actions = {DEFAULT_AGENT: action}
            action = self.engine.get_policy(ego.id).act(DEFAULT_AGENT)
        steering, throttle = as_actions(action, (2,)).tolist()
        vehicle = self.scenes.vehicle
        acceleration = throttle * (vehicle.max_acceleration if throttle > 0 else vehicle.max_braking)
        ego.before_step([steering, throttle])
        reward = self.step(np.array([acceleration, steering * math.radians(ego.max_steering)]))
        ego.after_step()
        return reward

    def lidar_observation(self) -> Floats:
        return self._lidar.observe(self.scenes.ego)

    def close(self) -> None:
        self.engine.release(self._in_engine)

    def _take_turn(self) -> None:
        engine = self.engine
        if engine is not BaseEngine.singleton:
            raise InputError(f"Another env closed this env's engine; make it again. {ONE_ENGINE}")
        if engine.active is not self._in_engine:
            engine.activate(self._in_engine)
            engine.global_config["physics_world_step_size"], engine.episode_step = self._dt, self._steps
