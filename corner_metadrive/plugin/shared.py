"""The one engine that all CornerPercentile envs of a process share. They take turns to have their bodies in it."""

import gc
import logging
import sys
import weakref
from dataclasses import dataclass
from typing import Any, NoReturn

from metadrive.component.navigation_module.node_network_navigation import NodeNetworkNavigation
from metadrive.engine.base_engine import BaseEngine
from metadrive.engine.engine_utils import close_engine, initialize_global_config
from metadrive.engine.logger import get_logger
from metadrive.envs import base_env
from metadrive.manager.base_manager import BaseManager
from metadrive.utils import Config
from panda3d.core import NodePath

from corner_metadrive.errors import InputError
from corner_metadrive.plugin.engine import ONE_ENGINE, Engine, require_no_engine


@dataclass(eq=False)
class EnvWorld:
    """What one env has in the engine."""

    owner: weakref.ref[Any]
    managers: dict[str, BaseManager]
    root: NodePath  # its own, since moving a body in the scene graph rounds the pose that Bullet has for it
    closed: bool = False

    @property
    def gone(self) -> bool:
        return self.closed or self.owner() is None

    def objects(self) -> dict[str, Any]:
        spawned = (getattr(manager, "spawned_objects", {}) for manager in self.managers.values())
        return {name: each for objects in spawned for name, each in objects.items()}

    def bodies(self) -> list[Any]:
        road = getattr(self.managers.get("map_manager"), "current_map", None)
        return [*self.objects().values(), *(road.blocks if road else [])]


def _start_stock_env(config: Config) -> None:
    """Stands in for the first thing that a stock env does, which would fail obscurely while the engine is ours."""
    require_no_engine()
    initialize_global_config(config)


class SharedEngine(Engine):
    global_random_seed = 0

    def __init__(self) -> None:
        get_logger().setLevel(logging.WARNING)
        config = base_env.BaseEnv.default_config()
        config.update({"start_seed": 0, "vehicle_config": {"navigation_module": NodeNetworkNavigation}})
        super().__init__(config)
        base_env.initialize_global_config = _start_stock_env
        self.worlds: list[EnvWorld] = []
        self.active: EnvWorld | None = None

    @classmethod
    def get(cls) -> "SharedEngine":
        return BaseEngine.singleton if isinstance(BaseEngine.singleton, cls) else cls()

    def seed(self, random_seed: int) -> NoReturn:
        """Only a stock env that was made earlier calls this, when it is reset."""
        raise InputError(ONE_ENGINE)

    def add_world(self, owner: object) -> EnvWorld:
        self.worlds.append(world := EnvWorld(weakref.ref(owner), {}, self.render.attachNewNode("world")))
        self._destroy_gone()
        return world

    def activate(self, world: EnvWorld) -> None:
        """Put an env's managers, road and vehicles into the world, in place of the last env's."""
        self._deactivate()
        self.active, self.worldNP, self.origin = world, world.root, world.root
        for name, manager in world.managers.items():
            self.register_manager(name, manager)
        self._spawned_objects.update(world.objects())
        for body in world.bodies():
            body.dynamic_nodes.attach_to_physics_world(self.physics_world.dynamic_world)
            body.static_nodes.attach_to_physics_world(self.physics_world.static_world)

    def release(self, world: EnvWorld | None) -> None:
        """Let an env go, and close the engine with the last of them.

        While others remain, nothing is destroyed here: a finalizer may call this in the middle of another env's step.
        """
        if world is not None:
            world.closed = True
        if self is BaseEngine.singleton and all(each.gone for each in self.worlds) and not sys.is_finalizing():
            self._destroy_gone()
            close_engine()

    def tidy(self) -> None:
        gc.collect()
        self.release(None)

    def close(self) -> None:
        base_env.initialize_global_config = initialize_global_config
        super().close()

    def _deactivate(self) -> None:
        if self.active is not None:
            for body in self.active.bodies():
                body.dynamic_nodes.detach_from_physics_world(self.physics_world.dynamic_world)
                body.static_nodes.detach_from_physics_world(self.physics_world.static_world)
            self._spawned_objects.clear()
            self._forget_managers()

    def _forget_managers(self) -> None:
        for name in self._managers:
            delattr(self, name)
        self._managers.clear()
        self.active = None

    def _destroy_gone(self) -> None:
        """Destroy what the envs that were closed or dropped have here."""
        for world in [world for world in self.worlds if world.gone]:
            self.activate(world)
            for manager in world.managers.values():
                manager.destroy()
            self._forget_managers()
            self.worlds.remove(world)
            world.root.detachNode()
