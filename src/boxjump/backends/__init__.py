"""What steps a batch's state: the native engine on the CPU or on a GPU, or Box2D. `base.Backend` is their interface."""

from typing import Any

from boxjump.backends.base import Backend
from boxjump.backends.box2d import Box2DBackend
from boxjump.backends.cpu import CpuBackend
from boxjump.backends.cuda import require_gpu
from boxjump.config import PLAIN, Config, Form


def make_backend(config: Config, threads: int, device: str, form: Form = PLAIN) -> Backend[Any]:
    if device == "cpu":
        return Box2DBackend(config, form) if config.engine == "box2d" else CpuBackend(config, form, threads)
    if config.engine != "native":
        raise ValueError(f"engine={config.engine!r} runs only on the CPU; use engine='native', or use device='cpu'.")
    require_gpu()
    from boxjump.backends.cuda.backend import CudaBackend

    return CudaBackend(config, form)
