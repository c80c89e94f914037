"""A file is the old one or the new one, whole."""

import pytest

from lagrange_envs.files import replacing, write_text


def test_a_failed_write_leaves_the_old_file_or_none(tmp_path):
    write_text(tmp_path / "old.txt", "whole")
    for name in ("old.txt", "new.txt"):
        with pytest.raises(OSError, match="full"), replacing(tmp_path / name) as draft:
            draft.write_text("ha")
            raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.txt": "whole"}


def test_a_link_and_the_permissions_stay(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "θ")
    assert link.is_symlink() and real.read_text("utf-8") == "θ" and real.stat().st_mode & 0o777 == 0o600
