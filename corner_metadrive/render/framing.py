"""Where the chase camera stands. It depends on one frame's poses only, so a still equals the video's frame."""

from dataclasses import dataclass

import numpy as np

from corner_metadrive.equipment import TRUCK_LENGTH
from corner_metadrive.render.bodies import height_of
from corner_metadrive.render.footage import Footage
from corner_metadrive.scene import Floats

# The part of the picture that the overlay leaves free, from its middle, in heights and widths.
ABOVE, BELOW, ASIDE = 0.2, 0.27, 0.42
LONGEST_LENS = 1.3  # focal length in picture heights, unless the camera has pulled back
FADE = 0.3  # m from a line of sight at which a vehicle begins to fade
GHOST = 0.35  # opacity of a vehicle that hides the ego or the witness. Of those two, only a truck fades, and less


@dataclass(frozen=True)
class Shot:
    eye: Floats  # (3,)
    axes: Floats  # (3, 3): right, up, forward
    focal_length: float  # pixels
    size: tuple[int, int]

    def project(self, points: Floats) -> Floats:
        """Pixels of points (..., 3); NaN for those behind the camera."""
        seen = (points - self.eye) @ self.axes.T
        depth = np.where(seen[..., 2:] > 1.0, seen[..., 2:], np.nan)
        return np.divide(self.size, 2) + self.focal_length * seen[..., :2] / depth * [1, -1]


def corners(footage: Footage, vehicle: int, index: int) -> Floats:
    """The eight corners of a vehicle's box."""
    height = height_of(footage.scenario.sizes[vehicle, 0])
    return np.array([[x, y, z] for x, y in footage.outline(vehicle, index) for z in (0.0, height)])


def shot_of(footage: Footage, index: int, size: tuple[int, int]) -> Shot:
    """Stand behind whichever of the ego and the witness is last, a little to the left, and fit both in."""
    boxes = [corners(footage, vehicle, index) for vehicle in footage.subjects]
    points = np.concatenate(boxes)
    rear = -3.0 * np.logaddexp.reduce([-box[:, 0].min() / 3.0 for box in boxes])  # a minimum with no kink
    trailing = boxes[0][:, 0].min() - rear
    lengths = footage.scenario.sizes[footage.subjects, 0]
    lengths = np.where(lengths > TRUCK_LENGTH, np.maximum(lengths, 14.0), lengths)  # a short truck is as tall
    nearest = max(lengths[0], lengths[-1] * np.interp(boxes[-1][:, 0].min() - rear, [5.0, 30.0], [1.0, 0.0]))
    # The longer the nearest body, the higher and further aside the camera, to see past it. The further back the
    # witness, the higher the camera and the longer its lens, or the ego would be a dot.
    aside, up = 0.55 * nearest + 0.06 * trailing, 3.8 + 0.24 * nearest + 0.1 * trailing
    eye = np.array([rear - 12.0 - 0.6 * trailing, points[:, 1].mean() + aside, up])

    offsets = points - eye
    bearings = np.arctan2(offsets[:, 1], offsets[:, 0])
    dips = np.arctan2(-offsets[:, 2], np.hypot(offsets[:, 0], offsets[:, 1]))
    yaw = 0.4 * (bearings.min() + bearings.max())
    width, height = size
    focal_length = min(
        LONGEST_LENS * height * (1 + trailing / 70),
        (ABOVE + BELOW) * height / np.ptp(dips),
        ASIDE * width / np.tan(np.abs(bearings - yaw).max()),
    )
    pitch = dips.max() - np.arctan(BELOW * height / focal_length)
    forward = np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)])
    right = np.array([np.sin(yaw), -np.cos(yaw), 0.0])
    return Shot(eye, np.array([right, np.cross(right, forward), forward]), focal_length, size)


def opacity(footage: Footage, index: int, eye: Floats) -> Floats:
    """Each vehicle's opacity. It fades as it nears the line of sight to the ego or the witness."""
    sizes, poses = footage.scenario.sizes, footage.poses[:, index]
    halves = np.column_stack([sizes, [height_of(length) for length in sizes[:, 0]]]) / 2
    centres = np.column_stack([poses[:, :2], halves[:, 2]])
    clearance = np.full(len(sizes), FADE)
    for subject in footage.subjects:
        sight = np.linspace(eye, centres[subject] + [0, 0, halves[subject, 2] / 2], 200)[:, None]
        outside = (np.abs(sight - centres) - halves).max(axis=2).min(axis=0)
        outside[subject] = np.inf
        clearance = np.minimum(clearance, outside)
    least = np.full(len(sizes), GHOST)
    least[footage.subjects] = np.where(sizes[footage.subjects, 0] > TRUCK_LENGTH, 2 * GHOST, 1.0)
    return 1 - (1 - least) * (1 - np.maximum(clearance, 0.0) / FADE)
