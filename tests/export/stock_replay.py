"""python stock_replay.py EXPORT OUT.json: replays an export in MetaDrive's own ScenarioEnv, with none of our code."""

import json
import sys
from pathlib import Path

from metadrive.engine.base_engine import BaseEngine
from metadrive.envs.scenario_env import ScenarioEnv
from metadrive.policy.replay_policy import ReplayEgoCarPolicy
from metadrive.scenario.scenario_description import ScenarioDescription

BaseEngine.try_pull_asset = staticmethod(lambda: None)  # no download


def bodies(env):
    """x, y, heading, and the length and width of the box that collides."""
    found = {}
    for name, key in env.engine.traffic_manager.scenario_id_to_obj_id.items():
        body = env.engine.get_objects([key])[key]
        width, length, _ = body.body.getShape(0).getHalfExtentsWithMargin() * 2
        found[name] = [*map(float, body.position), body.heading_theta, length, width]
    return found


config = json.loads(Path(sys.argv[1], "env_config.json").read_text())
env = ScenarioEnv({**config, "data_directory": sys.argv[1], "agent_policy": ReplayEgoCarPolicy})
replays = []
for index in range(config["num_scenarios"]):
    env.reset(seed=index)
    description = env.engine.data_manager.current_scenario
    frames, on_road = [bodies(env)], True
    for _ in range(description["length"] - 1):
        env.step([0, 0])
        frames.append(bodies(env))
        on_road &= bool(env.agent.on_lane)
    metadata = description["metadata"]
    replays.append(
        {
            "frames": frames,
            "on_road": on_road,
            "step": env.config["physics_world_step_size"] * env.config["decision_repeat"],
            "lanes": sorted(float(lane.lane.start[1]) for lane in env.current_map.road_network.graph.values()),
            "distance": ScenarioDescription.sdc_moving_dist(description),
            "history": description["tracks"]["Vehicle1"]["metadata"]["history"].tolist(),
            **{key: metadata[key] for key in ("request", "notice")},
        }
    )
env.close()
Path(sys.argv[2]).write_text(json.dumps(replays))
