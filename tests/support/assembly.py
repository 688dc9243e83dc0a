"""Prints the step's IR and assembly for another CPU, as JSON: `python assembly.py TRIPLE CPU FEATURES OPTIONS`.

Numba and the engine are both told that this process runs on that CPU, so the code goes through the same lowering and
the same passes as it would there. None of it is run.
"""

import json
import os
import platform
import sys

from llvmlite import binding


def main(triple, cpu, features, options):
    os.environ |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.get_process_triple = binding.get_default_triple = lambda: triple
    platform.machine = lambda: triple.split("-")[0]
    from _boxcommon.jit import KERNEL_OPTIONS
    from _boxcommon.pipeline import compile_entry_point
    from boxjump import BoxJumpVectorEnv
    from boxjump.backends import cpu as backend
    from boxjump.kernels.simd import linking

    def print_and_stop(function, examples, caller, *_):
        halves = (function, linking._type_in_kernel(examples).types), (caller.function, caller.typed().arguments)
        libraries = [compile_entry_point(*half, no_cpython_wrapper=True, **KERNEL_OPTIONS).library for half in halves]
        ir, text = zip(*((library.get_llvm_str(), library.get_asm_str()) for library in libraries), strict=True)
        print(json.dumps({"ir": "\n".join(ir), "assembly": "\n".join(text)}))
        sys.exit()

    backend.link = print_and_stop
    BoxJumpVectorEnv(1, **json.loads(options)).reset(seed=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
