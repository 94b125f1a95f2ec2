"""`gym.make("CornerPercentile-v0")`."""

from array import array
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from corner_metadrive.equipment import Sensors
from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.notices import caption
from corner_metadrive.options import check_options
from corner_metadrive.scene import DT, Scenario
from corner_metadrive.sim.batch import Episodes, as_actions
from corner_metadrive.sim.observation import action_space, first_of, observation_space
from corner_metadrive.sim.outcome import Outcome, info_row
from corner_metadrive.supply.requests import Requests, SettableRequest

if TYPE_CHECKING:
    from corner_metadrive.plugin.world import World
    from corner_metadrive.render.frames import Camera, Frame
    from corner_metadrive.render.window import Window

PERIODS = {"corner": DT, "metadrive": 0.1}  # s between actions, by interface
LIDAR_OBSERVATION = 259  # 9 values of the ego, 10 of navigation and 240 rays


def require_lidar_like(sensors: Sensors) -> None:
    """A lidar has occlusion by its nature, and none of the other figures."""
    if unmet := sensors.changed().keys() - {"occlusion"}:
        raise InputError(
            f"sensors.{min(unmet)} would do nothing, since MetaDrive's interface has its own lidar. Leave it out."
        )


class CornerPercentileEnv(SettableRequest, gymnasium.Env):
    """Drive the ego of a motorway scene for 6.96 s, while the traffic plays a future of a requested risk.

    Actions: acceleration in m/s² and front-wheel angle in rad, left positive, at 25 Hz. Those beyond the vehicle's
    limits are clipped and counted.

    Observations: a dict of `ego`, `others`, `valid`, `lane_edges`, `lanes`, `desired_speed`, `last_action`, `time`
    and `vehicle`.

    Reward: per second, up to 1 for keeping the desired speed, less up to 0.5 for harsh driving; -10 for contact or
    leaving the road.

    Start: a history from the pool and a fresh draw, unless the reset options `history`, `p`, `rarity`, `demand`, `draw`
    or `scenario` pin them.

    End: terminated at first contact or when the ego's centre leaves the road, truncated at the script's end. The last
    step has `info["metrics"]`.

    Arguments: `p`, `rarity` or `demand`, and the others of `Requests`, choose the scenarios. `interface="metadrive"`
    gives MetaDrive's lidar observation and [steering, throttle] at 10 Hz; `policy`, a MetaDrive `BasePolicy` class,
    implies it and drives in place of the actions. `physics` is "kinematic" or "bullet", `traffic` "scripted" or
    "reactive", and `view` "chase" or "top". `ego` is a `Vehicle`, and `sensors` are `Sensors`.

    Copies: `copy.deepcopy(env)` goes on exactly as the env would. It takes no part of the engine along. One that needs
    the engine gets its own bodies there, and brings them to the present by replaying the episode's actions.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": round(1 / DT)}  # noqa: RUF012
    drive_on = False  # a suite's workers set it

    def __init__(
        self,
        *,
        traffic: str = "scripted",
        interface: str | None = None,
        physics: str = "kinematic",
        policy: type | None = None,
        render_mode: str | None = None,
        view: str = "chase",
        sensors: Sensors | Mapping[str, Any] | None = None,
        **requests: Any,
    ) -> None:
        check_options(traffic=traffic, physics=physics)
        interface = interface or ("corner" if policy is None else "metadrive")
        check_choice("interface", interface, PERIODS)
        check_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        check_choice("view", view, ["chase", "top"])
        if policy is not None and interface != "metadrive":
            raise InputError("A MetaDrive policy acts in MetaDrive's terms. Use it with interface='metadrive'.")
        self.sensors = Sensors.of(sensors)
        if interface == "metadrive":
            require_lidar_like(self.sensors)
        self.requests = Requests(**requests)
        self.traffic, self.interface, self.physics, self.policy = traffic, interface, physics, policy
        self.render_mode, self.view, self.period = render_mode, view, PERIODS[interface]
        self.metadata = self.metadata | {"render_fps": round(1 / self.period)}
        if interface == "corner":
            self.observation_space = observation_space(self.requests.ego)
            self.action_space = action_space(self.requests.ego)
        else:
            self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (LIDAR_OBSERVATION,), np.float32)
            self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float32)
        self.outcome: Outcome | None = None  # of the episode that has just ended
        self._episodes: Episodes | None = None
        self._actions = array("d")  # this episode's so far, two numbers each
        self._world: World | None = None
        self._camera: Camera | None = None
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        if self.policy is not None and self._episodes is not None and self.outcome is None:
            raise InputError(
                "An env cannot be copied while a MetaDrive policy drives it, because the policy's state lives in the "
                "engine. Copy it before a reset or after the episode's end, or leave out `policy` and give the actions."
            )
        # An env without a seed makes its generator on first use, and the copy would make a different one.
        generator = {"_np_random": self.np_random, "_np_random_seed": self.np_random_seed}
        return vars(self) | generator | {"_world": None, "_camera": None, "_window": None}

    @property
    def world(self) -> "World":
        episodes = self._running()
        return self._world or self._replay(episodes)

    @property
    def engine(self) -> Any:
        """MetaDrive's engine. It holds the vehicles of the env that last used it."""
        return self.world.engine

    @property
    def scenario(self) -> Scenario:
        return self._running().scenarios[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.requests.restart(seed)
        self._world = self._world or self._make_world()
        self.outcome, self._episodes, self._actions = None, None, array("d")
        self._world.reset(self.np_random, options)
        self._episodes = self._world.scenes.episodes
        return self._observe(), self.requests.info(self._episodes, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episodes = self._running()
        if self.outcome is not None:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset() to start another.")
        if self.policy is None:
            action = as_actions(action, (2,))
        if self._world is None and (self.interface, self.physics) == ("corner", "kinematic"):
            # A copy. The rules alone give the same results, as in the vector env, which keeps tree search cheap.
            reward = float(episodes.step(action[None])[0])
        else:
            reward, episodes = self._drive(self.world, action), self._running()
        if self.policy is None:
            self._actions.frombytes(action.tobytes())
        if not episodes.done[0]:
            return self._observe(), reward, False, False, {}
        self.outcome = episodes.outcome(0)
        terminated, truncated = bool(episodes.terminated[0]), bool(episodes.truncated[0])
        return self._observe(), reward, terminated, truncated, {"metrics": info_row(self.outcome)}

    def _running(self) -> Episodes:
        if self._episodes is None:
            raise gymnasium.error.ResetNeeded("There is no episode yet. Call reset() first.")
        return self._episodes

    def _make_world(self) -> "World":
        # Only now, so that making an env is quick and leaves nothing that a fork would copy.
        from corner_metadrive.plugin.world import World

        world = World(self.requests, self.traffic, self.sensors, self.physics, self.period, self.policy)
        world.scenes.drive_on = self.drive_on
        return world

    def _drive(self, world: "World", action: Any) -> float:
        return world.step(action) if self.interface == "corner" else world.step_stock(action)

    def _replay(self, copied: Episodes) -> "World":
        """Give a copy a world of its own, in the state that its episode has reached."""
        if self.policy is not None:
            raise gymnasium.error.ResetNeeded("This copy has no vehicles in the engine yet. Call reset() first.")
        world = self._make_world()
        world.reset(self.np_random, {"scenario": self.scenario})  # without a policy, this draws nothing
        for action in np.reshape(self._actions, (-1, 2)):
            self._drive(world, action)
        if not np.array_equal(world.scenes.episodes.tracks, copied.tracks):
            world.close()
            raise InputError(
                "This copy cannot go on, because its episode's actions do not lead to where the ego was. "
                "Do not change an env through its engine if you want to copy it."
            )
        self._world, self._episodes = world, world.scenes.episodes
        return world

    def _observe(self) -> Any:
        if self.render_mode == "human":
            self.render()
        if self.interface == "metadrive":
            return self.world.lidar_observation()
        return first_of(self._running().observe())

    def render(self) -> "Frame | None":
        if self.render_mode is None:
            gymnasium.logger.warn("Nothing is drawn without a render mode. Use gym.make(..., render_mode='rgb_array').")
            return None
        from corner_metadrive.render.frames import Camera

        self._camera = self._camera or Camera(self.view)
        episodes = self._running()
        frame = self._camera.frame(
            self.scenario,
            episodes.poses(0),
            ego=episodes.tracks[0, : episodes.frames[0] + 1, :5],
            metrics=self.outcome and self.outcome.metrics,
            note=caption(self.requests.notices),
        )
        if self.render_mode == "rgb_array":
            return frame
        from corner_metadrive.render.window import Window

        self._window = self._window or Window(self.metadata["render_fps"])
        self._window.show(frame)
        return None

    def close(self) -> None:
        for part in (self._window, self._camera, self._world):
            if part is not None:
                part.close()
        self._window = self._camera = self._world = self._episodes = None
