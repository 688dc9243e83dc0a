"""Ctrl-C in a command or a compile. Python alone loses it in a library's callback, or breaks an import half-way."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

INTERRUPTED = 128 + signal.SIGINT  # the exit status
_PROGRAMS = ("boxjump", "boxesworld")
_IMPORTER = "<frozen importlib._bootstrap>"
_RETRY_SECONDS = 0.01
_IMPORT_SECONDS = 3.0  # the longest that Ctrl-C waits for an import


def guard_startup() -> None:
    """If this process is one of the commands, Ctrl-C ends it at once while there is nothing to clean up."""
    started_as = sys.argv[0].removesuffix(f"{os.sep}__main__.py") if sys.argv else ""
    if started_as == "-m":  # Python is still importing the package that holds `__main__`
        started_as = sys.orig_argv[-len(sys.argv)].removeprefix("-m").removesuffix(".__main__")
    if os.path.basename(started_as).removesuffix(".exe") in _PROGRAMS and _may_handle():
        signal.signal(signal.SIGINT, _exit_at_once)


def _exit_at_once(*_: object) -> None:
    os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED)


def _may_handle() -> bool:
    """Not if the signal is ignored, as in a background job, or the calling program has a handler of its own."""
    ours = signal.getsignal(signal.SIGINT) in (signal.default_int_handler, _exit_at_once)
    return ours and threading.current_thread() is threading.main_thread()


@contextmanager
def reliable_interrupts() -> Iterator[None]:
    """After Ctrl-C, the block ends with KeyboardInterrupt, whatever a library made of the first one."""
    if not _may_handle():
        yield
        return
    handler = _Handler()
    earlier = signal.signal(signal.SIGINT, handler.on_signal)
    sys.unraisablehook = handler.on_unraisable
    try:
        yield
    finally:
        handler.active = False
        for timer in handler.timers:
            timer.cancel()
            timer.join()
        sys.unraisablehook = handler.earlier_hook
        signal.signal(signal.SIGINT, earlier)
        if handler.first_at is not None:
            raise KeyboardInterrupt


class _Handler:
    def __init__(self) -> None:
        self.active, self.earlier_hook = True, sys.unraisablehook
        self.first_at: float | None = None
        self.timers: list[threading.Timer] = []
        self._outer_imports = _count_frames(sys._getframe(), _IMPORTER)  # a module may run a command as it loads

    def on_signal(self, _: int, frame: FrameType | None) -> None:
        self.first_at = self.first_at or time.monotonic()
        if not self.active:
            return
        importing = _count_frames(frame, _IMPORTER) > self._outer_imports
        if _count_frames(frame, __file__) or (importing and time.monotonic() - self.first_at < _IMPORT_SECONDS):
            self._repeat(_RETRY_SECONDS)
            return
        if importing:
            self._repeat(_IMPORT_SECONDS)  # in case the module swallows this one
        raise KeyboardInterrupt

    def on_unraisable(self, unraisable: Any) -> None:
        """Python discards an exception in a finaliser or a callback, and JAX has one in every garbage collection."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            self._repeat(_RETRY_SECONDS)
        elif self.first_at is None:  # later, these are only complaints of half-built objects
            self.earlier_hook(unraisable)

    def _repeat(self, seconds: float) -> None:
        timer = threading.Timer(seconds, _interrupt_main_thread)
        timer.daemon = True
        timer.start()
        self.timers.append(timer)


def _count_frames(innermost: FrameType | None, file: str) -> int:
    return sum(frame.f_code.co_filename == file for frame, _ in traceback.walk_stack(innermost))


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # only a signal aimed at the thread wakes it from a system call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
