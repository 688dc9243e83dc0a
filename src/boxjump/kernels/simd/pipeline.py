"""A shorter way through Numba's compiler, for kernels that only other kernels call.

Numba would optimise each and make its machine code, and then do both again in every caller up to the entry point.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_PRIVATE_METHODS = ("_optimize_final_module", "_finalize_final_module", "_get_module_for_linking", "_ensure_finalized")


class _OnlyLinked(JITCodeLibrary):  # type: ignore[misc]
    _finishing = False

    def _optimize_final_module(self) -> None:
        pass

    def _ensure_finalized(self) -> None:
        if not self._finishing:
            super()._ensure_finalized()

    def _finalize_final_module(self) -> None:
        self._finishing = True
        self._get_module_for_linking()  # keeps a copy, for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no code for these
        super()._finalize_final_module()


class InnerCompiler(Compiler):  # type: ignore[misc]
    """If a release of Numba lacks the private methods that this relies on, it compiles in the usual way."""

    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        if library is None and all(hasattr(JITCodeLibrary, name) for name in _PRIVATE_METHODS):
            library = _OnlyLinked(target.codegen(), "kernel")
            library.enable_object_caching()
        super().__init__(typing, target, library, *rest)
