"""Your own MetaDrive env, with its sensors, reward and policy, on our road and traffic.

python planners/own_env.py
"""

from metadrive.envs import MetaDriveEnv
from metadrive.policy.idm_policy import IDMPolicy

import corner_metadrive as cm


class Mine(cm.plugin.CornerEnvMixin, MetaDriveEnv):
    pass


if __name__ == "__main__":
    env = Mine({"agent_policy": IDMPolicy, "log_level": 40}, p=0.9)
    obs, info = env.reset(seed=0)
    while "metrics" not in info:
        obs, reward, terminated, truncated, info = env.step([0, 0])
    print(info["metrics"])
    env.close()
