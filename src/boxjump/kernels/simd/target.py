"""The CPU that Numba compiles for."""

import platform

from llvmlite import binding
from numba import config
from numba.core.codegen import get_host_cpu_features

CPU_NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
CPU_FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")

_enabled = CPU_FEATURES.split(",")
INSTRUCTION_SET = "AVX-512" if "+avx512f" in _enabled else "AVX2" if "+avx2" in _enabled else "generic"
VECTOR_BITS = {"AVX-512": 512, "AVX2": 256, "generic": 128}[INSTRUCTION_SET]
CACHE_LINE = 64  # bytes

# Worlds in a block. A block waits for its slowest world, so lanes beyond the hardware's width only add idle work.
LANES = 16 if INSTRUCTION_SET == "AVX-512" else 8
