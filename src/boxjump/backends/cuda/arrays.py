"""Arrays on the GPU: our results, which other libraries share, and theirs, which we read in place."""

import math
import threading
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from cuda.core.utils import StridedMemoryView
from numpy.typing import DTypeLike, NDArray

from boxjump._checks import check_actions_shape, refuse_action
from boxjump.backends.arrays import Arrays, FinalResults
from boxjump.backends.cuda import driver
from boxjump.kernels.cuda import entry_points
from boxjump.kernels.step import Outputs

_MASK_TYPES = {np.dtype(np.bool_)}
_ACTION_TYPES = {np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)} | {np.dtype("f4"), np.dtype("f8")}


class DeviceArray:
    """An array on the GPU. `torch.from_dlpack`, `jax.dlpack.from_dlpack` and `cupy.from_dlpack` share its memory."""

    def __init__(self, memory: Any, pool: "CudaArrays") -> None:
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
        """Shares the memory, unless `copy` is true or `dl_device` is the CPU."""
        if dl_device in (None, self._pool.device):
            if not copy:
                return self._share(stream, max_version)
            capsule = self._pool.copy(self)._share(stream, max_version)
            if stream == driver.NO_ORDERING:  # the consumer cannot have ordered itself after this copy
                driver.wait_for_our_stream()
        elif dl_device != (driver.CPU, 0):
            raise BufferError(
                f"This array is on GPU {self._pool.device[1]}, and cannot go to DLPack's device {dl_device}; "
                "take it on that GPU or on the CPU, and then move it."
            )
        elif copy is False:
            raise BufferError("This array is on the GPU, so the CPU can only have a copy; leave out copy=False.")
        else:
            capsule = driver.download(self.memory).__dlpack__(max_version=max_version)
        return driver.mark_copied(capsule) if max_version and max_version[0] >= 1 else capsule

    def _share(self, stream: int | None, max_version: tuple[int, int] | None) -> Any:
        if stream not in (None, 0, driver.STREAM):  # some libraries call the default stream 0
            self._pool.used_by_other_streams = True
            if stream != driver.NO_ORDERING:
                driver.order_after_our_stream(stream)
        return driver.dlpack_exporter(self._interface(), self).__dlpack__(max_version=max_version)

    def _interface(self) -> dict[str, Any]:
        data = driver.address(self.memory), False
        return {"version": 3, "data": data, "typestr": self.dtype.str, "shape": self.shape, "strides": None}


def device_memory(out: Any) -> Outputs:
    """Outputs as a kernel takes them."""
    return Outputs(*(array.memory for array in out))


