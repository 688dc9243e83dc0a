"""The shortened compiler keeps Python's meaning where it replaces Numba's own loops and calls."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from _boxcommon.jit import KERNEL_OPTIONS
from _boxcommon.pipeline import InnerCompiler, compile_entry_point

inner = numba.njit(pipeline_class=InnerCompiler, no_cpython_wrapper=True, **KERNEL_OPTIONS)
limits = st.integers(-12, 12)


def visit(start, stop, step, out):
    count, stepped = 0, range(start, stop, step)
    for _ in range(2):  # a range can be used again
        for number in stepped:
            out[count], count = number, count + 1
    for number in range(start, stop):
        for other in range(number):
            out[count], count = other, count + 1
    return count


@pytest.fixture(scope="module")
def compiled_visit():
    return compile_entry_point(visit, (*[numba.int64] * 3, numba.int64[::1]), **KERNEL_OPTIONS).entry_point


@given(limits, limits, limits.filter(bool))
def test_a_loop_visits_what_pythons_does(compiled_visit, start, stop, step):
    ours, pythons = np.zeros(200, np.int64), np.zeros(200, np.int64)
    assert compiled_visit(start, stop, step, ours) == visit(start, stop, step, pythons)
    assert ours.tolist() == pythons.tolist()


@inner
def checked(number):
    if number < 0:
        raise ValueError("negative")
    return number


@inner
def doubled(number):
    return 2 * checked(number)


@inner
def pair(number):
    return number, number + 0.5


def combined(number):
    whole, part = pair(number)
    return doubled(whole) + part


def test_results_and_exceptions_pass_through_inner_kernels():
    call = compile_entry_point(combined, (numba.int64,), **KERNEL_OPTIONS).entry_point
    assert call(3) == 9.5
    with pytest.raises(ValueError, match="negative"):
        call(-1)


AFTER_AN_ENTRY_POINT = """
import math, sys
import numba, numpy as np
from _boxcommon.pipeline import compile_entry_point

assert compile_entry_point(lambda values: values[0] + len(values), (numba.int64[::1],)).entry_point(np.arange(3)) == 3
assert "numba.np.linalg" not in sys.modules
print(numba.njit(lambda values: (np.median(values), math.erf(0.0), len([1, 2])))(np.arange(3.0)))
"""


def test_an_entry_point_loads_little_of_numba_and_the_users_code_then_gets_the_rest():
    result = subprocess.run([sys.executable, "-c", AFTER_AN_ENTRY_POINT], capture_output=True, text=True)
    assert result.stdout.strip() == "(1.0, 0.0, 2)", result.stderr


AFTER_THE_USERS_CODE = """
import numba
from _boxcommon.pipeline import compile_entry_point

assert numba.njit(lambda number: number + 1)(1) == 2
same = numba.extending.intrinsic(lambda typing, given: (given(given), lambda _, __, ___, values: values[0]))
print(compile_entry_point(lambda number: max(same(number), 2), (numba.int64,)).entry_point(3))
"""


def test_an_entry_point_compiles_after_the_users_code():
    result = subprocess.run([sys.executable, "-c", AFTER_THE_USERS_CODE], capture_output=True, text=True)
    assert result.stdout.strip() == "3", result.stderr
