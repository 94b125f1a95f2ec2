"""Where oriented boxes lie: in which lane, how far apart, and whether they touch."""

import math

import numpy as np

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.scene import Floats
from corner_metadrive.sim.poses import HEADING, X, Y

IN_LANE = 0.3  # m of a vehicle's width inside a lane, for it to count as in it

Box = tuple[float, float, float, float, float]  # x, y, heading, half length, half width


@helper
def lane_at(y: float, lane_edges: Floats) -> int:
    """As `Road.lane_of`, for kernels."""
    lane = 0
    while lane < len(lane_edges) - 2 and y > lane_edges[lane + 1]:
        lane += 1
    return lane


@helper
def is_in_lane(y: float, half_width: float, lane_edges: Floats, lane: int) -> bool:
    return min(y + half_width, lane_edges[lane + 1]) - max(y - half_width, lane_edges[lane]) >= IN_LANE


@kernel
def box_of(states: Floats, sizes: Floats, vehicle: int) -> Box:
    """One vehicle's box, from the states (vehicles, 6) of one frame."""
    half_length, half_width = sizes[vehicle, 0] / 2, sizes[vehicle, 1] / 2
    return states[vehicle, X], states[vehicle, Y], states[vehicle, HEADING], half_length, half_width


@kernel
def least_clearance(a: Box, b: Box) -> float:
    """A cheap lower bound on the distance between two boxes, tight when they point along the road."""
    along = abs(a[0] - b[0]) - a[3] - b[3] - a[4] * abs(a[2]) - b[4] * abs(b[2])
    across = abs(a[1] - b[1]) - a[4] - b[4] - a[3] * abs(a[2]) - b[3] * abs(b[2])
    return max(along, across)


@kernel
def gaps(a: Box, b: Box) -> tuple[float, float, float]:
    """Seen from `a`: the gap to `b` along it and across it (negative where they overlap), and to b's nearest corner."""
    cos, sin = math.cos(a[2]), math.sin(a[2])
    x, y = (b[0] - a[0]) * cos + (b[1] - a[1]) * sin, (b[1] - a[1]) * cos - (b[0] - a[0]) * sin
    cos, sin = math.cos(b[2] - a[2]), math.sin(b[2] - a[2])
    nearest = math.inf
    for corner in range(4):
        along, across = b[3] * (corner // 2 * 2 - 1), b[4] * (corner % 2 * 2 - 1)
        dx = max(abs(x + along * cos - across * sin) - a[3], 0.0)
        dy = max(abs(y + along * sin + across * cos) - a[4], 0.0)
        nearest = min(nearest, dx * dx + dy * dy)
    return (
        abs(x) - a[3] - b[3] * abs(cos) - b[4] * abs(sin),
        abs(y) - a[4] - b[3] * abs(sin) - b[4] * abs(cos),
        math.sqrt(nearest),
    )


@kernel
def clearance(a: Box, b: Box) -> float:
    """The distance between two boxes: 0 if they touch or overlap, which is when none of their four axes parts them."""
    from_a, from_b = gaps(a, b), gaps(b, a)
    return min(from_a[2], from_b[2]) if max(max(from_a[0], from_a[1]), max(from_b[0], from_b[1])) > 0 else 0.0


@kernel
def clearances(poses: Floats, sizes: Floats, vehicle: int) -> Floats:
    """Between the ego and one vehicle, in each frame of `poses` (vehicles, frames, 3)."""
    distances = np.empty(poses.shape[1])
    for frame in range(len(distances)):
        ours, theirs = poses[0, frame], poses[vehicle, frame]
        ego = ours[0], ours[1], ours[2], sizes[0, 0] / 2, sizes[0, 1] / 2
        distances[frame] = clearance(
            ego, (theirs[0], theirs[1], theirs[2], sizes[vehicle, 0] / 2, sizes[vehicle, 1] / 2)
        )
    return distances


@kernel
def touched(states: Floats, sizes: Floats, vehicles: int) -> int:
    """The first vehicle that the ego touches in one frame's states, or 0."""
    ego = box_of(states, sizes, 0)
    for vehicle in range(1, vehicles):
        other = box_of(states, sizes, vehicle)
        if least_clearance(ego, other) <= 0 and clearance(ego, other) == 0:
            return vehicle
    return 0
