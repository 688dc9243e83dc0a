"""Reads other libraries' GPU arrays in place, after whatever their streams are still writing to them."""

from typing import Any

import numpy as np

from boxjump.backends.cuda import dlpack, driver

_MASK_TYPES = {np.dtype(np.bool_)}
_ACTION_TYPES = {np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)} | {np.dtype("f4"), np.dtype("f8")}


def actions_on_gpu(actions: Any, shape: tuple[int, ...]) -> Any:
    """A view of the actions, or None if they are not on a GPU. Their values are yet to be checked."""
    if (found := _find("actions", actions, _ACTION_TYPES, "integers, float32 or float64")) is None:
        return None
    interface, owner = found
    if (given := tuple(interface["shape"])) not in (shape, (*shape, 1)):
        raise ValueError(f"actions must have shape {shape}, which is (num_envs, num_boxes); got shape {given}.")
    strides = interface.get("strides")
    return driver.view(interface | {"shape": shape, "strides": strides and tuple(strides[:2])}, owner)


def mask_on_gpu(mask: Any, count: int) -> Any:
    """A view of a reset mask, or None if it is not on a GPU."""
    if (found := _find("reset_mask", mask, _MASK_TYPES, "booleans")) is None:
        return None
    if (given := tuple(found[0]["shape"])) != (count,):
        raise ValueError(f"reset_mask has shape {given}; use {count} booleans, one per world.")
    return driver.view(*found)


def _find(name: str, array: Any, allowed: set[Any], allowed_in_words: str) -> tuple[dict[str, Any], Any] | None:
    """The array's interface, and what keeps its memory alive. DLPack is preferred, as it orders streams on the GPU."""
    if hasattr(array, "__dlpack_device__"):
        kind, number = array.__dlpack_device__()
        if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            return None
        if number != (ours := driver.device()[1]):
            raise ValueError(f"Got {name} on GPU {number}, and the worlds are on GPU {ours}; move it there first.")
        owner = array.__dlpack__(stream=driver.STREAM)
        interface = dlpack.describe(owner)
    elif (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
        owner = array
    else:
        return None
    if interface is None or np.dtype(interface["typestr"]) not in allowed:
        given = np.dtype(interface["typestr"]) if interface else getattr(array, "dtype", "another type")
        raise ValueError(f"On the GPU, {name} must hold {allowed_in_words}, not {given}.")
    return interface, owner
