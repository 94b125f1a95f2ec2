"""A batch of running episodes. The MetaDrive scenario manager holds one of these, and so does the vector env."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corner_metadrive.equipment import PERFECT_SENSORS, RECORDED_EGO, Sensors, Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.options import check_options
from corner_metadrive.scene import DESIGNED, DT, MAX_LANES, Flags, Floats, History, Scenario, to_frames
from corner_metadrive.sim.careful import CarefulDriver, cut_in_behind
from corner_metadrive.sim.escape import Crash, Driven, certain_crash
from corner_metadrive.sim.observation import OTHERS, desired_speed, fill_rows
from corner_metadrive.sim.outcome import Outcome, assess
from corner_metadrive.sim.overtime import OVERTIME
from corner_metadrive.sim.perception import Perception
from corner_metadrive.sim.poses import COLUMNS, HEADING, VX, VY, X, Y, poses_of, write_script
from corner_metadrive.sim.reactive import react_all
from corner_metadrive.sim.resizing import resized
from corner_metadrive.sim.rules import CRASH_PENALTY, advance, drive, put_ego
from corner_metadrive.sim.vehicle import (
    COMMANDED_PEDAL,
    COMMANDED_STEERING,
    FIGURES,
    REWARD,
    STEERING,
    TRACK_COLUMNS,
    figures_of,
)


class Episodes:
    """Episodes that step together and do not affect each other. One that is done stands still until it is reloaded.

    With `drive_on`, an episode goes on past its script until its encounter is over.
    """

    def __init__(
        self, scenarios: Sequence[Scenario], *, traffic: str = "scripted", drive_on: bool = False,
        ego: Vehicle = RECORDED_EGO, sensors: Sensors = PERFECT_SENSORS,
    ) -> None:  # fmt: skip
        check_options(traffic=traffic)
        self._traffic, self._ego, self._sensors = traffic, ego, sensors
        count, most = len(scenarios), max(scenario.history.vehicles for scenario in scenarios)
        self.scenarios, self._drive_on, self._overtime = list(scenarios), drive_on, OVERTIME * drive_on
        longest = max(scenario.positions.shape[1] for scenario in scenarios)
        room = longest + self._overtime
        self.ends = np.zeros(count, np.int64)  # the last frame of each script
        self.frames = np.zeros(count, np.int64)
        self.done = np.zeros(count, bool)
        self.hit = np.zeros(count, np.int64)  # the row of the vehicle that the ego touched or is certain to, or 0
        self.off_road = np.zeros(count, bool)
        self.applied = np.zeros((count, 2))  # what the actuators last did
        self.tracks = np.zeros((count, room, TRACK_COLUMNS))  # the egos'
        self.states = np.zeros((count, room, most, COLUMNS))  # as driven; the others' are final one frame ahead
        self._scripts = np.zeros((count, longest, most, COLUMNS)) if traffic == "reactive" else None
        self._sizes = np.zeros((count, most, 2))
        self._vehicles = np.zeros(count, np.int64)
        self._figures = np.zeros((count, FIGURES))  # the egos'
        self._perception = None if sensors == PERFECT_SENSORS else Perception(sensors, count)
        self._lane_edges = np.zeros((count, MAX_LANES + 1))
        self._lanes = np.zeros(count, np.int64)
        self._desired_speeds = np.zeros(count)
        self._clipped = np.zeros(count, np.int64)
        self._cut_off = np.zeros(count, bool)
        self._certain: dict[int, Crash] = {}  # of the episodes that ended just before theirs
        if self._perception:
            self._perception.make_room(room, most)
        for episode, scenario in enumerate(scenarios):
            self.load(episode, scenario)

    def __len__(self) -> int:
        return len(self.scenarios)

    @property
    def terminated(self) -> Flags:
        return (self.hit > 0) | self.off_road

    @property
    def truncated(self) -> Flags:
        return self.done & ~self.terminated

    def load(self, episode: int, scenario: Scenario) -> None:
        """Start a new episode in one place of the batch."""
        scenario = resized(scenario, self._ego)
        history, end = scenario.history, to_frames(scenario.duration)
        self._make_room(end + 1 + self._overtime, history.vehicles)
        self.scenarios[episode], self.ends[episode] = scenario, end
        write_script(self.states[episode], scenario)
        if self._scripts is not None:
            self._scripts[episode, : end + 1] = self.states[episode, : end + 1]
        self._certain.pop(episode, None)
        x, y, vx, vy, heading = self.states[episode, 0, 0, [X, Y, VX, VY, HEADING]]
        pose = x, y, heading, vx * np.cos(heading) + vy * np.sin(heading)
        self.tracks[episode, 0, :4] = pose
        put_ego(self.states[episode, 0], *pose)
        self._sizes[episode, : history.vehicles] = history.sizes
        self._vehicles[episode], self._lanes[episode] = history.vehicles, history.road.lanes
        self._figures[episode] = figures_of(self.vehicle(episode))
        if self._perception:
            self._perception.load(episode, scenario, self.states[episode, 0], end + 1 + self._overtime)
        self._lane_edges[episode] = history.road.lane_edges[-1]
        self._lane_edges[episode, : history.road.lanes] = history.road.lane_edges[:-1]
        self._desired_speeds[episode] = desired_speed(scenario)
        for counter in (self.frames, self.done, self.hit, self.off_road, self.applied, self._clipped):
            counter[episode] = 0

    def _make_room(self, frames: int, vehicles: int) -> None:
        longer, wider = max(frames - self.states.shape[1], 0), max(vehicles - self.states.shape[2], 0)
        if longer or wider:
            self.tracks = np.pad(self.tracks, ((0, 0), (0, longer), (0, 0)))
            self._sizes = np.pad(self._sizes, ((0, 0), (0, wider), (0, 0)))
            more = ((0, 0), (0, longer), (0, wider), (0, 0))
            self.states = np.pad(self.states, more)
            self._scripts = None if self._scripts is None else np.pad(self._scripts, more)

    def vehicle(self, episode: int) -> Vehicle:
        """The ego, with every figure known."""
        return self._ego.in_place_of(*self.scenarios[episode].sizes[0])

    def history(self, episode: int) -> History:
        """What the planner may know beforehand: the history as its sensors saw it."""
        history = self.scenarios[episode].history
        return self._perception.history(episode, history) if self._perception else history

    def observe(self) -> dict[str, Any]:
        """The observations, with a leading batch axis. The arrays are the caller's to keep."""
        count = len(self.scenarios)
        ego, others = np.empty((count, 7)), np.zeros((count, OTHERS, 7))
        valid, shown = np.zeros((count, OTHERS), bool), self._vehicles
        if self._perception:
            self._perception.show(others, valid, self.states, self._sizes, self._vehicles, self.frames)
            shown = np.ones_like(shown)
        fill_rows(ego, others, valid, self.states, self._sizes, shown, self.frames)
        return {
            "ego": ego,
            "others": others,
            "valid": valid,
            "lane_edges": self._lane_edges.copy(),
            "lanes": self._lanes.copy(),
            "desired_speed": self._desired_speeds.copy(),
            "last_action": self.applied.copy(),
            "time": self.frames * DT,
            "vehicle": self._figures.copy(),
        }

    def step(self, actions: ArrayLike) -> Floats:
        """Drive one frame under actions (B, 2), and return the rewards. Those of finished episodes are ignored."""
        return self.place(self.command(actions))

    def command(self, actions: ArrayLike, dt: float = DT, held: bool = False) -> Floats:
        """Let the actuators follow actions for `dt`. Returns where a frame would take the egos: x, y, heading, speed.

        `held`: these are the last actions again, so they are not counted as clipped again.
        """
        count = len(self.scenarios)
        commands, poses = as_actions(actions, (count, 2)), np.zeros((count, 4))
        clipped = self._clipped.copy() if held else self._clipped
        bad = drive(poses, commands, self.applied, clipped, self.tracks, self._figures, self.frames, self.done, dt)
        if bad >= 0:
            raise InputError(f"An action must be two finite numbers, not {commands[bad].tolist()}.")
        return poses

    def place(self, poses: Floats) -> Floats:
        """Move on one frame with the egos at `poses` (B, 4), whatever moved them there, and return the rewards."""
        rewards = np.zeros(len(poses))
        if advance(
            rewards, poses, self.tracks, self.states, self._sizes, self._vehicles, self._lane_edges, self._lanes,
            self._desired_speeds, self.frames, self.ends, self._overtime, self.hit, self.off_road, self.done,
            self._cut_off,
        ):  # fmt: skip
            for episode in self._cut_off.nonzero()[0].tolist():
                if crash := certain_crash(self._driven(episode)):
                    self._certain[episode], self.hit[episode] = crash, crash.other
                    rewards[episode] -= CRASH_PENALTY
                    self.tracks[episode, self.frames[episode], REWARD] = rewards[episode]
        if self._scripts is not None:
            react_all(
                self.states,
                self._scripts,
                self._sizes,
                self._vehicles,
                self.frames,
                self.ends,
                self.done,
                self._drive_on,
            )
        return rewards

    def poses(self, episode: int) -> Floats:
        """x, y and heading of every vehicle so far: (vehicles, frames, 3)."""
        return poses_of(self.states[episode, : self.frames[episode] + 1, : self._vehicles[episode]])

    def commands(self, episode: int) -> Floats:
        """So far, as `PlannerView` has them."""
        return self.tracks[episode, 1 : self.frames[episode] + 1][:, [COMMANDED_PEDAL, COMMANDED_STEERING, STEERING]]

    def outcome(self, episode: int) -> Outcome:
        return self.outcomes([episode])[0]

    def outcomes(self, episodes: Iterable[int] | None = None) -> list[Outcome]:
        """Of these episodes, or of all."""
        outcomes, hits = {}, {}
        for episode in range(len(self)) if episodes is None else episodes:
            if not self.done[episode]:
                raise RuntimeError("An episode has no outcome until it is done.")
            driven, crash, scenario = self._driven(episode), self._certain.get(episode), self.scenarios[episode]
            if crash is None and self.hit[episode]:
                crash = Crash(driven.states[: len(driven.track)], driven.track, int(self.hit[episode]))
            outcomes[episode] = assess(
                scenario, driven, crash, bool(self.off_road[episode]), int(self._clipped[episode])
            )
            if crash or scenario.kind == DESIGNED:
                hits[episode] = crash.other if crash else None
        for episode, columns in self.as_the_careful_driver(hits).items():
            outcomes[episode].metrics.update(columns)
        return list(outcomes.values())

    def as_the_careful_driver(self, hits: dict[int, int | None]) -> dict[int, dict[str, bool | None]]:
        """The columns on how that driver does from the start, in this vehicle and traffic, by episode.

        `hits` has the row that each of those episodes' egos hit. The driver has eyes, and not the sensors. But where
        vehicles hide others from those, they do so from it too.
        """
        if not hits:
            return {}
        rules: dict[str, Any] = {"traffic": self._traffic, "drive_on": self._drive_on, "ego": self._ego}
        scenarios, eyes = [self.scenarios[episode] for episode in hits], Sensors(occlusion=self._sensors.occlusion)
        careful, driver, columns = Episodes(scenarios, sensors=eyes, **rules), CarefulDriver(), {}
        while not careful.done.all():
            careful.step(driver.act_batch(careful.observe()))
        for place, (episode, hit) in enumerate(hits.items()):
            avoids, poses, road = not careful.terminated[place], careful.poses(place), scenarios[place].history.road
            got_past = None if hit is None else avoids and cut_in_behind(poses[0], poses[hit], road)
            columns[episode] = {"careful_driver_avoids": avoids, "careful_driver_got_past": got_past}
        return columns

    def _driven(self, episode: int) -> Driven:
        history, end = self.scenarios[episode].history, int(self.ends[episode])
        script = None if self._scripts is None else self._scripts[episode, : end + 1]
        track = self.tracks[episode, : self.frames[episode] + 1]
        sizes, vehicle = history.sizes.copy(), self._figures[episode]
        return Driven(self.states[episode], script, track, sizes, vehicle, history.road, self._drive_on, end)


def as_actions(actions: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Actions as a fresh float array of the given shape, or a refusal."""
    try:
        array = np.array(actions, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"Actions must be numbers with shape {shape}, not {actions!r}.") from None
    if array.shape != shape:
        raise InputError(f"Actions must have shape {shape}, not {array.shape}.")
    return array
