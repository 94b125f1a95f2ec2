"""An episode as the cameras see it: who is where, who brakes, who the witness is, and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corner_metadrive.equipment import PERFECT_SENSORS, Sensors
from corner_metadrive.exposure import one_in
from corner_metadrive.render import palette
from corner_metadrive.risk.demand import Threat, rating_of, threat_in
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.risk.pet import Pet, min_pet
from corner_metadrive.risk.yardstick import MOST_DEMAND
from corner_metadrive.scene import DESIGNED, DT, HISTORY_STRIDE, STOPPED, Floats, Scenario, to_frames
from corner_metadrive.sim.contact import clearances
from corner_metadrive.sim.outcome import Outcome, describe_collision
from corner_metadrive.sim.planner_view import PlannerView
from corner_metadrive.sim.poses import poses
from corner_metadrive.sim.sightings import sightings

BRAKING = -0.8  # m/s²; brake lights are on below this
DASH, DASH_PERIOD = 6.0, 18.0  # m, as on a German motorway
LEAST_REACH = 35.0  # m that a top view shows ahead of the ego and behind it
MARGIN = 14.0  # m beyond the witness's centre
SMOOTHING = 3  # history strides over which accelerations are taken, so that brake lights do not flicker


@dataclass(frozen=True, eq=False)
class Footage:
    scenario: Scenario
    poses: Floats  # (vehicles, frames, 3): x, y, heading; a running episode has only the frames so far
    ego: Floats | None = None  # (frames, 5) as in an Outcome, for exact speed and acceleration
    metrics: Mapping[str, Any] | None = None  # the episode's row, once it has ended
    title: str = ""
    note: str = ""  # where the traffic came from
    reach: tuple[float, float] | None = None  # m that a top view shows behind and ahead, if panels share a scale
    view: PlannerView | None = None
    sensors: Sensors = PERFECT_SENSORS

    @classmethod
    def of(cls, scenario: Scenario, outcome: Outcome | None = None, **details: Any) -> "Footage":
        """What was driven, or with no outcome the script itself. `details` are the title, the note and the sensors."""
        if outcome is None:
            return cls(scenario, poses(scenario), **details)
        driven = poses(scenario, outcome.ego, outcome.others)
        return cls(scenario, driven, outcome.ego, outcome.metrics, view=outcome.view, **details)

    @cached_property
    def sightings(self) -> Floats | None:
        """The poses as the sensors gave them, NaN where they did not. None for perfect ones."""
        return None if self.sensors == PERFECT_SENSORS else sightings(self.scenario, self.sensors, self.poses)

    @property
    def last(self) -> int:
        return self.poses.shape[1] - 1

    @property
    def row(self) -> Mapping[str, Any]:
        """Of an episode that has ended, as is `track`."""
        assert self.metrics is not None
        return self.metrics

    @property
    def track(self) -> Floats:
        assert self.ego is not None
        return self.ego

    @property
    def scripted(self) -> Floats:
        """The positions as driven, up to the script's end."""
        return self.poses[:, : self.scenario.positions.shape[1], :2]

    @cached_property
    def pet(self) -> Pet:
        return min_pet(self.scripted, self.scenario.sizes)

    @property
    def collided(self) -> bool:
        return self.metrics is not None and self.metrics["collision"] != "none"

    @property
    def ending(self) -> str:
        """Why the episode ended early, or nothing."""
        row = self.metrics
        if row is None or not self.collided:
            return "The ego left the road" if row and row["off_road"] else ""
        fault = "at fault" if row["at_fault"] else "not at fault"
        return f"{describe_collision(row).capitalize()}, ego {fault}"

    @property
    def summary(self) -> str:
        """The request and what was met, in a line."""
        scenario, met = self.scenario, self.met
        request = "recorded future" if scenario.p is None else f"p={scenario.p:.4g}"
        request = request if scenario.level is None else scenario.label()
        request = f"designed: {scenario.name or scenario.episode_id}" if scenario.kind == DESIGNED else request
        target = "" if scenario.target is None else f", target {scenario.target:.2f} s"
        asked = f"{request}{target}. {self.demand}"
        if met is None or self.collided:
            return f"{asked}. After {self.last * DT:.2f} s: {self.ending.lower()}"
        ending = f". After {self.last * DT:.2f} s: {self.ending.lower()}" * bool(self.ending)
        return f"{asked}. {scenario.risk.upper()} {met:.2f} s, {self.rank}{ending}"

    @cached_property
    def threat(self) -> Threat:
        return threat_in(self.scenario.history, self.scenario.positions)

    @cached_property
    def demand(self) -> str:
        """The scenario's demand and its rarity, in words."""
        demand, rarity, is_bound, _ = rating_of(self.scenario, self.threat)
        amount = "No brake would do" if demand >= MOST_DEMAND else f"Demand {demand:.1f} m/s²"
        if rarity is None:
            return amount
        if rarity == 1:
            return f"{amount}, not rare at all"
        return f"{amount}, {one_in(rarity, bool(is_bound))} moments"

    @property
    def follows_threat(self) -> bool:
        """A request by demand, or a designed scenario, is about its threat, and not about whoever sets the PET."""
        return (
            (self.scenario.level is not None or self.scenario.kind == DESIGNED)
            and bool(self.threat.vehicle)
            and not self.collided
        )

    @property
    def rank(self) -> str:
        """Where the driven value lies in the reference, in words."""
        if self.met is None:
            return ""
        if self.ending and self.met > 0:
            return f"up to {self.scenario.duration:g} s"  # what came after outweighs any percentile
        if self.met >= risk_named(self.scenario.risk).cap:
            return "no encounter"
        if not self.scenario.ranked:
            return "no percentile"
        return f"percentile {self.scenario.distribution.nearest_percentile(self.met, None):.3f}"

    @cached_property
    def met(self) -> float | None:
        """The scenario's risk measure as driven. An episode that ended early without contact has none."""
        if self.metrics is not None:
            return self.metrics["value"]
        return risk_named(self.scenario.risk).measure(self.scenario.history, self.scripted)

    @cached_property
    def witness(self) -> int | None:
        """The vehicle that was hit, or that sets the PET. Until a running episode has one, the script's."""
        if self.follows_threat:
            return self.threat.vehicle
        if self.metrics is not None:
            return self.metrics["witness"]
        return self.pet.witness or min_pet(self.scenario.positions, self.scenario.sizes).witness

    @property
    def subjects(self) -> list[int]:
        """The vehicles that a camera keeps in view."""
        return [0] if self.witness is None else [0, self.witness]

    @cached_property
    def counterpart(self) -> int:
        """The witness or, with none, the vehicle that comes closest."""
        if self.witness:
            return self.witness
        offsets = self.poses[1:, :, :2] - self.poses[0, :, :2]
        return 1 + int(np.hypot(offsets[..., 0], offsets[..., 1]).min(axis=1).argmin())

    def gap_to(self, vehicle: int) -> Floats:
        """The distance between its body and the ego's, in each frame."""
        return clearances(self.poses, self.scenario.sizes, vehicle)

    def colour(self, vehicle: int) -> str:
        return palette.EGO if vehicle == 0 else palette.WITNESS if vehicle == self.witness else palette.OTHER

    @cached_property
    def motion(self) -> Floats:
        """(vehicles, frames, 2): speed and acceleration. They look back only, so a running episode has them too."""
        past = self.scenario.history.positions
        between = (past[:, :-1] + past[:, 1:]) / 2
        lead_in = np.stack([past[:, :-1], between], axis=2).reshape(len(past), -1, 2)
        track = np.concatenate([lead_in, self.poses[..., :2]], axis=1)
        speed = np.linalg.norm(track[:, HISTORY_STRIDE:] - track[:, :-HISTORY_STRIDE], axis=2) / (HISTORY_STRIDE * DT)
        lag, frames = SMOOTHING * HISTORY_STRIDE, self.last + 1
        acceleration = (speed[:, lag:] - speed[:, :-lag]) / (lag * DT)
        motion = np.stack([speed[:, -frames:], acceleration[:, -frames:]], axis=-1)
        if self.ego is not None:
            motion[0] = self.ego[:frames, 3:5]
        return motion

    @cached_property
    def braking(self) -> NDArray[np.bool_]:
        """(vehicles, frames): whose brake lights are on."""
        return (self.motion[..., 1] < BRAKING) | (self.motion[..., 0] < STOPPED)

    @property
    def shared_point(self) -> Floats | None:
        """The point that the ego and the witness cover closest in time. Contact has its own mark."""
        if self.collided or self.met is None or (self.follows_threat and self.pet.witness != self.witness):
            return None
        return None if self.pet.point is None else np.array(self.pet.point)

    @property
    def encounter_frame(self) -> int:
        """When the second vehicle reaches the shared point, or else the threat's critical moment, or the end."""
        if self.shared_point is None:
            return min(to_frames(self.threat.time), self.last) if self.follows_threat else self.last
        return min(round(self.passings[1] / DT), self.last)

    @property
    def passings(self) -> list[float]:
        """The times at which the first and the second vehicle are at the shared point."""
        return sorted([self.pet.ego_time or 0.0, self.pet.witness_time or 0.0])

    def outline(self, vehicle: int, index: int) -> Floats:
        """The four corners of a vehicle on the road."""
        nose, side = self.scenario.sizes[vehicle] / 2
        return to_world(rectangle(-nose, nose, -side, side), self.poses[vehicle, index])

    def contact(self, index: int) -> Floats | None:
        """A point of both bodies, in the frame of a collision. One that was only certain has none."""
        if not self.collided or index < self.last or (self.metrics or {})["contact_time"] > self.last * DT + DT / 2:
            return None
        point = self.poses[self.subjects, index, :2].mean(axis=0)
        for vehicle in self.subjects * 8:  # alternating projections converge on the overlap of convex shapes
            pose, half = self.poses[vehicle, index], self.scenario.sizes[vehicle] / 2
            point = to_world(np.clip((point - pose[:2]) @ rotation(pose[2]), -half, half), pose)
        return point


def reach(*episodes: Footage) -> tuple[float, float]:
    """Metres to show behind the ego and ahead of it, so that every witness stays in view at one scale."""
    offsets = np.concatenate([(each.poses[each.subjects, :, 0] - each.poses[0, :, 0]).ravel() for each in episodes])
    return max(LEAST_REACH, MARGIN - offsets.min()), max(LEAST_REACH, MARGIN + offsets.max())


def rotation(heading: float) -> Floats:
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, -sin], [sin, cos]])


def to_world(points: Floats, pose: Floats) -> Floats:
    """Points (..., 2) in a vehicle's frame, x forward, as points on the road."""
    return points @ rotation(pose[2]).T + pose[:2]


def rectangle(rear: float, front: float, right: float, left: float) -> Floats:
    return np.array([[rear, right], [front, right], [front, left], [rear, left]])


def dash_starts(low: float, high: float) -> Floats:
    """The x at which the lane marks of a stretch of road begin."""
    return np.arange(np.floor(low / DASH_PERIOD), high / DASH_PERIOD) * DASH_PERIOD
