"""A pytest plugin that stands in for the CUDA driver: `pytest -p stand_in_gpu`.

The simulator never touches the compiled one-lane type, nor numba-cuda's real arrays and launches. Here all of those
run. Each kernel is compiled and linked as for an H100; then the LLVM code behind it is built for this CPU, and run one
thread after another. It shows nothing about what NVIDIA's machine code does, or about anything happening at once.
"""

import contextlib
import ctypes
import re
from functools import cache
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
from helpers import host_dlpack_exporter
from llvmlite import binding as llvm
from numba import cuda
from numba.cuda import codegen, dispatcher
from numba.cuda.cudadrv import devices, driver

from boxjump.backends.cuda import driver as our_driver
from boxjump.kernels.cuda import compiling
from boxjump.kernels.simd.target import CPU_FEATURES, CPU_NAME

calls = []  # what the driver was asked, in order: (name, stream)

_DEVICE = SimpleNamespace(id=0, name="stand-in", compute_capability=(9, 0), MULTIPROCESSOR_COUNT=1)
_REGISTERS = {name: ctypes.c_int32() for name in ("tid", "ntid", "ctaid", "nctaid")}


class _Context(driver.Context):
    def __init__(self):
        self.device = _DEVICE

    def memalloc(self, size):
        calls.append(("allocate", None))
        memory = np.full(size + 256, 0xFF, np.uint8)  # so that reading what was never written shows
        start = memory.ctypes.data + -memory.ctypes.data % 256
        return driver.MemoryPointer(self, driver.binding.CUdeviceptr(start), size, owner=memory)

    def get_memory_info(self):
        return SimpleNamespace(free=80e9, total=80e9)

    def create_event(self, timing=True):
        return driver.Event(1)

    def synchronize(self):
        calls.append(("wait for all", None))


@cache
def _build_for_this_cpu(library):
    machine = llvm.Target.from_default_triple().create_target_machine(CPU_NAME, CPU_FEATURES, opt=0, jit=True)
    registers = "".join(
        f"define i32 @read_{name}() {{ %value = load volatile i32, ptr inttoptr (i64 {ctypes.addressof(value)} to ptr) "
        "ret i32 %value }"
        for name, value in _REGISTERS.items()
    )
    program = llvm.parse_assembly(registers)
    for source in library.llvm_strs:
        source = re.sub(r"^target .*", "", source, flags=re.M)
        program.link_in(llvm.parse_assembly(re.sub(r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x", r"read_\1", source)))
    engine = llvm.create_mcjit_compiler(program, machine)
    engine.finalize_object()
    return SimpleNamespace(kernel=ctypes.CFUNCTYPE(None)(engine.get_function_address(library._entry_name)), keep=engine)


def _launch(stream, config, kernel, *arguments):
    calls.append(("launch", int(stream)))
    arguments = [ctypes.c_int64(value) if isinstance(value, int) else value for value in arguments]
    _REGISTERS["nctaid"].value, _REGISTERS["ntid"].value = config.grid[0], config.block[0]
    for _REGISTERS["ctaid"].value in range(config.grid[0]):
        for _REGISTERS["tid"].value in range(config.block[0]):
            kernel(*arguments)


def _copy(name):
    def copy(target, source, size, stream):
        calls.append((name, int(stream)))
        ctypes.memmove(int(target), int(source), size)

    return copy


def pytest_configure():
    context = _Context()
    devices._runtime.get_or_create_context = lambda number: context
    devices._runtime.ensure_context = contextlib.nullcontext
    cuda.is_available = lambda: True
    vars(driver.driver).update(
        cuMemcpyHtoD=None,  # looked up, but not called
        cuMemcpyDtoH=None,
        cuMemcpyDtoD=None,
        cuMemcpyDtoDAsync=_copy("copy"),
        cuMemcpyHtoDAsync=_copy("upload"),
        cuMemcpyDtoHAsync=_copy("download"),
        cuStreamSynchronize=lambda stream: calls.append(("wait", int(stream))),
        cuEventRecord=lambda event, stream: calls.append(("record event", int(stream))),
        cuStreamWaitEvent=lambda stream, event, flags: calls.append(("follow event", int(stream))),
    )
    driver._to_core_stream = lambda stream: stream
    dispatcher.LaunchConfig, dispatcher.launch = SimpleNamespace, _launch
    dispatcher._Kernel.bind = lambda kernel: kernel._codelibrary.get_cubin()  # all but loading it
    codegen.CUDACodeLibrary.get_cufunc = _build_for_this_cpu
    our_driver.dlpack_exporter = host_dlpack_exporter
    compiling.version = lambda package: f"{version(package)} stand-in"  # cache files that no real GPU will load
