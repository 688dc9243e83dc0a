"""The native engine on an NVIDIA GPU. The modules here need numba-cuda, so call `require_gpu` before importing one."""

import re
from functools import cache

import numpy as np

from _boxcommon.imports import missing_extra

_FALLBACK = "or use device='cpu'"


class NoGpuError(RuntimeError):
    """numba-cuda is installed, but it has no GPU to use."""


def require_gpu() -> None:
    try:
        # Without this, `numba.cuda` is Numba's own, older target. A .pth file imports it, but not from PYTHONPATH.
        import _numba_cuda_redirector  # noqa: F401
        import numba_cuda  # noqa: F401
        from numba import cuda
    except ImportError as error:
        raise missing_extra("device='cuda'", "cuda", f", {_FALLBACK}") from error
    if tuple(map(int, np.__version__.split(".")[:2])) >= (2, 5):  # or the first kernel fails with an AttributeError
        raise RuntimeError(
            f"device='cuda' needs NumPy below 2.5, as numba-cuda does, and this is NumPy {np.__version__}; "
            f'run `pip install "numpy<2.5"`, {_FALLBACK}.'
        )
    if cuda.config.ENABLE_CUDASIM:
        raise NoGpuError(f"device='cuda' does not run in Numba's simulator; unset NUMBA_ENABLE_CUDASIM, {_FALLBACK}.")
    if not cuda.is_available():
        reason = " ".join(str(cuda.cuda_error() or "the NVVM compiler library did not load").split())
        raise NoGpuError(
            f"device='cuda' found no usable NVIDIA GPU ({reason}). Check that `nvidia-smi` lists one, with a driver "
            f"for CUDA 13, and that CUDA_VISIBLE_DEVICES does not hide it; {_FALLBACK}."
        )
    _check_linker()


def _check_linker() -> None:
    """pip lets the two differ, as when PyTorch has already brought an older nvJitLink."""
    from cuda.bindings import nvjitlink

    if (linker := nvjitlink.version()) < (compiler := _nvvm_release()):
        old, new = (f"{major}.{minor}" for major, minor in (linker, compiler))
        raise RuntimeError(
            f"device='cuda' cannot link its kernels: NVIDIA's linker, nvJitLink {old}, is older than its compiler, "
            f'NVVM {new}. Run `pip install "nvidia-nvjitlink>={new}"`, or, if another package needs that linker, '
            f'`pip install "cuda-toolkit[nvvm]=={old}.*"`; {_FALLBACK}.'
        )


@cache
def _nvvm_release() -> tuple[int, ...]:
    """The CUDA release that the compiler is from. Only its output says: `nvvmVersion` is the same in all of them."""
    from numba import cuda

    ptx, _ = cuda.compile_ptx(lambda: None, ())
    return tuple(map(int, re.findall(r"release (\d+)\.(\d+)", ptx)[0]))
