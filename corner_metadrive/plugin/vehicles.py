"""MetaDrive vehicles at their measured sizes: the scripted traffic, and the ego, kinematic or moved by Bullet."""

import math
from typing import Any

import numpy as np
from metadrive.component.lane.straight_lane import StraightLane
from metadrive.component.navigation_module.base_navigation import BaseNavigation
from metadrive.component.vehicle.vehicle_type import StaticDefaultVehicle, vehicle_class_to_type, vehicle_type
from metadrive.engine.engine_utils import get_engine
from panda3d.bullet import BulletBoxShape
from panda3d.core import TransformState, Vec3

from corner_metadrive.equipment import WHEELBASE_SHARE
from corner_metadrive.plugin.engine import Engine
from corner_metadrive.plugin.road import LINK
from corner_metadrive.scene import Floats
from corner_metadrive.sim.vehicle import move

Pose = tuple[float, float, float, float]  # x, y, heading, speed

RIDE_HEIGHT = 0.539  # m: where the body of MetaDrive's default car rests on its springs; lidar passes through it
TOP_SPEED = 250.0  # km/h. MetaDrive's 80 would cut the throttle, and saturate the observed speed, on any motorway.
WHEELS = range(4)


class SizedVehicle(StaticDefaultVehicle):
    """MetaDrive's default car, with the `length` and `width` of its config and wheels to match."""

    LENGTH = WIDTH = 0.0  # plain attributes in place of the base class's properties

    def __init_subclass__(cls) -> None:
        vehicle_type[cls.__name__], vehicle_class_to_type[cls] = cls, cls.__name__

    def __init__(self, vehicle_config: dict[str, Any], **settings: Any) -> None:
        self.LENGTH, self.WIDTH = vehicle_config["length"], vehicle_config["width"]
        self.FRONT_WHEELBASE = self.REAR_WHEELBASE = self._wheelbase() / 2
        self.LATERAL_TIRE_TO_CENTER = max(
            (self.WIDTH - self.TIRE_WIDTH) / 2, StaticDefaultVehicle.LATERAL_TIRE_TO_CENTER
        )
        super().__init__(vehicle_config, **settings)
        # Within a step, Bullet sees the traffic moved and the ego not yet: a close follower would seem to hit it.
        self._body.notifyCollisions(False)

    def _wheelbase(self) -> float:
        return float(get_engine().traffic_manager.vehicle.wheelbase)

    def reset_navigation(self) -> None:
        # MetaDrive refuses to start off the road. Such an episode ends at its first step instead.
        edges = self.engine.current_map.road.lane_edges
        self.spawn_place = (self.position[0], min(max(self.position[1], edges[0] + 0.1), edges[-1] - 0.1))
        super().reset_navigation()

    def touches_vehicle(self) -> bool:
        """Bullet's own answer, without the rest of MetaDrive's costly state check."""
        contacts = self.engine.physics_world.dynamic_world.contactTest(self._body, True).getContacts()
        return any(contact.getNode0().getName() == contact.getNode1().getName() for contact in contacts)


class PlacedVehicle(SizedVehicle):
    """A body that physics never moves and that pushes nothing. Sensors and contact tests see it."""

    MASS = 0
    _velocity = (0.0, 0.0)

    def _create_vehicle_chassis(self) -> Any:
        chassis = super()._create_vehicle_chassis()
        self.dynamic_nodes.remove(chassis)  # the wheels stay out of the world
        chassis.getChassis().setCollisionResponse(False)
        return chassis

    def resize(self, length: float, width: float) -> None:
        self.LENGTH, self.WIDTH = length, width
        self._body.removeShape(self._body.getShape(0))
        shape = BulletBoxShape(Vec3(width, length, self.HEIGHT) / 2)
        self._body.addShape(shape, TransformState.makePos(Vec3(0, 0, self.HEIGHT / 2)))

    def place(self, x: float, y: float, vx: float, vy: float, heading: float) -> None:
        self._velocity = vx, vy
        self.origin.setPosHpr(x, y, RIDE_HEIGHT, math.degrees(heading) - 90, 0, 0)  # MetaDrive's models face y

    def set_static(self, flag: bool) -> None:
        """It stays static."""

    @property
    def velocity(self) -> Floats:
        return np.array(self._velocity)

    @property
    def speed(self) -> float:
        return math.hypot(*self._velocity)

    @property
    def speed_km_h(self) -> float:
        return self.speed * 3.6


