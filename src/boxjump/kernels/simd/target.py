"""The CPU that Numba compiles for."""

from llvmlite import binding
from numba import config
from numba.core.codegen import get_host_cpu_features

from boxjump.kernels.cpus import FAMILIES, IS_X86, Cpu

CPU_NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
CPU_FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
TARGET = Cpu(CPU_NAME, CPU_FEATURES)
# Whose cached code may be loaded, the best first. Naming a CPU asks for that one's alone.
USABLE_TARGETS = [TARGET, *(cpu for cpu in FAMILIES.values() if TARGET.belongs_to(cpu) and not config.CPU_NAME)]

INSTRUCTION_SET = TARGET.instruction_set
VECTOR_BITS = {"AVX-512": 512, "AVX2": 256, "generic": 128}[INSTRUCTION_SET]
HAS_MASK_REGISTERS = INSTRUCTION_SET == "AVX-512"
CACHE_LINE = 64  # bytes

# AVX's masked store and AVX-512's scatter are slow on AMD's CPUs, where a load also waits twice as long for AVX-512's
# masked store as for a plain one. On Intel's they beat plain stores.
_MAY_BE_AMD = "+sse4a" in CPU_FEATURES or CPU_NAME.startswith(("znver", "bdver", "btver", "x86-64", "generic"))
HAS_SLOW_MASKED_STORES = IS_X86 and _MAY_BE_AMD
HAS_FAST_SCATTER = INSTRUCTION_SET == "AVX-512" and not _MAY_BE_AMD

# Worlds in a block. A block waits for its slowest world, so lanes beyond the hardware's width only add idle work.
LANES = 16 if INSTRUCTION_SET == "AVX-512" else 8
