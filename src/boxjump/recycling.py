"""New arrays from memory that nobody holds any more.

The C library may hand a large array's pages back to the system as soon as it is freed. Getting them again for the next
step can make it over half as long again.
"""

import math
from sys import getrefcount
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SMALL = 2**15  # bytes. Anything smaller is quicker to allocate anew
REMEMBERED = 3  # arrays: enough for a loop that holds this step's result and the last while it asks for the next


def _references(owners: list[Any], index: int) -> int:
    return getrefcount(owners[index])


_UNHELD = _references([np.empty(1)], 0)  # measured, as Pythons differ in the references that a call itself adds


class Recycler:
    """Gives arrays of one shape and type. As with `np.empty`, none shares memory with one that is still held.

    Each is a view. Every slice or tensor made from it refers to the array that owns the memory, which so can tell.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._small = math.prod(shape) * self._dtype.itemsize < SMALL
        self._owners: list[NDArray[Any]] = []

    def take(self) -> NDArray[Any]:
        if self._small:
            return np.empty(self._shape, self._dtype)
        owners = self._owners
        for index in range(len(owners)):
            if _references(owners, index) == _UNHELD:
                return owners[index].view()
        self._owners = [np.empty(self._shape, self._dtype), *owners[: REMEMBERED - 1]]
        return self._owners[0].view()
