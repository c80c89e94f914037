import os

import numpy as np
import pytest
from hypothesis import settings

os.environ["SDL_VIDEODRIVER"] = "dummy"  # human mode opens no real window

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=15)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
