"""Train a policy with stable-baselines3, on histories that no sweep or suite uses.

pip install 'corner-metadrive[sb3]'
python planners/train_ppo.py ppo.zip 100000
corner sweep --planner sb3:ppo.zip
"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO

import corner_metadrive as cm

if __name__ == "__main__":
    path, steps = sys.argv[1], int(sys.argv[2])
    env = cm.Flat(gym.make("CornerPercentile-v0", p=[0.5, 0.9]))
    model = PPO("MlpPolicy", env, n_steps=1024, policy_kwargs={"log_std_init": -1.5}, seed=0, device="cpu", verbose=1)
    model.learn(steps).save(path)
    env.close()
