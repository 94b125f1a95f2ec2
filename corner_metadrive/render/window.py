"""Shows frames on the screen, at the speed of the simulation."""

import pygame

from corner_metadrive.render.frames import Frame


class Window:
    def __init__(self, rate: float) -> None:
        """`rate` is in frames a second."""
        self._rate = rate
        self._clock = pygame.time.Clock()
        self._screen: pygame.Surface | None = None

    def show(self, frame: Frame) -> None:
        if self._screen is None:
            pygame.display.init()
            pygame.display.set_caption("corner-metadrive")
            self._screen = pygame.display.set_mode(frame.shape[1::-1])
        self._screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.event.pump()
        self._clock.tick(self._rate)
        pygame.display.flip()

    def close(self) -> None:
        if self._screen is not None:
            pygame.display.quit()
            self._screen = None
