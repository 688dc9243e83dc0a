"""An external kernel is compiled here, while a second process compiles its caller."""

import importlib
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from boxjump.kernels.simd import FLOATS, allocate, compiling, layout, linking
from boxjump.kernels.simd.compiling import EntryPoint

KERNELS = """
from boxjump.kernels.simd import external, floats, table

def add(rows, amount, index):
    rows[index].value += amount

_add = external(add)

def add_twice(rows):
    _add(table(rows, 0), floats(1.5), len(rows) - 1)
    _add(table(rows, 0), floats(2), len(rows) - 1)
"""


@pytest.fixture
def start(tmp_path, monkeypatch, capsys):
    """Links and runs the kernels as a new process would. Returns what it compiled itself, and its announcements."""
    (tmp_path / "linked_kernels.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "linked_kernels", raising=False)
    kernels, compile_entry_point, compiled = (
        importlib.import_module("linked_kernels"),
        compiling.compile_entry_point,
        [],
    )
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(linking, "_STARTUP_SECONDS", 120)  # however busy the machine is
    monkeypatch.setattr(linking, "available_cores", lambda: 2)
    monkeypatch.setattr(linking, "available_memory", lambda: 2**40)

    def compile_and_list(function, *arguments, **options):
        compiled.append(function.__name__)
        return compile_entry_point(function, *arguments, **options)

    monkeypatch.setattr(compiling, "compile_entry_point", compile_and_list)

    def run(row=layout(value=FLOATS)):  # noqa: B008
        monkeypatch.setattr(compiling, "_loaded", {})
        monkeypatch.setattr(linking, "_linked", set())
        compiled.clear()
        rows = allocate(row, 2)
        caller = EntryPoint(kernels.add_twice, "adding", (rows,))
        linking.link(kernels.add, (rows, np.zeros((), FLOATS), 0), caller)
        caller.load().call(rows)
        assert (rows["value"] == [[0], [3.5]]).all()
        return compiled.copy(), capsys.readouterr().err.count("compiling")

    return run


def test_the_work_is_shared_announced_once_and_cached_in_two_files(start, tmp_path):
    assert start() == (["add"], 1)
    assert start() == ([], 0)
    caller, external = sorted(tmp_path.rglob("*.nbc"), key=lambda path: "twice" not in path.name)
    for path, name in (caller, "add_twice"), (external, "add"):
        path.unlink()
        assert start() == ([name], 1)
        path.write_bytes(b"damaged")
        assert start() == ([name], 1)
    for path in caller, external:
        path.write_bytes(b"damaged")
    assert start() == (["add", "add_twice"], 1)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (linking, "available_cores", lambda: 1),
        (linking, "available_memory", lambda: 2**29),
        (sys, "frozen", True),
        (sys, "executable", None),
        (sys, "executable", "a program that is not there"),
        (linking, "compiler_process", lambda *_: ([sys.executable, "-c", "print('noise'); 1 / 0"], dict(os.environ))),
    ],
)
def test_without_a_second_process_both_are_compiled_here(start, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    assert start() == (["add", "add_twice"], 1)


def test_a_second_process_that_stalls_is_not_waited_for(start, monkeypatch):
    command = [sys.executable, "-c", "import time; time.sleep(600)"]
    monkeypatch.setattr(linking, "compiler_process", lambda *_: (command, dict(os.environ)))
    monkeypatch.setattr(linking, "_STARTUP_SECONDS", 0)
    assert start() == (["add", "add_twice"], 1)


def test_a_compile_that_stops_ends_the_second_process(start, monkeypatch):
    started = []
    command = [sys.executable, "-c", "import time; time.sleep(600)"]

    def popen(_, **options):
        started.append(subprocess.Popen(command, **options))
        return started[-1]

    monkeypatch.setattr(linking, "Popen", popen)
    with pytest.raises(numba.TypingError):
        start(layout(another=FLOATS))
    assert [process.returncode is not None for process in started] == [True]
