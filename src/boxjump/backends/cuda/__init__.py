"""The native engine on an NVIDIA GPU. The modules here need numba-cuda, so call `require_gpu` before importing one."""

from _boxcommon.imports import missing_extra

_FALLBACK = "or use device='cpu'"


class NoGpuError(RuntimeError):
    """numba-cuda is installed, but it has no GPU to use."""


def require_gpu() -> None:
    try:
        # By this name first: without the extra, `numba.cuda` is Numba's own, older target.
        import numba_cuda  # noqa: F401
        from numba import cuda
    except ImportError as error:
        raise missing_extra("device='cuda'", "cuda", f", {_FALLBACK}") from error
    if cuda.config.ENABLE_CUDASIM:
        raise NoGpuError(f"device='cuda' does not run in Numba's simulator; unset NUMBA_ENABLE_CUDASIM, {_FALLBACK}.")
    if not cuda.is_available():
        reason = " ".join(str(cuda.cuda_error() or "the NVVM compiler library did not load").split())
        raise NoGpuError(
            f"device='cuda' found no usable NVIDIA GPU ({reason}). Check that `nvidia-smi` lists one, with a driver "
            f"for CUDA 13, and that CUDA_VISIBLE_DEVICES does not hide it; {_FALLBACK}."
        )
