"""A lean `range` for kernels. Numba's own takes over 100 lines of IR for each loop, which slows compiling.

This one takes signed integers, counts in int64, serves only in a `for`, and does not check for a step of 0.
"""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import lower_builtin, models, register_model, type_callable

_I64 = llvm.IntType(64)


class _Counter(types.SimpleIteratorType):  # type: ignore[misc]
    """The address of the next number, then the stop and the step."""


class _Range(types.SimpleIterableType):  # type: ignore[misc]
    """The start, the stop and the step."""


@register_model(_Counter)
@register_model(_Range)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        first = _I64.as_pointer() if isinstance(kind, _Counter) else _I64
        super().__init__(manager, kind, llvm.LiteralStructType([first, _I64, _I64]))


_RANGE = _Range("lean_range", _Counter("counter", types.int64))


def lean_range(*limits: int) -> range:
    return range(*limits)


@type_callable(lean_range)
def _type_range(context: Any) -> Any:
    def typer(start: Any, stop: Any = types.int64, step: Any = types.int64) -> Any:
        return _RANGE if all(isinstance(kind, types.Integer) and kind.signed for kind in (start, stop, step)) else None

    return typer


@lower_builtin(lean_range, types.VarArg(types.Integer))
def _make_range(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    given = [context.cast(builder, *pair, types.int64) for pair in zip(values, signature.args, strict=True)]
    start, stop = (_I64(0), given[0]) if len(given) == 1 else given[:2]
    return cgutils.make_anonymous_struct(builder, [start, stop, given[2] if len(given) == 3 else _I64(1)])


@lower_builtin("getiter", _Range)
def _start(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    start, stop, step = cgutils.unpack_tuple(builder, values[0], 3)
    return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, start), stop, step])


@lower_builtin("iternext", _Counter)
def _advance(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    address, stop, step = cgutils.unpack_tuple(builder, values[0], 3)
    number = builder.load(address)
    builder.store(builder.add(number, step, flags=["nsw"]), address)
    rising, before, after = (
        builder.icmp_signed("<", *pair) for pair in ((_I64(0), step), (number, stop), (stop, number))
    )
    return cgutils.make_anonymous_struct(builder, [number, builder.select(rising, before, after)])


@register_pass(mutates_CFG=False, analysis_only=False)
class UseLeanRange(FunctionPass):  # type: ignore[misc]
    _name = "use_lean_range"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                if isinstance(statement.value, ir.Global) and statement.value.value is range:
                    statement.value = ir.Global("lean_range", lean_range, statement.loc)
        return True
