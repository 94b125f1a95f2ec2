"""Whole episodes through each interface, in CPU time: python -m benchmarks.speed.episodes [LIBRARY]"""

import sys
import time
import warnings
from dataclasses import replace

import gymnasium
import numpy as np

import corner_metadrive as cm
from benchmarks.speed.rows import Row, stock_episode_seconds
from corner_metadrive.library.library import Library
from corner_metadrive.scene import FRAMES, HORIZON, STEPS, History, Scenario

ENV = "CornerPercentile-v0"
VEHICLES = (10, 3, 37)  # the targets are for the first
REQUESTS = (0.1, 0.3, 0.5, 0.7, 0.9)
HISTORIES = 8
BATCH = 256
RAYS, LIDAR_STEPS = 240, 70
EQUIPPED = {
    "ego": cm.Vehicle(delay=0.1, lag=0.1),
    "sensors": cm.Sensors(range=150, latency=0.1, position_noise=0.1, dropout=0.02, occlusion=True),
}
SPACING = 30.0  # m between a scene and a copy of its traffic


def rows(stock: float, data: str | None = None) -> list[Row]:
    blind, with_lidar = stock_episode_seconds(0), stock_episode_seconds(RAYS)
    library, result = Library.open(data), []
    for vehicles in VEHICLES:
        histories = _histories(library, vehicles)
        with warnings.catch_warnings(action="ignore"):  # resized histories are not the library's own
            frozen = library.generate_many(histories, REQUESTS)
            timed = [
                ("MetaDrive episode: generation, IDM/MOBIL, metrics", _generated(library, histories), 8),
                ("MetaDrive episode, frozen: IDM/MOBIL, metrics", _frozen(frozen), None),
                ("MetaDrive episode, frozen: 240-ray lidar at 10 Hz", _lidar(frozen[:: len(REQUESTS)]), 2),
                (f"vector env of {BATCH}, frozen: IDM/MOBIL, metrics", _vector(frozen), 300),
                ("MetaDrive episode, frozen: slow actuators, sensors", _frozen(frozen, **EQUIPPED), None),
                (f"vector env of {BATCH}, frozen: slow actuators, sensors", _vector(frozen, **EQUIPPED), None),
            ]
        for name, seconds, factor in timed:
            target = stock * 1e3 / factor if factor and vehicles == VEHICLES[0] else None
            result.append(Row(f"{name}; {vehicles} vehicles", seconds * 1e3, "ms", stock * 1e3, target))
        if vehicles == VEHICLES[0]:
            generated, replayed, lidar, vector, *_ = (seconds * 1e3 for _, seconds, _ in timed)
            result += [
                Row("like for like, no sensors: an episode, with generation", generated, "ms", blind * 1e3, None),
                Row("like for like, no sensors: an episode, frozen", replayed, "ms", blind * 1e3, None),
                Row("like for like, no sensors: the vector env, frozen", vector, "ms", blind * 1e3, None),
                Row(
                    f"like for like: a step with {RAYS} rays", lidar / LIDAR_STEPS, "ms", with_lidar * 1e3 / STEPS, None
                ),
            ]
    return result


def _histories(library: Library, vehicles: int) -> list[History]:
    """Histories with exactly so many vehicles: the nearest in count, cut down or filled up with copies far ahead."""
    nearest = sorted(library.sample(None, "dev"), key=lambda history: abs(history.vehicles - vehicles))
    return [_resized(history, vehicles) for history in nearest[:HISTORIES]]


def _resized(history: History, vehicles: int) -> History:
    copy, row = np.divmod(np.arange(vehicles), history.vehicles)
    positions = history.positions[row]
    positions[..., 0] += copy[:, None] * (np.ptp(history.positions[..., -1, 0]) + SPACING)
    return replace(history, positions=positions, velocities=history.velocities[row], sizes=history.sizes[row])


def _per_episode(env: gymnasium.Env, resets: list[dict], planner: object | None) -> float:
    """CPU seconds for each 6.96 s driven, so that episodes which end early flatter nothing."""
    start = driven = 0.0
    for number, options in enumerate([resets[0], *resets]):
        if number == 1:
            start, driven = time.process_time(), 0.0
        obs, info = env.reset(seed=number, options=options)
        if planner:
            planner.reset(info["history"])
        while "metrics" not in info:
            obs, _, _, _, info = env.step(planner.act(obs) if planner else (0.0, 0.0))
        driven += info["metrics"]["duration"]
    seconds = time.process_time() - start
    env.close()
    return seconds / driven * HORIZON


def _generated(library: Library, histories: list[History]) -> float:
    resets = [{"history": history, "p": p} for history in histories for p in REQUESTS]
    return _per_episode(gymnasium.make(ENV, data=library), resets, cm.IDMMobil())


def _frozen(scenarios: list[Scenario], **equipment) -> float:
    return _per_episode(gymnasium.make(ENV, **equipment), [{"scenario": each} for each in scenarios], cm.IDMMobil())


def _lidar(scenarios: list[Scenario]) -> float:
    return _per_episode(gymnasium.make(ENV, interface="metadrive"), [{"scenario": each} for each in scenarios], None)


def _vector(scenarios: list[Scenario], **equipment) -> float:
    envs, planner = gymnasium.make_vec(ENV, BATCH, scenarios=scenarios, **equipment), cm.IDMMobil()
    for passes in (1, 4):  # the first warms up
        start, steps = time.process_time(), passes * FRAMES
        obs, info = envs.reset(seed=0)
        planner.reset_batch(info["history"])
        for _ in range(steps - 1):
            obs = envs.step(planner.act_batch(obs))[0]
    return (time.process_time() - start) / (passes * BATCH)


if __name__ == "__main__":
    for row in rows(stock_episode_seconds(), *sys.argv[1:]):
        print(f"{row.name:66} {row.measured:7.2f} ms  {row.baseline / row.measured:6.1f}x ({row.baseline:.3g} ms)")
