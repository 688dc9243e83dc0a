"""Layouts: NumPy record types whose fields hold one value per lane, so that Python and kernels share memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.simd.target import CACHE_LINE, HAS_MASK_REGISTERS, LANES

FLOATS = np.dtype((np.float32, LANES))
DOUBLES = np.dtype((np.float64, LANES))
INTS = np.dtype((np.int32, LANES))
# Four values a lane, which a link fetches together; see `links.py`. The lanes are not in order.
QUADS = np.dtype((np.float32, (LANES, 4)))
INT_QUADS = np.dtype((np.int32, (LANES, 4)))
WORDS = np.dtype((np.uint64, LANES))
FLAGS = np.dtype((np.uint8, LANES))  # a mask, as a 0 or 1 per lane: easy to index from Python
# A mask as the CPU holds it, which is faster: a bit per lane with AVX-512, and otherwise an int32 of 0 or -1. It is
# stored as unsigned, to tell it from INTS.
BITS: np.dtype[Any] = np.dtype(np.uint16) if HAS_MASK_REGISTERS else np.dtype((np.uint32, LANES))
INDEX = np.dtype(np.int32)  # one number for all the lanes


def layout(**fields: np.dtype[Any]) -> np.dtype[np.void]:
    """A row with these fields, the widest first so that none straddles a cache line, and otherwise in this order."""
    ordered = sorted(fields.items(), key=lambda field: -field[1].itemsize)
    size = -(-sum(kind.itemsize for kind in fields.values()) // CACHE_LINE) * CACHE_LINE
    if size % 512 == 0:  # a load waits for an earlier store to an address that differs by a multiple of 4096
        size += CACHE_LINE
    return np.dtype(
        {"names": [name for name, _ in ordered], "formats": [kind for _, kind in ordered], "itemsize": size}
    )


def allocate(row: np.dtype[np.void], *shape: int) -> NDArray[np.void]:
    """Zeroed rows that start on a cache line."""
    size = math.prod(shape) * row.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(row).reshape(shape)


def from_bits(field: NDArray[Any]) -> NDArray[np.bool_]:
    """A BITS field of some rows, as (rows, lanes)."""
    return np.asarray((field if BITS.shape else field[:, None] >> np.arange(LANES) & 1) != 0)


def to_bits(truths: NDArray[np.bool_]) -> NDArray[Any]:
    return np.asarray(-truths.astype(np.int32) if BITS.shape else truths @ (1 << np.arange(LANES)))
