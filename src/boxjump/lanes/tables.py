"""Layouts: NumPy record types whose fields hold one value per lane, so that Python and kernels share memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.lanes.target import CACHE_LINE, LANES

FLOATS = np.dtype((np.float32, LANES))
DOUBLES = np.dtype((np.float64, LANES))
INTS = np.dtype((np.int32, LANES))
WORDS = np.dtype((np.uint64, LANES))
FLAGS = np.dtype((np.uint8, LANES))  # a mask, as a 0 or 1 per lane: easy to index from Python
BITS = np.dtype(np.uint16)  # a mask, a bit per lane: faster
INDEX = np.dtype(np.int32)  # one number for all the lanes


def layout(**fields: np.dtype[Any]) -> np.dtype[np.void]:
    """A row with these fields, the widest first so that none straddles a cache line."""
    ordered = sorted(fields.items(), key=lambda field: -field[1].itemsize)
    size = sum(kind.itemsize for kind in fields.values())
    return np.dtype(
        {
            "names": [name for name, _ in ordered],
            "formats": [kind for _, kind in ordered],
            "itemsize": -(-size // FLOATS.itemsize) * FLOATS.itemsize,
        }
    )


def allocate(row: np.dtype[np.void], *shape: int) -> NDArray[np.void]:
    """Zeroed rows that start on a cache line."""
    size = math.prod(shape) * row.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(row).reshape(shape)
