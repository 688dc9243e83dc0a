"""DLPack capsules for memory that the host must not touch."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

CPU, CUDA, CUDA_MANAGED = 1, 2, 13  # kinds of device
_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}  # DLPack's type codes, as NumPy spells them
_VERSIONED_HEADER = 32  # bytes before the tensor: the version, the owner, its deleter and the flags


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_kind", ctypes.c_int32),
        ("device_number", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_contents_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> _Tensor:
    name = _name_of(capsule)
    return _Tensor.from_address(_contents_of(capsule, name) + _VERSIONED_HEADER * (name == b"dltensor_versioned"))


def pack(interface: dict[str, Any], owner: Any, device: tuple[int, int], max_version: tuple[int, int] | None) -> Any:
    """A capsule for the memory that an array interface describes, which keeps `owner` alive while it is in use.

    NumPy makes it, without reading that memory, and only the device is then corrected. So the deleter is NumPy's, in C:
    one in Python would be unsafe on a consumer's own threads, and at exit.
    """
    stand_in = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    versioned = max_version is not None and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    capsule = stand_in.__dlpack__(max_version=max_version) if versioned else stand_in.__dlpack__()
    tensor = _tensor_in(capsule)
    tensor.device_kind, tensor.device_number = device
    return capsule


def describe(capsule: Any) -> dict[str, Any] | None:
    """A capsule's array interface, true while the capsule lives; or None if NumPy has no name for its type."""
    tensor = _tensor_in(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        return None
    size = tensor.bits // 8
    return {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, False),
        "typestr": np.dtype(f"{_KINDS[tensor.code]}{size}").str,
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "strides": tuple(size * stride for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None,
    }
