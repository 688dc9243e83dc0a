import ctypes
import gc
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numba
import pytest
from numba.core.types.functions import BaseFunction

import boxjump
from boxjump.kernels.simd import cache, compiling, entry_point, kernel

SCRIPT = """
import boxjump
envs = boxjump.BoxJumpVectorEnv(1, num_boxes=1, fixed_rotation=True)
envs.reset(seed=0)
print(envs.step([[3]])[0][0, 0, 10])
"""


@pytest.mark.slow
def test_the_first_compile_is_announced_and_cached_even_if_read_only_but_never_stale(tmp_path, monkeypatch):
    shutil.copytree(Path(boxjump.__file__).parent, tmp_path / "boxjump", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    for variable in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    # A read-only install. Permissions would not stop root, but a file in the place of each cache folder does.
    for package in tmp_path.rglob("__init__.py"):
        package.with_name("__pycache__").touch()

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", SCRIPT], cwd=tmp_path, **pipes)

    for can_jump, said in [process.communicate() for process in (start(), start())]:
        assert can_jump == "0.0\n"
        assert said.count("compiling") == 1
        assert "fixed" in said
    assert start().communicate() == ("0.0\n", "")
    assert any((tmp_path / "home").rglob("*.nbc"))

    # Numba's own cache would miss this edit, which is far from the file that holds the entry point.
    rules = tmp_path / "boxjump/kernels/game/constants.py"
    rules.write_text(rules.read_text().replace("REST_SPEED = 0.5", "REST_SPEED = 50.0"))
    assert start().communicate()[0] == "1.0\n"


TWO_LAYOUTS = """
import sys
from boxjump.kernels.simd import INDEX, allocate, entry_point, kernel, layout, table

@kernel
def read(rows, depth):
    if depth == 0:
        return rows[0].value
    return read(rows, depth - 1) ^ read(rows, depth // 2)  # recursion keeps it from being inlined

def entry(rows, depth):
    return read(table(rows, 0), depth)

for order in sys.argv[1:]:
    rows = allocate(layout(**dict.fromkeys(order.split(","), INDEX)), 1)
    rows["value"] = 7
    print(entry_point(entry, order, rows, 0).call(rows, 0))
"""


def test_kernels_compiled_by_different_processes_can_be_loaded_together(tmp_path, monkeypatch):
    """As the rotating and the fixed engine may be. The linker keeps one function of each name."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = tmp_path / "two_layouts.py"
    script.write_text(TWO_LAYOUTS)

    def run(*orders):
        return subprocess.run([sys.executable, script, *orders], capture_output=True, text=True, check=True)

    assert run("value,other").stdout == run("other,value").stdout == "7\n"
    together = run("value,other", "other,value")
    assert (together.stdout, together.stderr) == ("7\n7\n", "")


@pytest.mark.parametrize("inline", [False, True])
def test_a_kernel_that_only_others_call_gets_machine_code_only_with_its_caller(inline):
    doubled = kernel(double, inline)
    caller = numba.njit(lambda number: doubled(number) + 1)
    assert caller(20) == 41
    (compiled,), (outer,) = doubled.overloads.values(), caller.overloads.values()
    assert (compiled.library._compiled, outer.library._compiled) == (False, True)
    is_a_function = outer.library.get_pointer_to_function(compiled.fndesc.llvm_func_name) != 0
    assert is_a_function != inline


def double(number):
    return 2 * number


@pytest.fixture
def compiles(tmp_path, monkeypatch, capsys):
    """Calls an entry point as a new process would, with two cache folders. Returns what that said."""
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path / "first", tmp_path / "second"])

    def run(number=21):
        monkeypatch.setattr(compiling, "_loaded", {})
        assert entry_point(double, "doubling", number).call(number) == 2 * number
        return capsys.readouterr().err

    return run


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-40], lambda data: bytes(len(data)), flip_a_bit])
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, compiles, damage):
    assert ["compiling" in compiles(), compiles()] == [True, ""]
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert ["compiling" in compiles(), compiles()] == [True, ""]


def test_ctrl_c_in_a_callback_of_llvms_stops_the_compile_and_a_second_try_works(compiles, monkeypatch):
    """Python would only print the exception, and Numba would then miss the machine code."""
    compile_entry_point = compiling.compile_entry_point
    interrupt = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    with monkeypatch.context() as patch, ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGINT, earlier)
        patch.setattr(compiling, "compile_entry_point", lambda *a, **k: interrupt() or compile_entry_point(*a, **k))
        with pytest.raises(KeyboardInterrupt):
            compiles()
    compiles()


def test_a_read_only_cache_is_read_and_new_code_goes_to_the_next_folder(tmp_path, compiles, monkeypatch):
    compiles()
    is_writable = cache._is_writable  # permissions would not stop root
    monkeypatch.setattr(cache, "_is_writable", lambda folder: folder.name != "first" and is_writable(folder))
    assert compiles() == ""
    assert ["compiling" in compiles(0.25), compiles(0.25)] == [True, ""]  # other types never get the same code
    assert sorted(path.parent.name for path in tmp_path.rglob("*.nbc")) == ["first", "second"]


def test_a_cache_that_cannot_be_written_is_reported(tmp_path, compiles):
    compiles()
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()
    assert "NUMBA_CACHE_DIR" in compiles()


def test_a_failed_compile_leaves_numba_and_the_collector_as_they_were(compiles):
    before = BaseFunction.get_call_type
    with pytest.raises(numba.TypingError):
        compiles(None)
    assert BaseFunction.get_call_type is before
    assert gc.isenabled()
