"""Vector values for Numba: one number per world, `LANES` worlds per instruction.

A kernel written with these reads like scalar code for one world. Arithmetic, comparisons, `abs`, `min` and `max` work
lane by lane; a plain number stands for the same value in every lane, and never widens the result. A branch that
differs between worlds is written with `where`.

The rule that keeps results independent of the batch: `any_lane` may skip work that would change nothing, but a lane's
result must never depend on what it returns.
"""

from typing import Any, TypeAlias

from boxjump.kernels.simd.arithmetic import floor, sqrt
from boxjump.kernels.simd.compiling import entry_point, inlined, ir_inlined, kernel, select_by_field
from boxjump.kernels.simd.layouts import (
    BITS,
    DOUBLES,
    FLAGS,
    FLOATS,
    INDEX,
    INT_QUADS,
    INTS,
    QUADS,
    WORDS,
    allocate,
    layout,
)
from boxjump.kernels.simd.linking import external
from boxjump.kernels.simd.memory import (
    gather,
    prefetch_row,
    prefetch_span,
    row_at,
    row_offset,
    scatter,
    scatter_records,
    store_lanes,
    swap_rows,
    table,
)
from boxjump.kernels.simd.target import LANES
from boxjump.kernels.simd.values import (
    any_lane,
    doubles,
    floats,
    flush_denormals,
    ints,
    lane_bits,
    lane_numbers,
    mask,
    multiply_high,
    restore_denormals,
    roll,
    where,
    words,
)

# These exist only inside compiled code, where Numba checks them; the names tell the reader which is which.
Floats: TypeAlias = Any  # float32 per lane
Doubles: TypeAlias = Any  # float64 per lane
Ints: TypeAlias = Any  # int32 per lane
Mask: TypeAlias = Any  # a truth value per lane
Row: TypeAlias = Any  # the fields of a layout, as attributes
Table: TypeAlias = Any  # rows, by index
Constants: TypeAlias = Any  # a row of plain numbers, the same for every world

__all__ = [
    "BITS",
    "DOUBLES",
    "FLAGS",
    "FLOATS",
    "INDEX",
    "INTS",
    "INT_QUADS",
    "LANES",
    "QUADS",
    "WORDS",
    "Constants",
    "Doubles",
    "Floats",
    "Ints",
    "Mask",
    "Row",
    "Table",
    "allocate",
    "any_lane",
    "doubles",
    "entry_point",
    "external",
    "floats",
    "floor",
    "flush_denormals",
    "gather",
    "inlined",
    "ints",
    "ir_inlined",
    "kernel",
    "lane_bits",
    "lane_numbers",
    "layout",
    "mask",
    "multiply_high",
    "prefetch_row",
    "prefetch_span",
    "restore_denormals",
    "roll",
    "row_at",
    "row_offset",
    "scatter",
    "scatter_records",
    "select_by_field",
    "sqrt",
    "store_lanes",
    "swap_rows",
    "table",
    "where",
    "words",
]
