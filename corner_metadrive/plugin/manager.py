"""The MetaDrive manager that plays a corner case."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from metadrive.constants import DEFAULT_AGENT
from metadrive.manager.base_manager import BaseManager

from corner_metadrive.equipment import PERFECT_SENSORS, Sensors
from corner_metadrive.options import check_options
from corner_metadrive.plugin.vehicles import TOP_SPEED, BulletEgo, KinematicEgo, ScriptedVehicle, start_config
from corner_metadrive.scene import DT, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.outcome import Outcome
from corner_metadrive.sim.poses import LAG
from corner_metadrive.supply.requests import Requests


class CornerScenarioManager(BaseManager):
    """At each reset, takes a history and has the generator continue it; at each step, places the traffic.

    Register it as the engine's `traffic_manager`, beside a `RoadManager` as its `map_manager`. It starts the agent at
    the ego's observed pose and size, and gives the agent's poses to the episode rules at 25 Hz, whatever the engine's
    step is.
    """

    PRIORITY = -1  # the road and the agent's start follow from the scenario

    def __init__(
        self, requests: Requests | None = None, *, traffic: str = "scripted", sensors: Sensors = PERFECT_SENSORS
    ) -> None:
        super().__init__()
        check_options(traffic=traffic)
        self.requests, self.traffic, self.sensors = requests or Requests(), traffic, sensors
        self.ego_class: type[BulletEgo | KinematicEgo] = BulletEgo
        self.traffic_vehicles: list[ScriptedVehicle] = []  # in the history's order
        self.reward = 0.0  # the episode rules', since the step began
        self.drive_on = False  # see `Episodes`
        self._next: Scenario | None = None

    @property
    def scenario(self) -> Scenario:
        return self.episodes.scenarios[0]

    @property
    def done(self) -> bool:
        return bool(self.episodes.done.item())

    @property
    def vehicles(self) -> list[Any]:
        return [self.ego, *self.traffic_vehicles]

    def request(self, rng: np.random.Generator, options: Mapping[str, Any] | None = None) -> None:
        """Settle the next reset's scenario. Without this call, it is drawn from the engine's seed."""
        (self._next,) = self.requests.fulfil([self.requests.choose(rng, self.requests.ask, options)])

    def reset(self) -> None:
        if self._next is None:
            self.request(np.random.default_rng(self.generate_seed()))
        assert self._next is not None
        chosen, self._next, ego = self._next, None, self.requests.ego
        self.episodes = Episodes([chosen], traffic=self.traffic, drive_on=self.drive_on, ego=ego, sensors=self.sensors)
        scenario, self.vehicle = self.scenario, self.episodes.vehicle(0)  # the ego's figures, for policies too
        self._dt = self.global_config["physics_world_step_size"]
        self._substeps, self.reward = 0, 0.0
        self._now = self._followed = 0.0  # in frames: the engine's time, and how far the rules have followed the ego
        self._pose = tuple(self.episodes.tracks[0, 0, :4].tolist())
        self.engine.map_manager.show(scenario.history.road, self.episodes.tracks.shape[1] * DT)
        self.traffic_vehicles = [
            self.spawn_object(ScriptedVehicle, vehicle_config=start_config(state, size), random_seed=0)
            for state, size in zip(self.episodes.states[0, 0, 1:], scenario.sizes[1:], strict=True)
        ]
        self._prepare_ego(scenario)

    def _prepare_ego(self, scenario: Scenario) -> None:
        for used in self.engine._dying_objects.pop(BulletEgo.__name__, []):
            used.destroy()
        config = self.global_config["agent_configs"][DEFAULT_AGENT]
        config.update(start_config(self.episodes.states[0, 0, 0], scenario.sizes[0]))
        config.update(
            {"vehicle_model": self.ego_class.__name__, "max_speed_km_h": config.get("max_speed_km_h", TOP_SPEED)}
        )

    def after_reset(self) -> None:
        self.ego = self.engine.agent_manager.episode_created_agents[DEFAULT_AGENT]
        if isinstance(self.ego, KinematicEgo):
            self.ego.pose = self._pose

    def before_step(self) -> dict[str, Any]:
        self.reward = 0.0
        return {}

    def step(self) -> None:
        """Before each step of physics: put the traffic where it is at the end of it."""
        self._follow_ego()
        self._substeps += 1
        self._now = round(self._substeps * self._dt / DT * 1e9) / 1e9  # so that whole frames are exact
        self._place_traffic()

    def after_step(self) -> dict[str, Any]:
        self._follow_ego()
        if self.episodes.hit[0]:  # a graze may be over before MetaDrive looks
            self.ego.crash_vehicle = True
        return {}

    def finish(self, off_road: bool = False) -> Outcome:
        """The episode's outcome. One that the rules have not ended is cut short at the end of the present frame."""
        episodes = self.episodes
        if not self.done and (self._followed > episodes.frames[0] or not episodes.frames[0]):
            x, y, heading, speed = self._pose
            ahead = speed * (episodes.frames[0] + 1 - self._followed) * DT
            episodes.place(np.array([[x + ahead * np.cos(heading), y + ahead * np.sin(heading), heading, speed]]))
        if not self.done:
            episodes.done[0], episodes.off_road[0] = True, off_road
        return episodes.outcome(0)

    def _follow_ego(self) -> None:
        """Give the rules the ego's pose at each frame that has passed."""
        now, episodes = self._now, self.episodes
        if now == self._followed:
            return
        pose = self.ego.pose
        for frame in range(episodes.frames.item() + 1, int(now) + 1):
            if self.done:
                break
            at_frame = np.array([pose])
            if frame < now:
                at_frame += (now - frame) / (now - self._followed) * (self._pose - at_frame)
            self.reward += episodes.place(at_frame).item()
        self._followed, self._pose = now, pose

    def _place_traffic(self) -> None:
        now, states = self._now, self.episodes.states
        final = self.episodes.frames.item() + (not self.done)  # the last frame whose traffic is settled
        if now <= final and now.is_integer():
            scene = states[0, int(now), 1:, :LAG]
        else:
            frame = min(int(now), final - 1)
            before, after = states[0, frame : frame + 2, 1:, :LAG]
            scene = before + (now - frame) * (after - before)
        for vehicle, state in zip(self.traffic_vehicles, scene.tolist(), strict=True):
            vehicle.place(*state)
