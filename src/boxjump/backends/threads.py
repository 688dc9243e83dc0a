"""Crews of worker threads, shared by every batch in the process.

A worker stays in compiled code for life, so it never waits for the GIL. Member 0 is the calling thread, and member m
wakes and awaits members 2m + 1 and 2m + 2, so that no thread has to wake them all. Numba's thread pools are not used,
as some of them hang or abort after `fork`.
"""

import os
import threading

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.simd import entry_point, inlined, kernel
from boxjump.kernels.simd.threading import acquire, call, new_held_lock, release

MAX_THREADS = 1024
TRIES_BEFORE_SLEEP = 3000  # about 0.1 ms. Waking a sleeping thread takes a third of that

Seats = NDArray[np.intp]  # a row for each member
WANTED, FINISHED = range(2)  # a worker's two locks, each released to give that signal
JOB, DETAILS, MEMBERS = range(3)  # the first row says what is to be done, and by how many
ALONE: Seats = np.zeros((1, 3), np.intp)  # is never written


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@inlined
def _wait_for(lock: int) -> None:
    for _ in range(TRIES_BEFORE_SLEEP):
        if acquire(lock, 0):
            return
    acquire(lock, 1)


@kernel
def _take_part(seats: Seats, member: int) -> None:
    helpers = range(2 * member + 1, min(2 * member + 3, seats[0, MEMBERS]))
    for helper in helpers:
        release(seats[helper, WANTED])
    call(seats[0, JOB], (seats[0, DETAILS], member))
    for helper in helpers:
        if not acquire(seats[helper, WANTED], 0):  # one that has not yet woken is no longer wanted
            _wait_for(seats[helper, FINISHED])


def _serve(seats: Seats, member: int) -> None:
    while True:
        _wait_for(seats[member, WANTED])
        _take_part(seats, member)
        release(seats[member, FINISHED])


@inlined
def work_together(seats: Seats, members: int, job: tuple[int, int]) -> None:
    """Run a job from `pack_job` on up to `members` threads. Any of them must be able to finish it alone."""
    if members == 1:
        call(job[0], (job[1], np.int64(0)))
    else:
        seats[0, JOB], seats[0, DETAILS], seats[0, MEMBERS] = job[0], job[1], members
        _take_part(seats, 0)


class Crew:
    """Serves one caller at a time: `take` one, and `give_back`."""

    def __init__(self) -> None:
        self.seats: Seats = np.zeros((MAX_THREADS, 3), np.intp)
        self.size = 1

    @staticmethod
    def take(members: int) -> "Crew":
        """An idle crew, of at least `members` unless the system refuses more threads."""
        try:
            crew = _idle.pop()
        except IndexError:
            crew = Crew()
        while crew.size < members and crew._hire():
            crew.size += 1
        return crew

    def give_back(self) -> None:
        _idle.append(self)

    def _hire(self) -> bool:
        serve = entry_point(_serve, "the worker threads", self.seats, 0, announce=False).call
        if not self.seats[self.size, WANTED]:
            self.seats[self.size, :2] = new_held_lock(), new_held_lock()
        try:
            threading.Thread(target=serve, args=(self.seats, self.size), name="boxjump", daemon=True).start()
        except RuntimeError:  # the system has no more threads, or Python is shutting down
            return False
        return True


_idle: list[Crew] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child inherits the list, but not its threads
