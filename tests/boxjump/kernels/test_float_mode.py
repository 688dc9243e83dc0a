"""Every CPU must treat denormals alike in a step, or trajectories differ between them."""

import numpy as np
import pytest
from numba import njit

from boxjump.kernels.simd import flush_denormals, restore_denormals


@njit
def multiply_before_during_and_after(operands, products):
    """Through memory, so that the compiler cannot move a product across a change of mode."""
    products[0] = operands[0] * operands[1]
    mode = flush_denormals()
    products[1] = operands[0] * operands[1]
    restore_denormals(mode)
    products[2] = operands[0] * operands[1]


@pytest.mark.parametrize(
    ("a", "b", "flushed"),
    [(2.0**-100, 2.0**-30, 0), (2.0**-130, 2.0**30, 0), (2.0**-100, 2.0**-26, 2.0**-126)],
    ids=["denormal result", "denormal operand", "smallest normal"],
)
def test_denormals_are_zero_only_until_the_mode_is_restored(a, b, flushed):
    products = np.full(3, np.nan, np.float32)
    multiply_before_during_and_after(np.array([a, b], np.float32), products)
    assert products.tolist() == [a * b, flushed, a * b]
