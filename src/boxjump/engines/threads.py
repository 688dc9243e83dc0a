"""Worker threads, shared by every batch in the process.

These are Python's own threads running kernels that release the GIL. Numba's thread pools are not used, as some of them
hang or abort after `fork`.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

MAX_THREADS = 1024


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="boxjump")  # threads start only as they are needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool, but not its threads


def run_shares(work: Callable[[int], None], shares: int) -> None:
    """Call `work` with 0 to `shares` - 1 at once, the first on this thread."""
    if shares == 1:
        return work(0)
    others = [_pool().submit(work, share) for share in range(1, shares)]
    try:
        work(0)
    finally:
        wait(others)  # even on Ctrl-C, so that nothing is still writing to the state afterwards
    for other in others:
        other.result()
