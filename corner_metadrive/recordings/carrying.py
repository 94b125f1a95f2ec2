"""Vehicles that leave a recording, driven on for the length of a clip as traffic is after a script's end."""

from dataclasses import replace

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.recordings.tracks import Tracks, on_grid, ranges
from corner_metadrive.scene import DT, STEPS, Floats, Ints
from corner_metadrive.sim.overtime import DRIFT, FADE, FOLLOWING, SETTLING, TREND, fading, lane_aimed_at, next_velocity
from corner_metadrive.sim.poses import VX, VY, X, Y

# A driver regains their speed, and keeps up with those behind. Else every slow one would start a jam past the end.
CATCHING_UP, PULLING_AWAY = 1.0, 2.5  # s in which a lack of speed is made up, and m/s² at most


def carried_on(tracks: Tracks) -> Tracks:
    """Each track with up to STEPS more rows. Nothing that was seen changes, and no row lies beyond the last frame."""
    seen, last = np.diff(tracks.offsets), tracks.offsets[1:] - 1
    counts = seen + np.minimum(tracks.frames.max() - tracks.frames[last], STEPS)
    offsets, frames = np.r_[0, counts.cumsum()], ranges(tracks.frames[tracks.offsets[:-1]], counts)
    states = np.zeros((len(frames), 4))
    states[ranges(offsets[:-1], seen)] = tracks.states
    track = np.repeat(np.arange(len(seen)), counts)
    edges, sizes = np.array(tracks.road.lane_edges), np.array(tracks.sizes)
    _drive_on(states, frames, np.argsort(frames, kind="stable"), track, offsets, seen, sizes, edges)
    return replace(tracks, offsets=offsets, frames=frames, states=on_grid(states))


@helper
def _goal(last: Floats, edges: Floats) -> float:
    """A lane change is finished. Otherwise the sideways speed dies away, wherever in its lane the driver is."""
    centre, coasting = lane_aimed_at(last, edges), last[VY] * SETTLING
    return centre if abs(last[VY]) > DRIFT and (centre - last[Y]) / coasting > 1 else last[Y] + coasting


@helper
def _speed_behind(scene: Floats, sizes: Floats, vehicles: int, vehicle: int) -> float:
    """Of the fastest that is about to catch up in its path. Nobody ran into it, so it cannot have been much slower."""
    fastest = 0.0
    for other in range(vehicles):
        ahead, beside = scene[vehicle, X] - scene[other, X], abs(scene[vehicle, Y] - scene[other, Y])
        reach = (sizes[vehicle, 0] + sizes[other, 0]) / 2 + FOLLOWING * scene[other, VX]
        if 0 < ahead < reach and beside < (sizes[vehicle, 1] + sizes[other, 1]) / 2:
            fastest = max(fastest, scene[other, VX])
    return fastest


@kernel
def _drive_on(
    states: Floats, frames: Ints, by_frame: Ints, track: Ints, offsets: Ints, seen: Ints, sizes: Floats, edges: Floats
) -> None:
    """Frame by frame, so that each minds all the others, seen or carried on."""
    scene, earlier, boxes = np.empty((len(seen), 4)), np.empty((len(seen), 4)), np.empty((len(seen), 2))
    start = 0
    while start < len(by_frame):
        count = 0
        while start + count < len(by_frame) and frames[by_frame[start + count]] == frames[by_frame[start]]:
            row = by_frame[start + count]
            for column in range(4):
                scene[count, column] = states[row, column]
            earlier[count, VX] = states[max(row - TREND, offsets[track[row]]), VX]
            boxes[count, 0], boxes[count, 1] = sizes[track[row], 0], sizes[track[row], 1]
            count += 1
        for vehicle in range(count):
            row = by_frame[start + vehicle]
            end = offsets[track[row]] + seen[track[row]] - 1
            if end <= row < offsets[track[row] + 1] - 1:
                trend = (states[end, VX] - states[end - TREND, VX]) / (TREND * DT)
                cruise = max(states[end, VX] + min(trend, 0.0) * FADE / 2, _speed_behind(scene, boxes, count, vehicle))
                pull = min(max(cruise - states[row, VX], 0.0) / CATCHING_UP, PULLING_AWAY)
                wish = trend * fading(row - end) + pull * (1 - fading(row - end))
                goal = _goal(states[end], edges)
                vx, vy = next_velocity(scene, earlier, boxes, count, vehicle, wish, goal, states[end, VY])
                states[row + 1, X] = states[row, X] + (states[row, VX] + vx) / 2 * DT
                states[row + 1, Y] = states[row, Y] + (states[row, VY] + vy) / 2 * DT
                states[row + 1, VX], states[row + 1, VY] = vx, vy
        start += count
