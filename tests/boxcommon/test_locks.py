import errno
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from _boxcommon.locks import locked_folder

HOLDER = """
import pathlib, sys
from _boxcommon.locks import locked_folder
with locked_folder(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def test_a_folder_is_refused_while_its_holder_lives_and_is_clean_after_the_next_run(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        for _ in range(2):  # a refusal must leave the lock in place
            with pytest.raises(BlockingIOError, match="Another run is using"), locked_folder(tmp_path):
                pass
        holder.kill()
    (tmp_path / ".boxjump-0123456789abcdef.part").touch()
    with locked_folder(tmp_path):
        pass
    assert not os.listdir(tmp_path)


def test_new_folders_stay_only_if_they_are_used(tmp_path):
    with locked_folder(tmp_path / "a/b"), locked_folder(tmp_path / "c/d"):
        (tmp_path / "c/d/file").touch()
    assert os.listdir(tmp_path) == ["c"]


@pytest.mark.skipif(os.name != "posix", reason="replaces flock")
@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_file_system_without_flock_still_locks(tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented")))
    with locked_folder(tmp_path), pytest.raises(BlockingIOError), locked_folder(tmp_path):
        pass
    assert not os.listdir(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="replaces flock")
def test_a_file_system_that_refuses_locks_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks available")))
    with pytest.warns(UserWarning, match="cannot lock"), locked_folder(tmp_path):
        pass
    assert not os.listdir(tmp_path)
