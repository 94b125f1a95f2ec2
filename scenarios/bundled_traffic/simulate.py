"""Run SUMO on one carriageway and log where the vehicles are."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import libsumo
import numpy as np

from corner_metadrive.scene import DT, Floats

from .conditions import JAM, QUEUE_END, Condition
from .drivers import Driver, draw_drivers
from .stoppages import stoppages
from .sumo_files import MARGIN, SECTION, SPEED_LIMIT, write_network, write_routes
from .surprises import surprise

WARM_UP = 85.0  # s
QUEUE_WARM_UP = 230.0  # s
JAM_WARM_UP = (240.0, 340.0)  # s; drawn, so that recordings catch the waves at different phases
TIME_MARGIN = 100  # frames logged before and after the recording, for smoothing
MOOD_STRIDE = 10  # frames between changes to what drivers want
MOOD_TIME = 10.0  # s, correlation time of those changes
OPTIONS = [
    *("--step-length", str(DT), "--step-method.ballistic", "--lanechange.duration", "4", "--eager-insert"),
    *("--time-to-teleport", "-1", "--collision.action", "none", "--no-step-log", "--no-warnings"),
    *("--xml-validation", "never", "--xml-validation.net", "never", "--xml-validation.routes", "never"),
]


@dataclass(frozen=True)
class Track:
    driver: Driver
    first: int  # frame; 0 is the first of the recording
    positions: Floats  # (frames, 2), box centres; x from the start of the section, y from the right edge


def simulate(condition: Condition, lane_width: float, rng: np.random.Generator) -> list[Track]:
    """Raw tracks, which reach beyond the recording by the margins in space and time."""
    warm_up = {JAM: rng.uniform(*JAM_WARM_UP), QUEUE_END: QUEUE_WARM_UP}.get(condition.kind, WARM_UP)
    start = round(warm_up / DT)
    end = start + round(condition.duration / DT) + TIME_MARGIN
    drivers = draw_drivers(condition, end * DT, rng)
    with TemporaryDirectory() as folder:
        network, routes = Path(folder, "road.net.xml"), Path(folder, "drivers.rou.xml")
        write_network(network, condition.lanes, lane_width)
        write_routes(routes, drivers)
        libsumo.start(["sumo", "-n", str(network), "-r", str(routes), "--seed", str(rng.integers(2**31)), *OPTIONS])
        try:
            logs = _drive(condition, drivers, start - TIME_MARGIN, end, rng)
        finally:
            libsumo.close()
    tracks = []
    for name, log in logs.items():
        driver, rows = drivers[int(name)], np.array(log)
        tracks.append(Track(driver, int(rows[0, 0]) - start, rows[:, 1:] - (driver.length / 2, 0)))
    return tracks


def _drive(
    condition: Condition, drivers: list[Driver], log_from: int, end: int, rng: np.random.Generator
) -> dict[str, list[tuple[int, float, float]]]:
    """Frame, x and y of each vehicle's front bumper."""
    logs = defaultdict(list)
    moods = rng.standard_normal((len(drivers), 2))
    stops = stoppages(condition, drivers, (log_from + TIME_MARGIN) * DT, MOOD_STRIDE * DT, rng)
    for frame in range(end):
        libsumo.simulationStep()
        if frame % MOOD_STRIDE == 0:
            _drift(drivers, moods, rng)
            next(stops, None)
            if condition.kind != JAM:
                surprise(drivers, condition.lanes, MOOD_STRIDE * DT, rng)
        if frame >= log_from:
            for name in libsumo.edge.getLastStepVehicleIDs("road"):
                x, y = libsumo.vehicle.getPosition(name)
                if -MARGIN <= x <= SECTION + MARGIN:
                    logs[name].append((frame, x, y))
    return logs


def _drift(drivers: list[Driver], moods: Floats, rng: np.random.Generator) -> None:
    """Move desired speeds and time gaps by Ornstein-Uhlenbeck processes, or one second would foretell the future."""
    memory = np.exp(-MOOD_STRIDE * DT / MOOD_TIME)
    moods[:] = memory * moods + np.sqrt(1 - memory**2) * rng.standard_normal(moods.shape)
    for name in libsumo.vehicle.getIDList():
        driver, (haste, caution) = drivers[int(name)], moods[int(name)].tolist()
        speed = driver.speed * (1 + (0.03 if driver.truck else 0.08) * haste)
        libsumo.vehicle.setSpeedFactor(name, speed / SPEED_LIMIT)
        libsumo.vehicle.setTau(name, driver.time_gap * np.exp(0.35 * caution))
