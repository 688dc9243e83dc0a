import os
import stat

import pytest

import boxesworld.files
import boxjump.files

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")


@pytest.fixture(params=[boxjump.files, boxesworld.files], ids=lambda module: module.__name__)
def files(request):
    """The packages never import each other, so each has a copy, and both must pass."""
    return request.param


def test_the_file_changes_only_when_the_block_ends(files, tmp_path):
    path = tmp_path / "out.bin"
    path.write_bytes(b"old")
    with files.atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_draft(files, tmp_path):
    path = tmp_path / "out.bin"
    path.write_bytes(b"old")

    def write_half():
        with files.atomic_write(str(path)) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_permissions_follow_the_umask(files, tmp_path):
    before = os.umask(0o027)
    try:
        with files.atomic_write(tmp_path / "out"):
            pass
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o640


@posix_only
def test_a_link_is_written_through(files, tmp_path):
    (tmp_path / "link").symlink_to("target")
    with files.atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


@posix_only
def test_a_pipe_is_not_replaced(files, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="ordinary file"):
        files.check_writable(tmp_path / "pipe")


def test_checking_leaves_nothing_behind(files, tmp_path):
    files.check_writable(tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "reason"), [("absent/out", "no folder"), (".", "is a folder"), ("new/", "is a folder")]
)
def test_a_path_that_cannot_be_written_is_refused_with_the_reason(files, tmp_path, name, reason):
    with pytest.raises(OSError, match=reason):
        files.check_writable(f"{tmp_path}/{name}")
