"""Made-up traffic, and writers that put it into each format's files.

Traffic is a plain track table: time, id, x, y, length, width, vx, vy, with y to the left of the right road edge.
"""

import json

import numpy as np
import polars as pl

from corner_metadrive.scene import DT
from tests.scenes import LANE

VERGE, MEDIAN = 4.0, 5.0  # m, in highD's picture
CHANGE = 4.0  # s for a lane change
FOOT = 0.3048  # m


def table(times, positions, velocities, sizes):
    """From (vehicles, times, 2) arrays. Ids start at 1."""
    values = np.concatenate([positions, np.broadcast_to(np.asarray(sizes)[:, None], positions.shape), velocities], -1)
    columns = dict(zip(("x", "y", "length", "width", "vx", "vy"), values.reshape(-1, 6).T, strict=True))
    ids = np.repeat(np.arange(len(sizes)) + 1, len(times))
    return pl.DataFrame({"time": np.tile(times, len(sizes)), "id": ids, **columns})


def scripted(*cars, times=None):
    """`tests.scenes.Car`s, whose own time 0 is at 1 s. By default there is one complete anchor: frame 25."""
    times = np.arange(1, 206) * DT if times is None else times
    positions = np.array([car.at(times - 1) for car in cars])
    velocities = np.array([(car.at(times - 1 + 1e-4) - car.at(times - 1 - 1e-4)) / 2e-4 for car in cars])
    return table(times, positions, velocities, [[car.length, car.width] for car in cars])


def simulated(seed, vehicles=30, seconds=12.0, lanes=3):
    """Cars and trucks that follow one another, drift in speed, and change lane where there is room."""
    random = np.random.default_rng(seed)
    truck = random.random(vehicles) < 0.15
    length = np.where(truck, random.uniform(9, 17, vehicles), random.uniform(4, 5.2, vehicles)).round(2)
    width = np.where(truck, 2.5, random.uniform(1.7, 2.0, vehicles)).round(2)
    lane = np.where(truck, 0, random.integers(lanes, size=vehicles))
    speed = random.uniform(18, 27) + 2.5 * lane + random.normal(0, 1, vehicles)
    x = np.zeros(vehicles)
    for members in (lane == each for each in range(lanes)):
        spacing = length[members] / 2 + 9 + speed[members] * random.lognormal(0.1, 0.7, members.sum())
        x[members] = spacing.cumsum()
    desired, headway = speed + random.uniform(0, 5, vehicles), random.uniform(0.4, 1.4, vehicles)
    offset, drift = random.normal(0, 0.15, vehicles), random.normal(0, 0.3, vehicles)
    target, progress, track = lane.copy(), np.zeros(vehicles), []
    times = np.arange(1, round(seconds / DT) + 1) * DT
    for _ in times:
        gap = np.where(x > x[:, None], x - x[:, None] - (length + length[:, None]) / 2, np.inf)  # [behind, ahead]
        if (mover := random.integers(vehicles * 8)) < vehicles and target[mover] == lane[mover]:
            wish = np.clip(lane[mover] + random.choice([-1, 1]), 0, lanes - 1)
            there = ((lane == wish) | (target == wish)) & (np.arange(vehicles) != mover)
            if np.minimum(gap[mover], gap[:, mover])[there].min(initial=np.inf) > 14 and wish != lane[mover]:
                target[mover], progress[mover] = wish, 0.0
        low, high = np.minimum(lane, target), np.maximum(lane, target)
        gap[(low > high[:, None]) | (high < low[:, None])] = np.inf
        wanted = 2 + np.maximum(speed * (headway + (speed - speed[gap.argmin(axis=1)]) / 2.8), 0)
        drift += -drift * DT / 2 + random.normal(0, 0.3 * DT**0.5, vehicles)
        acceleration = 1 - (speed / desired) ** 4 - (wanted / np.maximum(gap.min(axis=1), 0.1)) ** 2 + drift
        speed = np.maximum(speed + np.maximum(acceleration, -5) * DT, 0)
        x = x + speed * DT
        progress = np.minimum(progress + DT / CHANGE, 1)
        track.append([x, (lane + (target - lane) * (1 - np.cos(np.pi * progress)) / 2 + 0.5) * LANE + offset])
        lane = np.where(progress == 1, target, lane)
    positions = np.transpose(track, (2, 0, 1))
    return table(times, positions, np.gradient(positions, DT, axis=1), np.c_[length, width])


def steady(seed=0, seconds=40, section=(0, 420), rate=10, speeds=(24.3, 28.7, 32.9), headways=(1.4, 3.4)):
    """Streams whose vehicles hold their speed, and sway in their lane. Any other motion in their clips is false."""
    random, times, cars = np.random.default_rng(seed), np.arange(seconds * rate + 1) / rate, []
    for lane, speed in enumerate(speeds):
        behind = np.cumsum(speed * random.uniform(*headways, int((seconds + np.ptp(section) / speed) / headways[0])))
        cars += [(section[1] - distance, lane, speed) for distance in behind]
    start, lane, speed = np.array(cars).T[..., None]
    y = (lane + 0.5) * LANE + random.normal(0, 0.15, lane.shape) + 0.08 * np.sin(times / 2.5 + start)
    positions = np.stack([start + speed * times, y], axis=-1)
    traffic = table(times, positions, np.gradient(positions, times, axis=1), np.tile([4.5, 1.8], (len(cars), 1)))
    return traffic.filter(pl.col("x").is_between(*section))


def seen_from(traffic, car, reach):
    """What one of its vehicles sees."""
    own = traffic.filter(id=car).select("time", own="x")
    return traffic.join(own, "time").filter((pl.col("x") - pl.col("own")).abs() <= reach).drop("own")


