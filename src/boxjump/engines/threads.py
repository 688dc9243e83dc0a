"""Worker threads, shared by every batch in the process.

These are Python's own threads running kernels that release the GIL. Numba's thread pools are not used, as some of them
hang or abort after `fork`.
"""

import os
import threading
from collections.abc import Callable

MAX_THREADS = 1024


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """A daemon thread, woken by a bare lock. An executor is slower, and refuses work once the main thread has ended."""

    def __init__(self) -> None:
        self._wanted, self._finished = threading.Lock(), threading.Lock()
        self._wanted.acquire()
        self._job: tuple[Callable[[int], None], int] | None = None
        self.error: BaseException | None = None
        threading.Thread(target=self._serve, name="boxjump", daemon=True).start()

    def begin(self, work: Callable[[int], None], share: int) -> None:
        self._job, self.error = (work, share), None
        self._finished.acquire()
        self._wanted.release()

    def wait(self) -> None:
        with self._finished:
            pass

    def _serve(self) -> None:
        while self._wanted.acquire():
            assert self._job is not None
            try:
                self._job[0](self._job[1])
            except BaseException as error:
                self.error = error
            self._job = None
            self._finished.release()


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child inherits the list, but not its threads


def _take_worker() -> _Worker | None:
    try:
        return _idle.pop()
    except IndexError:
        pass
    try:
        return _Worker()
    except RuntimeError:  # the system has no more threads, or Python is shutting down
        return None


def run_shares(work: Callable[[int], None], shares: int) -> None:
    """Call `work` with 0 to `shares` - 1 at once, the last on this thread."""
    workers: list[_Worker] = []
    try:
        while len(workers) < shares - 1 and (worker := _take_worker()):
            worker.begin(work, len(workers))
            workers.append(worker)
        for share in range(len(workers), shares):
            work(share)
    finally:
        for worker in workers:  # even on Ctrl-C, so that nothing is still writing to the state afterwards
            worker.wait()
    errors = [worker.error for worker in workers if worker.error]
    _idle.extend(workers)
    if errors:
        raise errors[0]
