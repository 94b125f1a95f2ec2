"""Whole episodes through each interface, in CPU time: python -m benchmarks.speed.episodes [LIBRARY]"""

import sys
import time
import warnings
from dataclasses import replace

import gymnasium
import numpy as np

import corner_metadrive as cm
from benchmarks.speed.rows import Row, random_histories, stock_episode_seconds
from corner_metadrive.library.library import Library
from corner_metadrive.scene import FRAMES, HORIZON, STEPS, History, Scenario

ENV = "CornerPercentile-v0"
VEHICLES, STOCK_VEHICLES = (3, 37), 10
REQUESTS = (0.1, 0.3, 0.5, 0.7, 0.9)
RANDOM, HISTORIES = 256, 8  # histories: drawn at random, and of each size
BATCH = 256
RAYS, LIDAR_STEPS = 240, 70
SENSORS = cm.Sensors(range=150, latency=0.1, position_noise=0.1, dropout=0.02, occlusion=True)
SPACING = 30.0  # m between a scene and a copy of its traffic


def rows(stock: float, data: str | None = None) -> list[Row]:
    library = Library.open(data)
    with warnings.catch_warnings(action="ignore"):  # resized histories are not the library's own
        return [*_on_random_histories(library, 1e3 * stock), *_by_size(library, 1e3 * stock), *_like_for_like(library)]


def _on_random_histories(library: Library, stock: float) -> list[Row]:
    histories = random_histories(library, RANDOM)
    frozen = library.generate_many(histories, 0.9)
    by_p = [{"history": history, "p": REQUESTS[number % 5]} for number, history in enumerate(histories)]
    generated = _milliseconds(gymnasium.make(ENV, data=library), by_p)
    by_rarity = _milliseconds(gymnasium.make(ENV, data=library, rarity=1000, split="test"), [{}] * RANDOM)
    found = [
        Row("gym.make: an episode with generation, IDM/MOBIL and metrics", generated, "ms", stock, stock / 12),
        Row("gym.make: the same by rarity (baseline: by p)", by_rarity, "ms", generated, 2 * generated),
    ]
    for name, timed in (("gym.make", frozen_milliseconds), (f"vector env of {BATCH}", vector_milliseconds)):
        plain, equipped = timed(frozen), timed(frozen, sensors=SENSORS)
        found += [
            Row(f"{name}: a frozen scenario", plain, "ms", stock, None),
            Row(f"{name}: the same with sensors", equipped, "ms", plain, 2 * plain),
        ]
    return found


def _by_size(library: Library, stock: float) -> list[Row]:
    found = []
    for vehicles in VEHICLES:
        for name, measured in _timed(library, vehicles).items():
            found.append(Row(f"{name}; {vehicles} vehicles", measured, "ms", stock, None))
    return found


def _like_for_like(library: Library) -> list[Row]:
    blind, with_lidar = 1e3 * stock_episode_seconds(0), 1e3 * stock_episode_seconds(RAYS)
    *without_sensors, (_, lidar) = _timed(library, STOCK_VEHICLES).items()
    found = [Row(f"like for like, no sensors: {name}", ours, "ms", blind, None) for name, ours in without_sensors]
    return [*found, Row(f"like for like: a step with {RAYS} rays", lidar / LIDAR_STEPS, "ms", with_lidar / STEPS, None)]


def _timed(library: Library, vehicles: int) -> dict[str, float]:
    histories = _histories(library, vehicles)
    frozen = library.generate_many(histories, REQUESTS)
    resets = [{"history": history, "p": p} for p in REQUESTS for history in histories]
    lidar = gymnasium.make(ENV, interface="metadrive")
    return {
        "an episode with generation": _milliseconds(gymnasium.make(ENV, data=library), resets),
        "a frozen scenario": frozen_milliseconds(frozen),
        "the same in the vector env": vector_milliseconds(frozen),
        f"the same with {RAYS} rays": _milliseconds(lidar, [{"scenario": each} for each in frozen[:: len(REQUESTS)]]),
    }


def _histories(library: Library, vehicles: int) -> list[History]:
    """Histories with exactly so many vehicles: the nearest in count, cut down or filled up with copies far ahead."""
    nearest = sorted(library.sample(None, "dev"), key=lambda history: abs(history.vehicles - vehicles))
    return [_resized(history, vehicles) for history in nearest[:HISTORIES]]


def _resized(history: History, vehicles: int) -> History:
    copy, row = np.divmod(np.arange(vehicles), history.vehicles)
    positions = history.positions[row]
    positions[..., 0] += copy[:, None] * (np.ptp(history.positions[..., -1, 0]) + SPACING)
    return replace(history, positions=positions, velocities=history.velocities[row], sizes=history.sizes[row])


def _milliseconds(env: gymnasium.Env, resets: list[dict]) -> float:
    """CPU time for each 6.96 s driven, so that episodes which end early flatter nothing."""
    planner = cm.IDMMobil() if env.unwrapped.interface == "corner" else None
    start = driven = 0.0
    for number, options in enumerate([resets[0], *resets]):
        if number == 1:
            start, driven = time.process_time(), 0.0
        if "scenario" not in options:
            env.unwrapped.requests.library.forget()  # so that the reference is part of the time
        obs, info = env.reset(seed=number, options=options)
        if planner:
            planner.reset(info["history"])
        while "metrics" not in info:
            obs, _, _, _, info = env.step(planner.act(obs) if planner else (0.0, 0.0))
        driven += info["metrics"]["duration"]
    seconds = time.process_time() - start
    env.close()
    return 1e3 * seconds / driven * HORIZON


def frozen_milliseconds(scenarios: list[Scenario], **equipment) -> float:
    return _milliseconds(gymnasium.make(ENV, **equipment), [{"scenario": each} for each in scenarios])


def vector_milliseconds(scenarios: list[Scenario], **equipment) -> float:
    envs, planner = gymnasium.make_vec(ENV, BATCH, scenarios=scenarios, **equipment), cm.IDMMobil()
    for passes in (1, 4):  # the first warms up
        start, steps = time.process_time(), passes * FRAMES
        obs, info = envs.reset(seed=0)
        planner.reset_batch(info["history"])
        for _ in range(steps - 1):
            obs = envs.step(planner.act_batch(obs))[0]
    return 1e3 * (time.process_time() - start) / (passes * BATCH)


if __name__ == "__main__":
    for row in rows(stock_episode_seconds(), *sys.argv[1:]):
        print(f"{row.name:66} {row.measured:7.2f} ms  {row.baseline / row.measured:6.1f}x ({row.baseline:.3g} ms)")