class LazyNavigation(BaseNavigation):
    """The lane and route of a scripted vehicle, worked out only when a policy or a sensor asks."""

    next_ref_lanes = None

    def __init__(self, vehicle: PlacedVehicle) -> None:
        super().__init__(vehicle_config=vehicle.config)
        self._origin = vehicle.origin

    @property
    def current_ref_lanes(self) -> list[StraightLane]:
        return self.map.blocks[0].lanes

    @property
    def current_lane(self) -> StraightLane:
        return self.current_ref_lanes[-1 - self.map.road.lane_of(self._origin.getY())]


class ScriptedVehicle(PlacedVehicle):
    """One vehicle of the traffic. The engine pools them, and each reuse gives it a new size."""

    def _wheelbase(self) -> float:
        return WHEELBASE_SHARE * self.LENGTH

    def reset(self, vehicle_config: dict[str, Any], **unused: Any) -> None:
        self.resize(vehicle_config["length"], vehicle_config["width"])
        # Placed before it enters the world: sensors do not notice a move until physics has stepped.
        ((x, y, _), heading), (vx, vy) = vehicle_config["spawn_position_heading"], vehicle_config["spawn_velocity"]
        self.place(x, y, vx, vy, heading)
        self.init_state_info()
        self.navigation: BaseNavigation = self.navigation or LazyNavigation(self)


class KinematicEgo(PlacedVehicle):
    """The bicycle model. Panda3D's poses are float32, so the true one is kept here."""

    pose: Pose

    def reset(self, vehicle_config: dict[str, Any], **settings: Any) -> None:
        self.resize(vehicle_config["length"], vehicle_config["width"])
        self.FRONT_WHEELBASE = self.REAR_WHEELBASE = self._wheelbase() / 2
        self._velocity = vehicle_config["spawn_velocity"]
        # Its parameters were drawn when it was built, and the seed is always the same.
        super().reset(vehicle_config, **settings | {"random_seed": None})

    def drive(self, acceleration: float, steering: float, dt: float) -> None:
        x, y, heading, speed = self.pose = move(*self.pose, acceleration, steering, 2 * self.FRONT_WHEELBASE, dt)
        self.place(x, y, speed * math.cos(heading), speed * math.sin(heading), heading)


class BulletEgo(SizedVehicle):
    """MetaDrive's own vehicle dynamics. It is built anew for each episode, as a reused one does not repeat."""

    @property
    def pose(self) -> Pose:
        heading, (x, y), (vx, vy), engine = self.heading_theta, self.position, self.velocity, self.engine
        lag = 0.0 if isinstance(engine, Engine) else engine.global_config["physics_world_step_size"]  # see Engine
        return x + lag * vx, y + lag * vy, heading, max(vx * math.cos(heading) + vy * math.sin(heading), 0.0)

    def drive(self, acceleration: float, steering: float, dt: float) -> None:
        """Ask the wheels for an acceleration. Bullet takes a force from the engine and an impulse from the brakes."""
        force = self.MASS * acceleration / len(WHEELS)
        for wheel in WHEELS:
            self.system.applyEngineForce(max(force, 0.0), wheel)
            self.system.setBrake(max(-force, 0.0) * dt, wheel)
            self.system.setSteeringValue(math.degrees(steering) if wheel < 2 else 0.0, wheel)


def start_config(state: Floats, size: Floats) -> dict[str, Any]:
    """The part of a MetaDrive vehicle config that starts a vehicle as it was observed."""
    x, y, vx, vy, heading, _ = state.tolist()
    return {
        "length": float(size[0]),
        "width": float(size[1]),
        "spawn_position_heading": ((x, y, RIDE_HEIGHT), heading),
        "spawn_velocity": (vx, vy),
        "spawn_velocity_car_frame": False,
        "destination": LINK[1],
    }
