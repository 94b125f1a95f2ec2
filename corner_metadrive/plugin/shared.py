"""The one engine that all CornerPercentile envs of a process share. They take turns to have their bodies in it."""

import logging
from typing import Any, NoReturn

from metadrive.component.navigation_module.node_network_navigation import NodeNetworkNavigation
from metadrive.engine.base_engine import BaseEngine
from metadrive.engine.engine_utils import close_engine
from metadrive.engine.logger import get_logger
from metadrive.envs import base_env
from metadrive.manager.base_manager import BaseManager

from corner_metadrive.errors import InputError
from corner_metadrive.plugin.engine import ONE_ENGINE, Engine

Managers = dict[str, BaseManager]


def _refuse(*arguments: Any) -> NoReturn:
    raise InputError(ONE_ENGINE)


class SharedEngine(Engine):
    global_random_seed = 0
    # The first things that a stock env does when it is made and when it is reset. Both would fail obscurely.
    _stock_start = staticmethod(base_env.initialize_global_config)
    seed = _refuse

    def __init__(self) -> None:
        get_logger().setLevel(logging.WARNING)
        config = base_env.BaseEnv.default_config()
        config.update({"start_seed": 0, "vehicle_config": {"navigation_module": NodeNetworkNavigation}})
        super().__init__(config)
        base_env.initialize_global_config = _refuse
        self.users = 0
        self.host: Managers = {}  # of the env whose turn it is

    @classmethod
    def acquire(cls) -> "SharedEngine":
        engine = BaseEngine.singleton if isinstance(BaseEngine.singleton, cls) else cls()
        engine.users += 1
        return engine

    def release(self, managers: Managers) -> None:
        """Destroy one env's managers, and the engine with the last of them."""
        if self is not BaseEngine.singleton:
            return
        self.seat(managers)
        for name, manager in managers.items():
            manager.destroy()
            delattr(self, name)
        self.host = {}
        self._managers.clear()
        self.users -= 1
        if not self.users:
            close_engine()

    def close(self) -> None:
        base_env.initialize_global_config = self._stock_start
        super().close()

    def seat(self, managers: Managers) -> None:
        """Take the last env's managers, road and vehicles out of the world, and put these in."""
        for name, manager in self.host.items():
            for body in _bodies(manager):
                body.detach_from_world(self.physics_world)
                self._spawned_objects.pop(body.id, None)
            delattr(self, name)
        self._managers.clear()
        self.host = managers
        for name, manager in managers.items():
            self.register_manager(name, manager)
            self._spawned_objects.update(getattr(manager, "spawned_objects", {}))
            for body in _bodies(manager):
                body.attach_to_world(self.worldNP, self.physics_world)


def _bodies(manager: BaseManager) -> list[Any]:
    road = getattr(manager, "current_map", None)
    return [road] if road else list(getattr(manager, "spawned_objects", {}).values())
