import os
import signal
import subprocess
import sys
import time
import weakref
from importlib import import_module

import pytest

from _boxcommon import interrupts
from _boxcommon.cli import make_app, run_app

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# A library that is loading when Ctrl-C comes, and would hide it.
SWALLOWING = """
import signal, time
try:
    signal.raise_signal(signal.SIGINT)
    time.sleep({seconds})
except BaseException:
    pass
"""


@pytest.fixture(autouse=True)
def _default_handler():
    """A test runner may have been started with Ctrl-C ignored, which its children would inherit."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("as_module", [False, True])
@pytest.mark.parametrize(("program", "library"), [("boxjump", "gymnasium"), ("boxesworld", "typer")])
def test_ctrl_c_stops_a_command_that_is_still_starting(tmp_path, monkeypatch, program, library, as_module):
    (tmp_path / f"{library}.py").write_text(SWALLOWING.format(seconds=0))
    (tmp_path / program).write_text(f"from {program}.cli import main; main()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    start = ["-m", program] if as_module else [tmp_path / program]
    done = subprocess.run([sys.executable, *start, "demo", "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "Interrupted.\n")


def test_a_program_that_only_imports_a_package_keeps_its_handler():
    code = "import boxjump.cli, signal; assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def in_a_finaliser():
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)


def as_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise TypeError("initialisation failed") from None


@pytest.mark.parametrize(
    "interrupt",
    [in_a_finaliser, as_another_error, lambda: import_module("brief"), lambda: import_module("endless")],
    ids=["finaliser", "another error", "import", "endless import"],
)
def test_ctrl_c_stops_a_running_command_after_its_clean_up(tmp_path, monkeypatch, capsys, interrupt):
    (tmp_path / "brief.py").write_text(SWALLOWING.format(seconds=0.03))
    (tmp_path / "endless.py").write_text(SWALLOWING.format(seconds=20))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(interrupts, "_IMPORT_SECONDS", 0.2)

    def work():
        try:
            interrupt()
            time.sleep(20)
            print("went on")
        finally:
            print("cleaned up")

    with pytest.raises(SystemExit) as ending:
        run_app(make_app("program", "", {"work": work}), ["work"])
    assert (ending.value.code, *capsys.readouterr()) == (130, "cleaned up\n", "Interrupted.\n")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
