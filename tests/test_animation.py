"""Animations play in real time, show their frames, and need little memory."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence

from lagrange_envs.animation import SUFFIXES, save_animation


def moving_dot(count):
    for index in range(count):
        frame = np.full((40, 40, 3), 255, np.uint8)
        frame[index // 40 % 40, index % 40] = 0
        frame[-8:] = (200, 40, 40) if index > count / 2 else (40, 40, 200)
        yield frame


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dt", [0.003, 0.01, 0.02, 0.025, 1 / 30, 0.125])
def test_three_seconds_take_three_seconds(dt, suffix, tmp_path):
    save_animation(moving_dot(round(3 / dt)), tmp_path / f"film{suffix}", 1 / dt)
    durations = []
    with Image.open(tmp_path / f"film{suffix}") as film:
        for frame in ImageSequence.Iterator(film):
            pixels = np.array(frame.convert("RGB"))
            durations.append(frame.info["duration"])
    assert sum(durations) == pytest.approx(3000, abs=20) and min(durations) >= 20
    np.testing.assert_allclose(pixels[-3, 20], (200, 40, 40), atol=8)  # a colour that the first frame lacks


@pytest.mark.parametrize("suffix", [".gif", ".png"])
def test_a_scene_may_stand_still_for_long(suffix, tmp_path):
    first, second = moving_dot(2)
    save_animation([first] + [second] * 699, tmp_path / f"film{suffix}", 1)
    with Image.open(tmp_path / f"film{suffix}") as film:
        assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(film)) == 700_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_frame_takes_far_less_than_a_megabyte(suffix, tmp_path):
    code = f"""
import re, numpy as np
from lagrange_envs.animation import save_animation
for count in (20, 80):
    frames = (np.full((400, 600, 3), 3 * shade, np.uint8) for shade in range(count))
    save_animation(frames, "film{suffix}", 50)
    print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""
    fewer, more = map(int, subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split())
    assert (more - fewer) / 60 < 400
