"""Results that stay on the GPU, and the memory that they take turns in."""

import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.cuda import dlpack, driver

_NO_ORDERING = -1  # the stream that a DLPack consumer names to take care of ordering itself


class DeviceArray:
    """An array on the GPU. `torch.from_dlpack`, `jax.dlpack.from_dlpack` and `cupy.from_dlpack` share its memory."""

    def __init__(self, memory: Any, pool: "Pool") -> None:
        self.memory, self._pool = memory, pool
        self.shape: tuple[int, ...] = tuple(memory.shape)
        self.dtype: np.dtype[Any] = memory.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("This array is on the GPU, so NumPy can only have a copy.")
        return np.asarray(driver.download(self.memory), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._pool.used_by_other_streams = True  # this protocol does not say which stream will read
        return self._interface() | {"stream": driver.STREAM}

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._pool.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self._pool.device):
            raise BufferError("This array can only be shared on its own GPU; copy it afterwards, or use numpy.asarray.")
        if stream not in (None, 0, driver.STREAM):  # some libraries call the default stream 0
            self._pool.used_by_other_streams = True
            if stream != _NO_ORDERING:
                driver.order_after_ours(stream)
        return dlpack.pack(self._interface(), self, self._pool.device, max_version)

    def _interface(self) -> dict[str, Any]:
        data = driver.address(self.memory), False
        return {"version": 3, "data": data, "typestr": self.dtype.str, "shape": self.shape, "strides": None}


class Pool:
    """Reuses the memory of results that nobody holds any more, because freeing it would stall the whole GPU."""

    def __init__(self) -> None:
        self.device = driver.device()
        self.used_by_other_streams = False
        self._unused: defaultdict[Any, list[Any]] = defaultdict(list)

    def take(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """An array to be written once `wait_for_readers` has returned."""
        unused = self._unused[shape, dtype]
        array = DeviceArray(unused.pop() if unused else driver.allocate(shape, dtype), self)
        weakref.finalize(array, unused.append, array.memory)
        return array

    def wait_for_readers(self) -> None:
        """Work queued on another stream may still be reading a result that Python has let go of.

        That stream may have been destroyed since, so it cannot be waited for by name.
        """
        if self.used_by_other_streams:
            driver.wait_for_all_streams()
