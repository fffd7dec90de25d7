import errno
import os

import pytest

from icthmc_dsl.report.files import write_atomically


def test_a_link_keeps_its_target_and_the_target_its_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to("target")
    write_atomically(link, "é\n")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"\xc3\xa9\n", 0o640)


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "plain").touch()
    write_atomically(tmp_path / "new", b"\x00\xff")
    assert (tmp_path / "new").read_bytes() == b"\x00\xff"
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("call", "fault"), [("fsync", full_disk), ("access", lambda *_: False)])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, call, fault):
    (tmp_path / "kept").write_text("old")
    monkeypatch.setattr(os, call, fault)
    with pytest.raises(OSError, match="kept"):
        write_atomically(tmp_path / "kept", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", "text")
        assert reader.read() == b"text"
