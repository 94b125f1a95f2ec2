"""One camera for the env and for videos."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.render.footage import Footage
from corner_metadrive.render.overlay import write_marks, write_overlay
from corner_metadrive.render.top import TopView
from corner_metadrive.scene import Floats, Scenario

Frame = NDArray[np.uint8]  # (height, width, 3), RGB

SIZES = {"chase": (1280, 720), "top": (1280, 360)}
SMALLEST, LARGEST = 128, 3840  # pixels a side


class View(Protocol):
    def draw(self, footage: Footage, index: int) -> Image.Image: ...
    def project(self, points: Floats) -> Floats: ...
    def close(self) -> None: ...


class Camera:
    """Draws the ego orange, the PET witness blue and the rest grey. `size` is (width, height) in pixels."""

    def __init__(self, view: str = "chase", size: tuple[int, int] | None = None) -> None:
        check_choice("view", view, SIZES)
        width, height = size or SIZES[view]
        self.size = (width, height)
        if not all(SMALLEST <= side <= LARGEST for side in self.size):
            raise InputError(f"A picture's width and height must be {SMALLEST} to {LARGEST} pixels, not {self.size}.")
        self._view: View
        if view == "chase":
            from corner_metadrive.render.chase import chase_view  # the top view does not need Panda3D loaded

            self._view = chase_view(self.size)
        else:
            self._view = TopView(self.size)

    def frame(self, scenario: Scenario, poses: Floats, index: int = -1, **details: Any) -> Frame:
        """One frame of `poses` (vehicles, frames, 3). `details` are the other fields of `Footage`."""
        return np.array(self.picture(Footage(scenario, poses, **details), range(poses.shape[1])[index]))

    def picture(self, footage: Footage, index: int) -> Image.Image:
        picture = self._view.draw(footage, index)
        write_marks(picture, footage, index, self._view.project)
        write_overlay(picture, footage, index)
        return picture

    def close(self) -> None:
        self._view.close()
