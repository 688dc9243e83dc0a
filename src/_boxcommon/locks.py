"""One run at a time in a folder."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from _boxcommon.files import make_folder, writing_to

LOCK_FILE = ".boxjump.lock"


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Create the folder and lock it, or raise BlockingIOError. A new folder that stays empty is removed again.

    The operating system holds the lock, so it ends with its process: a file that a killed run left locks nothing.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file; name a folder.")
    with ExitStack() as cleanup:
        for each in reversed((folder, *folder.parents)):
            if not each.exists():
                cleanup.callback(_remove_if_empty, each)
        make_folder(folder)
        cleanup.enter_context(_lock(folder / LOCK_FILE))
        for leftover in folder.glob(f".boxjump-{'?' * 16}.part"):  # from a killed run of an earlier release
            with suppress(OSError):
                leftover.unlink()
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock, shown = FileLock(path, blocking=False), repr(str(path.parent))
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(f"Another run is using {shown}; wait for it to end, or choose another folder.") from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # as from NFS without its lock service
            with writing_to(path):
                raise
        warnings.warn(f"The file system cannot lock {shown}; start no second run in it.", stacklevel=1)
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            path.unlink()  # while it is held: afterwards, it might be the next run's
        lock.release()