def on_map(traffic, radius=np.inf, degrees=0.0, origin=(0.0, 0.0)):
    """The road bent to the left, turned and moved. y = 0 is as long as before."""
    place = traffic["x"].to_numpy() + 1j * traffic["y"].to_numpy()
    if np.isfinite(radius):
        place = 1j * radius + 1j * (place.imag - radius) * np.exp(1j * place.real / radius)
    place = place * np.exp(1j * np.radians(degrees)) + complex(*origin)
    return traffic.with_columns(x=place.real, y=place.imag)


def write_highd(folder, number=1, *, upper=None, lower=None, lanes=3, rate=25):
    """One recording, with traffic on either carriageway. Upper ids follow the lower ones. Returns NN_tracks.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    upper_edges = VERGE + np.arange(lanes + 1) * LANE
    lower_edges = upper_edges + lanes * LANE + MEDIAN
    sides = []
    for traffic, direction, forward, right in ((lower, 2, 1, lower_edges[-1]), (upper, 1, -1, upper_edges[0])):
        if traffic is not None:
            side = traffic.select(
                frame=(pl.col("time") * rate).round().cast(int),
                id=pl.col("id") + (sides[0]["id"].max() if sides else 0),
                x=200 + forward * pl.col("x") - pl.col("length") / 2,
                y=right - forward * pl.col("y") - pl.col("width") / 2,
                width="length",
                height="width",
                xVelocity=forward * pl.col("vx"),
                yVelocity=-forward * pl.col("vy"),
                drivingDirection=direction,
            )
            sides.append(side)
    rows, path = pl.concat(sides), folder / f"{number:02}_tracks.csv"
    rows.drop("drivingDirection").write_csv(path, float_precision=3)
    vehicles = rows.select("id", "width", "height", "drivingDirection").unique("id", keep="first", maintain_order=True)
    vehicles.write_csv(folder / f"{number:02}_tracksMeta.csv")
    markings = {"upperLaneMarkings": upper_edges, "lowerLaneMarkings": lower_edges}
    meta = {"id": number, "frameRate": rate} | {name: ";".join(map(str, edges)) for name, edges in markings.items()}
    pl.DataFrame(meta).write_csv(folder / f"{number:02}_recordingMeta.csv")
    return path


def write_recordings(folder, recordings=8, vehicles=25, seconds=11.0, seed=0):
    """A highD folder. A recording gives up to 2 * vehicles * (seconds - 7) clips: the defaults, about 1,500 in all."""
    for number in range(1, recordings + 1):
        lanes = 2 + number % 2
        upper, lower = (simulated([seed, number, side], vehicles, seconds, lanes) for side in range(2))
        write_highd(folder, number, upper=upper, lower=lower, lanes=lanes)
    return folder


def write_plain(path, traffic, lanes=None):
    """With `lanes`, the edges are given in road.json."""
    rows = traffic.drop("vx", "vy")
    rows.write_parquet(path) if path.suffix == ".parquet" else rows.write_csv(path, float_precision=3)
    if lanes:
        (path.parent / "road.json").write_text(json.dumps({"lane_edges": [LANE * k for k in range(lanes + 1)]}))
    return path


def ngsim_rows(traffic, lanes=3, start=1_118_846_978_900):
    """NGSIM's 18 columns, from traffic at 10 Hz. `start` is the Global_Time of frame 0."""
    frame, left = (pl.col("time") * 10).round().cast(int), lanes * LANE - pl.col("y")
    return traffic.select(
        Vehicle_ID="id",
        Frame_ID=frame,
        Total_Frames=pl.len().over("id"),
        Global_Time=start + 100 * frame,
        Local_X=left / FOOT,
        Local_Y=(pl.col("x") + 300 + pl.col("length") / 2) / FOOT,
        Global_X=6_451_137.641,
        Global_Y=1_873_344.962,
        v_Length=pl.col("length") / FOOT,
        v_Width=pl.col("width") / FOOT,
        v_Class=2,
        v_Vel=pl.col("vx") / FOOT,
        v_Acc=0.0,
        Lane_ID=(left // LANE).cast(int) + 1,
        **dict.fromkeys(("Preceding", "Following", "Space_Headway", "Time_Headway"), 0),
    )


def write_ngsim_text(path, rows):
    np.savetxt(path, rows.to_numpy(), fmt=["%12.3f" if kind.is_float() else "%6d" for kind in rows.dtypes])
    return path


def write_dlr(path, north, south, radius=2500.0):
    """Two-lane traffic on a bend, from x = 0 to 1,000 m in each direction. x is true along the road's middle."""
    sides = []
    for traffic, sign in ((north, 1), (south, -1)):
        angle = sign * (pl.col("x") - 500) / radius - 0.5
        distance = radius + sign * (MEDIAN / 2 + 2 * LANE - pl.col("y"))
        stamp = pl.datetime(2024, 10, 7, 6) + pl.duration(microseconds=(pl.col("time") * 1e6).round())
        side = traffic.filter(pl.col("x").is_between(0, 1000)).select(
            timestamp=stamp.dt.strftime("%Y-%m-%d %H:%M:%S%.6f+00:00"),
            id=pl.col("id") + 1_728_280_000_000_000 + 1000 * len(sides),
            center_easting=614_000 + distance * angle.cos(),
            center_northing=5_793_000 + distance * angle.sin(),
            dimension_length="length",
            dimension_width="width",
        )
        sides.append(side)
    pl.concat(sides).sort("timestamp", "id").write_csv(path, float_precision=3)
    return path
