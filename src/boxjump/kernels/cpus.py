"""Families of CPUs, and processes that compile for a given CPU. This module needs no Numba."""

import os
import platform
import sys
from typing import NamedTuple

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
BYTES_TO_COMPILE = 400 * 2**20  # for one process, which peaks at about 300 MB


class Cpu(NamedTuple):
    """In LLVM's words, as NUMBA_CPU_NAME and NUMBA_CPU_FEATURES take them."""

    name: str
    features: str

    @property
    def instruction_set(self) -> str:
        enabled = self.features.split(",")
        return "AVX-512" if "+avx512f" in enabled else "AVX2" if "+avx2" in enabled else "generic"

    def belongs_to(self, family: "Cpu") -> bool:
        """Whether it can run the family's code, and lays the state out in the same way."""
        needed = set(family.features.split(",")) - {""}
        return self.instruction_set == family.instruction_set and needed <= set(self.features.split(","))


_AVX2 = "+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
_X86_FAMILIES = {
    "avx2": Cpu("x86-64-v3", _AVX2),
    "avx512": Cpu("x86-64-v4", f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"),
}
FAMILIES = _X86_FAMILIES if IS_X86 else {"arm64": Cpu("generic", "")} if IS_ARM else {}


def compiler_process(statement: str, cpu: Cpu) -> tuple[list[str], dict[str, str]]:
    """The command and the environment to run `statement` with this process's imports, and with Numba aimed at `cpu`."""
    script = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; {statement}"
    return [sys.executable, "-c", script], os.environ | {"NUMBA_CPU_NAME": cpu.name, "NUMBA_CPU_FEATURES": cpu.features}
