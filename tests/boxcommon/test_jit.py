"""Trouble with the compile cache costs only the cache."""

import os
import subprocess
import sys

import numba
import pytest

from _boxcommon.jit import enable_cache


def double(number):
    return 2 * number


@pytest.fixture
def compile_and_call(tmp_path, monkeypatch):
    """Returns whether the code came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        dispatcher = numba.njit(double)
        enable_cache(dispatcher)
        assert dispatcher(21) == 42
        return bool(dispatcher.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-40], lambda data: bytes(len(data))])
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, compile_and_call, suffix, damage):
    assert [compile_and_call(), compile_and_call()] == [False, True]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [compile_and_call(), compile_and_call()] == [False, True]


def test_a_cache_that_cannot_be_written_is_reported(tmp_path, compile_and_call, capsys):
    compile_and_call()
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()  # permissions would not stop root
    assert not compile_and_call()
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def python(script, **variables):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_compiling_does_not_flood_a_root_logger_at_debug():
    done = python(
        "import logging, numba, _boxcommon.jit; logging.basicConfig(level=10); print(numba.njit(lambda: 1)())"
    )
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_without_the_compiler_the_error_says_so():
    done = python("import boxjump; boxjump.BoxJumpVectorEnv()", NUMBA_DISABLE_JIT="1")
    assert "needs Numba's compiler" in done.stderr.splitlines()[-1]
