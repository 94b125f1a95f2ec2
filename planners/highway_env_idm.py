"""highway-env's IDMVehicle, with its own constants, at the wheel of the ego.

pip install --no-deps highway-env
corner test smoke --planner planners/highway_env_idm.py:HighwayEnvIDM
"""

import math

import numpy as np
from highway_env.road.lane import StraightLane
from highway_env.road.road import Road, RoadNetwork
from highway_env.vehicle.behavior import IDMVehicle
from highway_env.vehicle.controller import ControlledVehicle

from corner_metadrive import adapting

STEP = 0.04  # s
REACH = 5000.0  # m of road each way
ITS_LENGTH = IDMVehicle.LENGTH  # m, of every vehicle in highway-env


class HighwayEnvIDM:
    def __init__(self, **constants):
        """Planner arguments replace IDMVehicle's constants, as in ACC_MAX=9."""
        if unknown := [name for name in constants if not hasattr(IDMVehicle, name)]:
            raise TypeError(f"IDMVehicle has no constant {unknown[0]}.")
        self.constants = constants

    def reset(self, history, vehicle):
        lines, widths = adapting.centre_lines(history.road, -REACH, REACH), np.diff(history.road.lane_edges)
        network = RoadNetwork()
        for line, width in zip(lines, widths, strict=True):
            network.add_lane("start", "end", StraightLane(line[0], line[-1], width, speed_limit=None))
        self.road, self.wheelbase = Road(network), vehicle.wheelbase
        lane = ("start", "end", adapting.lane_headed_for(history))
        self.ego = IDMVehicle(self.road, history.positions[0, -1], target_lane_index=lane)
        vars(self.ego).update(self.constants)

    def act(self, obs):
        ego = self.ego
        x, y, vx, vy, ego.heading, length, _ = obs["ego"]
        ego.position, ego.speed, ego.target_speed = np.array([x, y]), math.hypot(vx, vy), float(obs["desired_speed"])
        ego.on_state_update()
        now, soon = adapting.predict(obs, [0.0, 1.0]).swapaxes(0, 1)
        lanes = adapting.road_of(obs).lane_of(soon[:, 1])
        self.road.vehicles = [ego, *(self.other(row, lane, x, length) for row, lane in zip(now, lanes, strict=True))]
        ego.act()
        ego.timer += STEP
        # Its bicycle slips, and has another wheelbase than ours. So take the turn that it means, not the angle.
        curvature = math.sin(math.atan(math.tan(ego.action["steering"]) / 2)) / (ego.LENGTH / 2)
        return ego.action["acceleration"], math.atan(self.wheelbase * curvature)

    def other(self, row, target_lane, ego_x, ego_length):
        x, y, vx, vy, heading, length, _ = row
        # It measures between centres, as if all were 5 m long. Put each where that leaves the true gap between bumpers.
        distance = max(abs(x - ego_x) - (length + ego_length) / 2 + ITS_LENGTH, 0.1)
        position = [ego_x + math.copysign(distance, x - ego_x), y]
        # MOBIL asks how the other would brake, which takes a target speed above 0.
        speed, lane = math.hypot(vx, vy), ("start", "end", int(target_lane))
        return ControlledVehicle(self.road, position, heading, speed, lane, target_speed=max(speed, 1.0))
