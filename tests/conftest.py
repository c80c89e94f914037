import importlib
import os
import re
import textwrap

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import settings
from own_systems import HEADER, Still

import lagrange_envs
from lagrange_envs.derivation import derive

os.environ["SDL_VIDEODRIVER"] = "dummy"  # human mode opens no real window

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=15)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def build(tmp_path, monkeypatch, request):
    """Derives and registers a description, and gives its id."""
    name = re.sub(r"\W", "_", request.node.name)[:60]
    monkeypatch.syspath_prepend(tmp_path)

    def build(body, task=Still, header=HEADER):
        (tmp_path / f"{name}.py").write_text(header + textwrap.dedent(body))
        derive(tmp_path / f"{name}.py")
        importlib.invalidate_caches()
        equations = importlib.reload(importlib.import_module(f"{name}_equations"))
        gym.registry.pop("Own-v0", None)
        lagrange_envs.register("Own-v0", lagrange_envs.System(equations, {"task": task}))
        return "Own-v0"

    yield build
    gym.registry.pop("Own-v0", None)
