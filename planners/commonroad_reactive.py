"""CommonRoad's reactive planner, which samples polynomials and drives the cheapest that hits nothing.

pip install commonroad-reactive-planner
corner test smoke --planner planners/commonroad_reactive.py:CommonRoadReactive
"""

import math

import numpy as np
from commonroad.scenario.scenario import Scenario
from commonroad_clcs.config import CLCSParams
from commonroad_dc import pycrcc
from commonroad_dc.boundary.boundary import create_road_boundary_obstacle
from commonroad_rp.reactive_planner import ReactivePlanner
from commonroad_rp.state import ReactivePlannerState
from commonroad_rp.utility import config
from commonroad_rp.utility.utils_coordinate_system import CoordinateSystem

from corner_metadrive import adapting
from corner_metadrive.export.commonroad import lanelets

STEP = 0.04  # s
REPLAN = 0.3  # s, its default
SIDEWAYS = 4.0  # m/s², about what the tyres have left under full braking; the planner knows no limit of grip
LOCK = 0.6  # rad
CREEP = 0.1  # m/s, the least that it is told: at 0 it ignores the desired speed, and may raise
INSIDE = 0.99  # of a limit: a start right on it can round to infeasible


class CommonRoadReactive:
    def __init__(self, horizon=6.0, levels=2, margin=0.3):
        """Seconds planned, how many ever finer grids of samples it may try, and metres added around other vehicles."""
        self.times = np.arange(round(horizon / 0.1) + 1) * 0.1
        self.levels, self.margin = levels, margin

    def reset(self, history, vehicle):
        road, lane = history.road, adapting.lane_headed_for(history)
        lane_width, span = np.diff(road.lane_edges)[lane], history.positions[0, -1, 0] + np.array([-50.0, 2500.0])
        settings = config.ReactivePlannerConfiguration(
            # It plans for the point that moves along the heading: a car's rear axle, but our ego's centre.
            config.VehicleConfiguration(
                length=vehicle.length, width=vehicle.width, wb_front_axle=vehicle.wheelbase, wb_rear_axle=0.0,
                a_max=vehicle.max_braking, v_delta_max=vehicle.steering_rate,
            ),
            config.PlanningConfiguration(dt=0.1, time_steps_computation=len(self.times) - 1),
            config.SamplingConfiguration(d_min=-lane_width, d_max=lane_width, num_sampling_levels=self.levels + 1),
            config.DebugConfiguration(multiproc=False, logging_level="ERROR"),
        )  # fmt: skip
        settings.scenario = Scenario(0.1)
        settings.scenario.add_objects(lanelets(road, *span))
        _, self.roadside = create_road_boundary_obstacle(settings.scenario)
        path = CoordinateSystem(adapting.centre_lines(road, *span)[lane], False, CLCSParams())
        self.planner = ReactivePlanner(settings)
        self.planner.set_reference_path(coordinate_system=path)
        self.vehicle, self.predictor, self.planned_at = vehicle, adapting.Predictor(history), -math.inf

    def act(self, obs):
        """Play the plan's own accelerations and steering angles, early by as much as the vehicle is late."""
        now, (_, _, speed, _, heading, _, _), ego = float(obs["time"]), obs["ego"], self.vehicle
        if now >= self.planned_at + REPLAN:
            self.states, self.planned_at = self.replan(obs), now
        if self.states is None:  # it has no answer of its own to finding no plan: brake fully, and straighten up
            return -ego.max_braking, math.atan(-ego.wheelbase * heading / max(0.5 * speed, 5.0))
        when = now - self.planned_at + STEP / 2 + ego.delay + ego.lag
        accelerations, angles = zip(*((state.acceleration, state.steering_angle) for state in self.states), strict=True)
        return np.interp(when, self.times, accelerations), np.interp(when, self.times, angles)

    def replan(self, obs):
        start = self.start(obs)
        # It converts a start by the mode of the plan before, which is the wrong one where the speed crosses 4 m/s.
        self.planner._low_vel_mode = start.velocity < self.planner.config.planning.low_vel_mode_threshold
        self.planner.reset(initial_state_cart=start, collision_checker=self.obstacles(obs))
        self.planner.set_desired_velocity(float(obs["desired_speed"]), start.velocity)
        found = self.planner.plan(current_sampling_level=1)
        if found is None:  # its own samples slow down by a few m/s at most
            self.planner.set_v_sampling_parameters(0.0, start.velocity)
            found = self.planner.plan()
        return None if found is None else found[0].state_list

    def start(self, obs):
        """The ego's state. This also sets the limits that depend on its speed."""
        x, y, vx, vy, heading, _, _ = obs["ego"]
        speed, ego, limits = max(math.hypot(vx, vy), CREEP), self.vehicle, self.planner.vehicle_params
        # It allows an acceleration of a_max * v_switch / v, and samples up to 2 m/s above the present speed.
        limits.v_switch = ego.max_acceleration / ego.max_braking * (speed + 2)
        limits.delta_max = min(math.atan(SIDEWAYS * ego.wheelbase / speed**2), LOCK)
        acceleration, steering = obs["last_action"]
        return ReactivePlannerState(
            time_step=0,
            position=np.array([x, y]),
            orientation=heading,
            velocity=speed,
            acceleration=INSIDE * acceleration if speed > CREEP else 0.0,
            steering_angle=np.clip(steering, -INSIDE * limits.delta_max, INSIDE * limits.delta_max),
            yaw_rate=0.0,
        )

    def obstacles(self, obs):
        ego_x, ego_y, *_, ego_width = obs["ego"]
        checker = pycrcc.CollisionChecker()
        checker.add_collision_object(self.roadside)
        for track in self.predictor.predict(obs, self.times):
            x, y, *_, length, width = track[0]
            if x < ego_x and abs(y - ego_y) < (width + ego_width) / 2:
                continue  # a follower, predicted never to react, would rule out all braking
            boxes = pycrcc.TimeVariantCollisionObject(0)
            for x, y, _, _, heading, _, _ in track.tolist():
                boxes.append_obstacle(pycrcc.RectOBB(length / 2 + self.margin, width / 2 + self.margin, heading, x, y))
            checker.add_collision_object(boxes)
        return checker

    def close(self):
        self.planner = self.roadside = None  # its bindings list every object that is still alive at exit
