"""A file is the old one or the new one, whole."""

import resource
from contextlib import contextmanager

import numpy as np
import pytest
from support import CART

from docs.sections import replace_section
from lagrange_envs import evaluate
from lagrange_envs.animation import save_animation
from lagrange_envs.control.policies.network import Network
from lagrange_envs.control.policy import SHIPPED
from lagrange_envs.files import replacing, write_text
from lagrange_envs.reference import save_diagram


def test_a_failed_write_leaves_the_old_file_or_none(tmp_path):
    write_text(tmp_path / "old.txt", "whole")
    for name in ("old.txt", "new.txt"):
        with pytest.raises(OSError, match="full"), replacing(tmp_path / name) as draft:
            draft.write_text("ha")
            raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.txt": "whole"}


@contextmanager
def small_files_only():
    """As under `ulimit -f 4`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def writers():
    report = evaluate(CART, "lqr", 3, duration=0.5, trajectories=True)
    frames = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)
    return {
        "report.json": report.save,
        **dict.fromkeys(["plot.png", "plot.pdf", "plot.jpg"], report.plot),
        **dict.fromkeys(["diagram.png", "diagram.jpg"], lambda path: save_diagram(CART, path)),
        "film.gif": lambda path: save_animation(frames, path, 50),
        "page.md": lambda path: replace_section(path, "part", "long" * 2000),
    }


@pytest.mark.parametrize(
    "name", ["report.json", "plot.png", "plot.pdf", "plot.jpg", "diagram.png", "diagram.jpg", "film.gif", "page.md"]
)
def test_a_full_disk_leaves_the_old_file(name, writers, tmp_path):
    (tmp_path / "page.md").write_text("<!-- part --><!-- /part -->")
    writers[name](tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(OSError, match=f"too large: '{tmp_path / name}'"), small_files_only():
        writers[name](tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_full_disk_leaves_no_stub_to_block_an_export(tmp_path):
    network = Network.load(SHIPPED / "cart_pendulum-swingup.npz")
    with pytest.raises(OSError, match="too large"), small_files_only():
        network.save(tmp_path / "policy.npz")
    network.save(tmp_path / "policy.npz")
    assert Network.load(tmp_path / "policy.npz").layers == network.layers


def test_a_link_and_the_permissions_stay(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "θ")
    assert link.is_symlink() and real.read_text("utf-8") == "θ" and real.stat().st_mode & 0o777 == 0o600
