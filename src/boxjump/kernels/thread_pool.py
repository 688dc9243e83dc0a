"""Pools of worker threads, shared by every batch in the process.

A worker stays in compiled code for life, so it never waits for the GIL. Thread 0 is the caller, and thread t wakes and
awaits threads 2t + 1 and 2t + 2, so that none has to wake them all. Numba's thread pools are not used, as some of them
hang or abort after `fork`.
"""

import ctypes
import os
import threading
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from boxjump.kernels.cpus import IS_X86
from boxjump.kernels.simd import entry_point, inlined, kernel
from boxjump.kernels.simd.arithmetic import call_llvm
from boxjump.kernels.simd.rows import array_data

MAX_THREADS = 1024
TRIES_BEFORE_SLEEP = 3000  # 0.1 to 0.2 ms. Waking a sleeping thread takes about 0.03

WorkerSlots = NDArray[np.intp]  # a row for each thread
_START, _FINISHED = range(2)  # in a worker's row: two locks, each released to give that signal
_FUNCTION, _ARGUMENT, _THREADS = range(3)  # in the caller's row: the job, and how many threads run it
NO_WORKERS: WorkerSlots = np.zeros((1, 3), np.intp)  # for one thread, which never writes it

# Python's own locks are portable, need no GIL, and may be released by any thread. Kernels hold them by address.
_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))


def _from_python(name: str, signature: Any) -> Any:
    binding.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


_lock = _from_python("PyThread_acquire_lock", types.intc(types.intp, types.intc))  # (lock, wait): 1 on success
_unlock = _from_python("PyThread_release_lock", types.void(types.intp))


def _new_held_lock() -> int:
    """The address of a lock that is never freed."""
    lock = _allocate()
    if lock is None:
        raise MemoryError
    _acquire(lock, 0)
    return int(lock)


@intrinsic
def atomic_add(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to `counters.flat[index]` atomically, and return its value before."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        address = builder.gep(array_data(context, builder, counters, values[0]), [values[1]])
        return builder.atomic_rmw("add", address, values[2], "monotonic")

    return counters.dtype(counters, types.int64, counters.dtype), lower


@intrinsic
def _pause(typing: Any) -> Any:
    """Leave the core to its other hardware thread for a moment."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), lower


@intrinsic
def pack_job(typing: Any, function: Any, argument: Any) -> Any:
    """The call `function(argument, thread)` as two addresses, for `run_job`. They hold until the caller returns."""
    wanted = function.get_call_type(typing, (argument, types.int64), {})

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        stored, convention = cgutils.alloca_once_value(builder, values[1]), context.call_conv
        kind = convention.get_function_type(types.int64, (types.intp, types.int64))
        job = ir.Function(builder.module, kind, builder.module.get_unique_name("job"))
        job.linkage = "internal"
        inner = ir.IRBuilder(job.append_basic_block())
        address, thread = convention.get_arguments(job)
        context.get_function(function, wanted)(inner, (inner.load(inner.inttoptr(address, stored.type)), thread))
        convention.return_value(inner, thread)
        addresses = [builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (job, stored)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.intp, 2)(function, argument), lower


@intrinsic
def call_address(typing: Any, address: Any, arguments: Any) -> Any:
    """Call compiled code that returns an integer. Nothing checks that it takes a tuple of exactly these types."""
    kinds = tuple(arguments)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        function = builder.inttoptr(values[0], context.call_conv.get_function_type(types.int64, kinds).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, function, types.int64, kinds, unpacked)[1]

    return types.int64(types.intp, arguments), lower


@inlined
def run_job(slots: WorkerSlots, threads: int, job: tuple[int, int]) -> None:
    """Run a job from `pack_job` on up to `threads` threads. Any of them must be able to finish it alone."""
    if threads == 1:
        call_address(job[0], (job[1], np.int64(0)))
    else:
        slots[0, _FUNCTION], slots[0, _ARGUMENT], slots[0, _THREADS] = job[0], job[1], threads
        _fork_and_join(slots, 0)


@kernel
def _fork_and_join(slots: WorkerSlots, thread: int) -> None:
    children = range(2 * thread + 1, min(2 * thread + 3, slots[0, _THREADS]))
    for child in children:
        _unlock(slots[child, _START])
    call_address(slots[0, _FUNCTION], (slots[0, _ARGUMENT], thread))
    for child in children:
        if not _lock(slots[child, _START], 0):  # one that has not yet woken is no longer needed
            _wait_for(slots[child, _FINISHED])


@inlined
def _wait_for(lock: int) -> None:
    for _ in range(TRIES_BEFORE_SLEEP):
        if _lock(lock, 0):
            return
        _pause()
    _lock(lock, 1)


def _worker_loop(slots: WorkerSlots, thread: int) -> None:
    while True:
        _wait_for(slots[thread, _START])
        _fork_and_join(slots, thread)
        _unlock(slots[thread, _FINISHED])


class ThreadPool:
    """Serves one caller at a time, between `acquire` and `release`."""

    def __init__(self) -> None:
        self.slots: WorkerSlots = np.zeros((MAX_THREADS, 3), np.intp)
        self.size = 1

    @staticmethod
    def acquire(threads: int) -> "ThreadPool":
        """An idle pool of at least this size, the caller included, unless the system refuses more threads."""
        try:
            pool = _idle.pop()
        except IndexError:
            pool = ThreadPool()
        while pool.size < threads and pool._start_worker():
            pool.size += 1
        return pool

    def release(self) -> None:
        _idle.append(self)

    def _start_worker(self) -> bool:
        loop = entry_point(_worker_loop, "the worker threads", self.slots, 0, announce=False).call
        if not self.slots[self.size, _START]:
            self.slots[self.size, :2] = _new_held_lock(), _new_held_lock()
        try:
            threading.Thread(target=loop, args=(self.slots, self.size), name="boxjump", daemon=True).start()
        except RuntimeError:  # the system has no more threads, or Python is shutting down
            return False
        return True


_idle: list[ThreadPool] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child inherits the list, but not its threads