class CudaArrays(Arrays):
    """Gives `DeviceArray`s from a pool, because freeing the GPU's memory would stall all its work."""

    def __init__(self) -> None:
        self.device = driver.device()
        self.used_by_other_streams = False
        self._unused: defaultdict[Any, list[Any]] = defaultdict(list)
        self._bad_action, self._checking = driver.FirstIndex(), threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """An array to be written once `wait_for_readers` has returned."""
        unused = self._unused[shape, np.dtype(dtype)]
        try:
            array = DeviceArray(unused.pop(), self)
        except IndexError:
            array = DeviceArray(driver.allocate(shape, dtype), self)
        weakref.finalize(array, unused.append, array.memory)
        return array

    def wait_for_readers(self) -> None:
        """Work queued on another stream may still be reading a result that Python has let go of.

        That stream may have been destroyed since, so it cannot be waited for by name.
        """
        if self.used_by_other_streams:
            driver.wait_for_all_streams()

    def zeros(self, shape: tuple[int, int], dtype: DTypeLike) -> DeviceArray:
        array = self._writable(shape, dtype)
        driver.launch(entry_points.fill_zeros, math.prod(shape), array.memory)
        return array

    def from_numpy(self, values: NDArray[Any]) -> DeviceArray:
        array = self._writable(values.shape, values.dtype)
        driver.upload(values, array.memory)
        return array

    def copy(self, source: DeviceArray) -> DeviceArray:
        self._require_own_gpu()
        array = self._writable(source.shape, source.dtype)
        driver.copy(source.memory, array.memory)
        return array

    def new_outputs(self, obs_shape: tuple[int, int, int]) -> Outputs:
        self._require_own_gpu()
        return super().new_outputs(obs_shape)

    def convert_actions(self, given: Any, shape: tuple[int, int]) -> Any:
        """For actions on the GPU, the host waits for the kernel that checks them."""
        if (found := _find_on_gpu("actions", given, _ACTION_TYPES, "integers, float32 or float64")) is None:
            return super().convert_actions(given, shape)
        interface, owner = found
        check_actions_shape(tuple(interface["shape"]), shape)
        strides = interface.get("strides")
        view = driver.view(interface | {"shape": shape, "strides": strides and tuple(strides[:2])}, owner)
        actions = self.empty(shape, np.int32)  # no other stream ever sees these
        with self._checking:
            driver.launch(entry_points.convert_actions, math.prod(shape), view, actions.memory, self._bad_action.memory)
            bad = self._bad_action.pop()
        if bad is not None:
            world, box = divmod(bad, shape[1])
            refuse_action(world, box, driver.download_strided(view)[world, box].item())
        return actions

    def convert_continuous_actions(self, given: Any, shape: tuple[int, int]) -> Any:
        if (found := _find_on_gpu("actions", given, _ACTION_TYPES, "integers, float32 or float64")) is None:
            return super().convert_continuous_actions(given, shape)
        view, actions = driver.view(*found), self.empty((shape[0], 2 * shape[1]), np.int32)
        if tuple(view.shape) == (*shape, 2):
            with self._checking:
                arguments = view, actions.memory, self._bad_action.memory
                driver.launch(entry_points.convert_continuous_actions, math.prod(actions.shape), *arguments)
                if self._bad_action.pop() is None:
                    return actions
        return super().convert_continuous_actions(driver.download_strided(view), shape)  # which says what is wrong

    def convert_mask(self, given: Any, num_worlds: int) -> Any:
        if (found := _find_on_gpu("reset_mask", given, _MASK_TYPES, "booleans")) is None:
            return super().convert_mask(given, num_worlds)
        if (shape := tuple(found[0]["shape"])) != (num_worlds,):
            raise ValueError(f"reset_mask has shape {shape}; use {num_worlds} booleans, one per world.")
        mask = self._writable(shape, np.bool_)
        driver.launch(entry_points.copy_mask, num_worlds, driver.view(*found), mask.memory)
        driver.wait_for_our_stream()  # the owner may reuse its memory once this returns
        return mask

    def mask_for_info(self, mask: DeviceArray) -> DeviceArray:
        """Shared, as a copy would cost a launch."""
        return mask

    def final_results(self, out: Outputs) -> FinalResults:
        """Never None, as finding out would make the host wait. The step has just waited for readers."""
        like = out.terminated, out.obs, out.agent_rewards, out.best_height
        ended, obs, rewards, best_height = (self.empty(array.shape, array.dtype) for array in like)
        final = FinalResults(ended, obs, rewards, best_height)
        driver.launch(entry_points.copy_final_results, len(out.obs), device_memory(out), *(a.memory for a in final[:4]))
        return final

    def take_columns(self, obs: DeviceArray, columns: DeviceArray) -> DeviceArray:
        out = self._writable((len(obs), len(columns)), np.float32)
        driver.launch(entry_points.take_columns, math.prod(out.shape), obs.memory, columns.memory, out.memory)
        return out

    def _require_own_gpu(self) -> None:
        if (current := driver.device()) != self.device:
            raise RuntimeError(
                f"These worlds are on GPU {self.device[1]}, and GPU {current[1]} is now current; switch back."
            )

    def _writable(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        array = self.empty(shape, dtype)
        self.wait_for_readers()
        return array


def _find_on_gpu(name: str, array: Any, allowed: set[Any], allowed_in_words: str) -> tuple[dict[str, Any], Any] | None:
    """The array's interface, and what keeps its memory alive. DLPack is preferred, as it orders streams on the GPU."""
    if hasattr(array, "__dlpack_device__"):
        kind, number = array.__dlpack_device__()
        if kind not in (driver.CUDA, driver.CUDA_MANAGED):
            return None
        if number != (ours := driver.device()[1]):
            raise ValueError(f"Got {name} on GPU {number}, and the worlds are on GPU {ours}; move it there first.")
        owner = StridedMemoryView.from_dlpack(array, driver.STREAM)
        try:
            dtype = owner.dtype
        except (TypeError, NotImplementedError):  # NumPy has no such type
            raise ValueError(f"On the GPU, {name} must hold {allowed_in_words}, not {array.dtype}.") from None
        strides = owner.strides and tuple(dtype.itemsize * stride for stride in owner.strides)
        interface = {"version": 3, "data": (owner.ptr, False), "typestr": dtype.str, "shape": owner.shape}
        interface["strides"] = strides
    elif hasattr(array, "__cuda_array_interface__"):
        interface, owner = array.__cuda_array_interface__, array
        dtype = np.dtype(interface["typestr"])
    else:
        return None
    if dtype not in allowed:
        raise ValueError(f"On the GPU, {name} must hold {allowed_in_words}, not {dtype}.")
    return interface, owner
