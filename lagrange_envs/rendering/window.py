"""A window on the screen, for `render_mode="human"`."""

import numpy as np

from lagrange_envs.rendering.backend import pygame

# isort: split
from pygame._sdl2 import video


class Window:
    """Shows frames of `size`, (width, height), at no more than `fps` a second. It opens on the first frame.

    Each instance has an SDL window of its own, and leaves pygame's one display to other environments.
    """

    def __init__(self, title: str, size: tuple[int, int], fps: float) -> None:
        self._title = title
        self._size = size
        self._fps = fps
        self._clock = pygame.time.Clock()
        self._open: tuple[video.Window, video.Renderer] | None = None

    def show(self, frame: np.ndarray) -> None:
        """Shows `frame`, uint8 of shape (height, width, 3), once its time has come."""
        if not pygame.display.get_init():
            self.close()
        _, renderer = self._open or self._open_window()
        # What nobody has read since the last frame is dropped, or the queue would fill. New events stay for the user.
        for event in [*pygame.event.get(pump=False), *pygame.event.get(pygame.WINDOWCLOSE)]:
            if event.type == pygame.WINDOWCLOSE and event.window is not None:
                event.window.hide()
        picture = pygame.image.frombuffer(np.ascontiguousarray(frame).data, self._size, "RGB")
        video.Texture.from_surface(renderer, picture).draw()
        self._clock.tick(self._fps)
        renderer.present()

    def close(self) -> None:
        """Closes this window, if it is open, and no other."""
        if self._open is not None:
            window = self._open[0]
            self._open = None  # frees the renderer, which must go before its window
            window.destroy()

    def _open_window(self) -> tuple[video.Window, video.Renderer]:
        pygame.display.init()  # pygame.init() would start audio too
        # Gymnasium's own environments quit pygame when they close, which takes every window with it.
        pygame.register_quit(self.close)
        window = video.Window(self._title, self._size)
        self._open = window, video.Renderer(window)
        return self._open
