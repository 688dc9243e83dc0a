"""Whether this machine can run the batch on a GPU."""

from _boxcommon.imports import missing_extra
from boxjump.config import Config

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
    if not cuda.is_available():
        reason = " ".join(str(cuda.cuda_error() or "the NVVM compiler library did not load").split())
        raise NoGpuError(
            f"device='cuda' found no usable NVIDIA GPU ({reason}). Check that `nvidia-smi` lists one, with a driver "
            f"for CUDA 13, and that CUDA_VISIBLE_DEVICES does not hide it; {_FALLBACK}."
        )


def require_native_engine(config: Config) -> None:
    if config.engine != "native":
        raise ValueError(f"engine={config.engine!r} runs only on the CPU; use engine='native', {_FALLBACK}.")
