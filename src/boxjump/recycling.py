"""New arrays from memory that nobody holds any more.

The C library may hand a large array's pages back to the system as soon as it is freed. Getting them again for the next
step can take as long as the step itself.
"""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SMALL = 2**15  # bytes. Anything smaller is quicker to allocate anew
REMEMBERED = 3  # arrays: enough for a loop that holds this step's result and the last while it asks for the next


class Recycler:
    """Gives arrays of one shape and type. As with `np.empty`, none shares memory with one that is still held."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._size = math.prod(shape) * self._dtype.itemsize
        self._lent: deque[tuple[weakref.ref[Any], memoryview]] = deque(maxlen=REMEMBERED)

    def take(self) -> NDArray[Any]:
        if self._size < SMALL:
            return np.empty(self._shape, self._dtype)
        memory = self._unheld_memory()
        # Over a memoryview, this array is the base of every view or tensor of it, and lives as long as any does.
        flat = np.frombuffer(memory, self._dtype)
        self._lent.appendleft((weakref.ref(flat), memory))
        return flat.reshape(self._shape)

    def _unheld_memory(self) -> memoryview:
        for age, (holder, memory) in enumerate(self._lent):
            if holder() is None:
                del self._lent[age]
                return memory
        return np.empty(self._size, np.uint8).data
