"""What kernels need to share work among threads without the GIL. For the CPU alone."""

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boxjump.kernels.simd.rows import array_data

# Python's own locks are portable, need no GIL, and may be released by any thread. Kernels hold them by address.
_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))


def _from_python(name: str, signature: Any) -> Any:
    binding.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


acquire = _from_python("PyThread_acquire_lock", types.intc(types.intp, types.intc))  # (lock, wait): 1 on success
release = _from_python("PyThread_release_lock", types.void(types.intp))


def new_held_lock() -> int:
    """The address of a lock that is never freed."""
    lock = _allocate()
    if lock is None:
        raise MemoryError
    _acquire(lock, 0)
    return int(lock)


@intrinsic
def count_up(typing: Any, counters: Any, index: Any) -> Any:
    """Add 1 to `counters.flat[index]` atomically, and return its value before."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        address = builder.gep(array_data(context, builder, counters, values[0]), [values[1]])
        return builder.atomic_rmw("add", address, address.type.pointee(1), "monotonic")

    return counters.dtype(counters, types.int64), lower


@intrinsic
def pack_job(typing: Any, function: Any, details: Any) -> Any:
    """Two addresses, good until the caller returns: `call(one, (two, member))` runs `function(details, member)`."""
    wanted = function.get_call_type(typing, (details, types.int64), {})

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        stored, convention = cgutils.alloca_once_value(builder, values[1]), context.call_conv
        kind = convention.get_function_type(types.int64, (types.intp, types.int64))
        job = ir.Function(builder.module, kind, builder.module.get_unique_name("job"))
        job.linkage = "internal"
        inner = ir.IRBuilder(job.append_basic_block())
        address, member = convention.get_arguments(job)
        context.get_function(function, wanted)(inner, (inner.load(inner.inttoptr(address, stored.type)), member))
        convention.return_value(inner, member)
        addresses = [builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (job, stored)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.intp, 2)(function, details), lower


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call compiled code that returns an integer. Nothing checks that it takes a tuple of exactly these types."""
    kinds = tuple(arguments)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        function = builder.inttoptr(values[0], context.call_conv.get_function_type(types.int64, kinds).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, function, types.int64, kinds, unpacked)[1]

    return types.int64(types.intp, arguments), lower
