"""A pytest plugin that runs the CUDA backend in Numba's simulator: `NUMBA_ENABLE_CUDASIM=1 pytest -p simulated_gpu`.

The simulator runs a kernel as plain Python, in threads that really overlap. Its memory is the host's.
"""

import sys
from types import SimpleNamespace

import numpy as np
import simulated_primitives
from helpers import host_dlpack_exporter
from numba import cuda

import boxjump.backends.cuda
import boxjump.kernels.cuda

boxjump.kernels.cuda.primitives = sys.modules["boxjump.kernels.cuda.primitives"] = simulated_primitives
boxjump.backends.require_gpu = boxjump.backends.cuda.require_gpu = lambda: None


def _view(interface, owner):
    return cuda.devicearray.FakeCUDAArray(np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)))


def pytest_configure():
    from boxjump.backends.cuda import driver
    from boxjump.kernels.cuda import compiling

    compiling.cached_kernel = lambda function, *_: cuda.jit(function)
    vars(driver).update(
        THREADS_PER_BLOCK=32,
        blocks_for=lambda threads: 1,
        device=lambda: (driver.CUDA, 0),
        free_bytes=lambda: 2**40,
        address=lambda array: array.__array_interface__["data"][0],
        view=_view,
        dlpack_exporter=host_dlpack_exporter,
    )
