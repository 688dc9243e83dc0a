"""The calls that reach the CUDA driver.

All our work goes on the legacy default stream, which is also PyTorch's and CuPy's unless their user picks another.
"""

import ctypes
import warnings
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from cuda.core.utils import StridedMemoryView
from numba import cuda
from numpy.typing import NDArray

CPU, CUDA, CUDA_MANAGED = 1, 2, 13  # DLPack's kinds of device
_DLPACK_FLAGS_OFFSET, _DLPACK_IS_COPIED = 24, 2  # in its DLManagedTensorVersioned
NO_ORDERING = -1  # in place of a stream: the consumer takes care of ordering itself
STREAM = 1  # the legacy default stream, as the driver, DLPack and the CUDA array interface all number it
THREADS_PER_BLOCK = 64
# The step is compiled so that this many blocks run at once, at 128 registers a thread. A grid has no more, since each
# thread holds scratch memory.
BLOCKS_PER_PROCESSOR = 8


def device() -> tuple[int, int]:
    """The current device, as DLPack names it."""
    return CUDA, int(cuda.get_current_device().id)


def device_name() -> str:
    name = cuda.get_current_device().name
    return name.decode() if isinstance(name, bytes) else str(name)


def blocks_for(threads: int) -> int:
    """The size of a grid that loops over this much work."""
    most = BLOCKS_PER_PROCESSOR * int(cuda.get_current_device().MULTIPROCESSOR_COUNT)
    return min(-(-threads // THREADS_PER_BLOCK), most)


def free_bytes() -> int:
    return int(cuda.current_context().get_memory_info().free)


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Queue a kernel that loops over this much work."""
    _configure(kernel, threads, device())(*arguments)


@cache
def _configure(kernel: Any, threads: int, gpu: tuple[int, int]) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Grid size")  # small batches are slow, but not mistaken
        return kernel[blocks_for(threads), THREADS_PER_BLOCK, cuda.legacy_default_stream()]


def allocate(shape: tuple[int, ...], dtype: Any) -> Any:
    return cuda.device_array(shape, dtype)


def upload(values: NDArray[Any], array: Any = None) -> Any:
    """Copy contiguous `values` into `array`, or a new one. They may be changed as soon as this returns."""
    array = allocate(values.shape, values.dtype) if array is None else array
    stream = cuda.legacy_default_stream()
    array.copy_to_device(values, stream=stream)
    stream.synchronize()
    return array


def copy(source: Any, target: Any) -> None:
    """Queue a copy between two contiguous arrays on the GPU."""
    target.copy_to_device(source, stream=cuda.legacy_default_stream())


def download(array: Any, values: NDArray[Any] | None = None) -> NDArray[Any]:
    """Wait for our stream, and copy a contiguous array into `values`, or a new one."""
    values = np.empty(array.shape, array.dtype) if values is None else values
    stream = cuda.legacy_default_stream()
    array.copy_to_host(values, stream=stream)
    stream.synchronize()
    return values


def download_strided(array: Any) -> NDArray[Any]:
    """A copy of an array with any strides, which `copy_to_host` would refuse."""
    shape, strides = tuple(array.shape), tuple(array.strides)
    spans = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    before, size = sum(-span for span in spans if span < 0), sum(map(abs, spans)) + array.dtype.itemsize
    interface = {"version": 3, "data": (address(array) - before, False), "typestr": "|u1", "shape": (size,)}
    return np.ndarray(shape, array.dtype, download(view(interface, array)), before, strides)


def wait_for_our_stream() -> None:
    cuda.legacy_default_stream().synchronize()


def wait_for_all_streams() -> None:
    cuda.synchronize()


def order_after_our_stream(stream: int) -> None:
    """Make what is queued on `stream` from now on wait for what is now on ours. The host does not wait."""
    event = cuda.event(timing=False)
    event.record(cuda.legacy_default_stream())
    event.wait(cuda.external_stream(stream))


def address(array: Any) -> int:
    return int(array.__cuda_array_interface__["data"][0])


def view(interface: dict[str, Any], owner: Any) -> Any:
    """Another library's memory, as a kernel's argument. If the interface names a stream, the host waits for it."""
    return cuda.from_cuda_array_interface(interface, owner)


def dlpack_exporter(interface: dict[str, Any], owner: Any) -> Any:
    """An object with a `__dlpack__` for this memory. Its capsules keep `owner` alive, and order no streams."""
    holder = SimpleNamespace(__cuda_array_interface__=interface, owner=owner)
    return StridedMemoryView.from_cuda_array_interface(holder, NO_ORDERING)


def mark_copied(capsule: Any) -> Any:
    """Set the flag by which a capsule of DLPack 1 tells its consumer that the memory is a copy, and so its own."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    ctypes.c_uint64.from_address(tensor + _DLPACK_FLAGS_OFFSET).value |= _DLPACK_IS_COPIED
    return capsule


class FirstIndex:
    """Where a kernel reports the least index at which it found something."""

    _NONE = np.full(1, 2**62)

    def __init__(self) -> None:
        self.memory = upload(self._NONE)

    def pop(self) -> int | None:
        """Wait for the kernel, and return the index, if any."""
        found = download(self.memory)
        if found == self._NONE:
            return None
        upload(self._NONE, self.memory)
        return int(found[0])
