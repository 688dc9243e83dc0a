"""The cores and memory that this process may use. In a container or a Slurm job, that is less than the machine has."""

import math
import os
import sys

import psutil

if sys.platform == "linux":  # only Linux has cgroups; and its code for Windows does not load under Wine
    import proclimits


def available_cores() -> int:
    """The fewer of those that the process may run on, and those that its quota of CPU time can keep busy."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0))
    return min(allowed, max(1, math.floor(proclimits.get_cpu_limit() or allowed)))


def available_memory() -> int:
    """In bytes."""
    free = psutil.virtual_memory().available
    if sys.platform == "linux" and (budget := proclimits.get_memory_budget()):
        return min(free, budget.available)
    return free
