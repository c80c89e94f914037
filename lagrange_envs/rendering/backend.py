"""pygame, imported without its banner, and what differs between its versions."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

__all__ = ["BLENDS_RGB", "pygame"]

# Before pygame-ce 2.5.2, and in pygame itself, anti-aliased lines read four bytes a pixel from any surface.
BLENDS_RGB = hasattr(pygame, "IS_CE") and pygame.version.vernum >= (2, 5, 2)
