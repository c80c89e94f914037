"""The colours that all scenes share, so that a goal or an effort looks the same in each."""

Colour = tuple[int, int, int]

PAPER = (255, 255, 255)
MIST = (241, 244, 248)
SILVER = (203, 210, 219)
STEEL = (133, 144, 158)
SLATE = (70, 80, 94)
INK = (30, 36, 46)
BLUE = (66, 133, 204)
AMBER = (244, 176, 48)

EFFORT = (216, 52, 64)
GOAL = (0, 146, 84)
OBSTACLE = (150, 84, 60)
PATH = (88, 176, 132)
TRACE = (84, 48, 176)
COORDINATE = (16, 84, 190)
