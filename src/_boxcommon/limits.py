"""The cores and memory that this process may use. In a container or a Slurm job, that is less than the machine has."""

import math
import os

import proclimits
import psutil


def available_cores() -> int:
    """The fewer of those that the process may run on, and those that its quota of CPU time can keep busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(1, math.floor(proclimits.get_cpu_limit() or allowed)))


def available_memory() -> int:
    """In bytes."""
    free, budget = psutil.virtual_memory().available, proclimits.get_memory_budget()
    return free if budget is None else min(free, budget.available)
