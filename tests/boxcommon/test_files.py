import errno
import os
import stat
import subprocess
import sys
from pathlib import Path
from unittest.mock import DEFAULT, Mock

import pytest

from _boxcommon import files

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")


def test_the_file_changes_only_when_the_block_ends(tmp_path):
    path = tmp_path / "out.bin"
    path.write_bytes(b"old")
    with files.atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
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
def test_permissions_follow_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        with files.atomic_write(tmp_path / "out"):
            pass
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o640


@posix_only
def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("target")
    with files.atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="ordinary file"):
        files.check_writable(tmp_path / "pipe")


def test_checking_leaves_nothing_behind(tmp_path):
    files.check_writable(tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "reason"), [("absent/out", "no folder"), (".", "is a folder"), ("new/", "is a folder")]
)
def test_a_path_that_cannot_be_written_is_refused_with_the_reason(tmp_path, name, reason):
    with pytest.raises(OSError, match=reason):
        files.check_writable(f"{tmp_path}/{name}")


@pytest.mark.parametrize("saved", [b"caf\xc3\xa9\nb", b"\xef\xbb\xbfcaf\xc3\xa9\r\nb", b"caf\xc3\xa9\rb"])
def test_a_byte_order_mark_and_line_endings_make_no_difference(tmp_path, saved):
    (tmp_path / "text").write_bytes(saved)
    assert files.read_text(tmp_path / "text", 100) == "café\nb"


@pytest.mark.parametrize(
    ("text", "encoding"), [("café", "cp1252"), ("a = 1", "utf-16"), ("a = 1", "utf-16-le"), ("a = 1", "utf-32-be")]
)
def test_another_encoding_is_refused_by_naming_the_cause(tmp_path, text, encoding):
    (tmp_path / "text").write_text(text, encoding)
    with pytest.raises(ValueError, match=r"text.*not UTF-8; save it as UTF-8"):
        files.read_text(tmp_path / "text", 100)


def test_a_file_may_reach_the_limit_but_not_pass_it(tmp_path):
    (tmp_path / "text").write_text("abc")
    assert files.read_text(tmp_path / "text", 3) == "abc"
    with pytest.raises(ValueError, match="limit of 2 bytes"):
        files.read_text(tmp_path / "text", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = True", r"in.toml: the line 'b = True' .*line 2.* lower case"),
        ("a = [1,\n", "in.toml: .* not valid TOML"),
        ("a." * 400_000 + "a = 1", "in.toml: it is nested too deeply"),
        ("a = " + "[" * 100_000, "in.toml: it is nested too deeply"),
    ],
    ids=["flag", "unfinished", "dotted key", "brackets"],
)
def test_bad_toml_is_refused_with_the_files_name(text, message):
    with pytest.raises(ValueError, match=message), files.errors_in("in.toml"):
        files.parse_toml(text)


@posix_only
@pytest.mark.parametrize("output", ["in", "./sub/../in", "link", "hard", "here/in"])
def test_no_name_for_an_input_may_be_an_output(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    Path("in").touch()
    os.symlink("in", "link")
    os.symlink(".", "here")
    os.link("in", "hard")
    with pytest.raises(ValueError, match=r"would replace the input .*in'"):
        files.check_outputs([None, output], [None, tmp_path / "in"])
    files.check_outputs(["other", "sub/in"], [output])


@posix_only
def test_two_outputs_that_do_not_exist_yet_may_not_be_one_file(tmp_path):
    (tmp_path / "link").symlink_to("new")
    with pytest.raises(ValueError, match="would replace the output"):
        files.check_outputs([tmp_path / "new", tmp_path / "link"])


def test_letter_case_does_not_tell_new_files_apart_on_a_mac(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ValueError, match="would replace the output"):
        files.check_outputs([tmp_path / "a.csv", tmp_path / "A.CSV"])


def test_the_file_that_standard_output_goes_to_is_an_output_too(tmp_path):
    code = "from _boxcommon.files import check_outputs; check_outputs(['log'])"
    with (tmp_path / "log").open("w") as log:
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, stdout=log, stderr=subprocess.PIPE)
    assert b"would replace standard output" in done.stderr


def test_what_a_killed_write_left_is_removed_but_not_a_write_to_another_file(tmp_path):
    code = "import os; from _boxcommon.files import atomic_write\nwith atomic_write('out'): os._exit(9)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path)
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]
    with files.atomic_write(tmp_path / "other"):
        files.check_outputs([tmp_path / "out"])
    assert os.listdir(tmp_path) == ["other"]


def test_a_full_disk_is_reported_with_the_files_name(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(OSError, match=r"out': No space left on device; free some space"):
        files.write_text(tmp_path / "out", "new")
    assert not os.listdir(tmp_path)


def test_a_write_waits_for_a_file_that_is_open_for_a_moment(tmp_path, monkeypatch):
    replace = Mock(wraps=os.replace, side_effect=[PermissionError, PermissionError, DEFAULT])
    monkeypatch.setattr(os, "replace", replace)
    files.write_text(tmp_path / "out", "new")
    assert (tmp_path / "out").read_text() == "new"
