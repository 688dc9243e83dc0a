"""Arithmetic on lanes, stated once so that the CPU and the GPU round alike.

Numba and numba-cuda share their types but keep separate registries, so each is taught in turn, through a `Dialect`.
"""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

NUMBERS = (types.Number, types.Boolean)

Emit = Callable[..., Any]  # takes the builder, the element type and the operands, and gives the result


class Dialect(NamedTuple):
    lanes: Any  # the class of lane types; each has an `element`
    extending: ModuleType
    templates: ModuleType
    as_lanes: Callable[..., Any]  # (context, builder, value, its type, the wanted type): a plain number is repeated
    negate: Emit
    magnitude: Emit
    multiply_add: Emit
    to_mask: Callable[..., Any] = lambda builder, truths: truths  # from a comparison's result
    select: Callable[..., Any] = ir.IRBuilder.select  # (builder, mask, yes, no)

    def common_type(self, *operands: Any) -> Any:
        """The one lane type among lanes and numbers, or None: different lane types never mix silently."""
        kinds = {operand for operand in operands if not isinstance(operand, NUMBERS)}
        only = kinds.pop() if len(kinds) == 1 else None
        return only if isinstance(only, self.lanes) else None


def sqrt(value: Any) -> Any:
    raise TypeError("sqrt works on lanes, inside a kernel")


def floor(value: Any) -> Any:
    raise TypeError("floor works on lanes, inside a kernel")


def llvm_name(kind: Any) -> str:
    """A type as the names of LLVM's intrinsics spell it."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{llvm_name(kind.element)}"
    return str(kind.intrinsic_name)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def float_function(name: str) -> Emit:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        return call_llvm(builder, f"llvm.{name}.{llvm_name(operands[0].type)}", operands[0].type, *operands)

    return emit


def instruction(for_floats: str | None, for_integers: str | None) -> Emit:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        name = for_floats if isinstance(element, types.Float) else for_integers
        if name is None:
            raise TypeError(f"{for_floats or for_integers} is not defined on lanes of {element}")
        return getattr(builder, name)(*operands)

    return emit


def _sum(dialect: Dialect, subtract: bool) -> Emit:
    """Add or subtract, fusing a float32 product that is an operand.

    Fusing here, by the shape of the source, gives every copy of an expression the same rounding. LLVM's own
    contraction may round two copies differently, and which copy runs can depend on the other lanes.
    """
    plain = instruction("fsub", "sub") if subtract else instruction("fadd", "add")

    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        def signed(value: Any) -> Any:
            return dialect.negate(builder, element, value) if subtract else value

        if element == types.float32 and getattr(right, "opname", None) == "fmul":
            return dialect.multiply_add(builder, element, signed(right.operands[0]), right.operands[1], left)
        if element == types.float32 and getattr(left, "opname", None) == "fmul":
            return dialect.multiply_add(builder, element, *left.operands, signed(right))
        return plain(builder, element, left, right)

    return emit


def _comparison(symbol: str) -> Emit:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if element == types.int32 else builder.icmp_unsigned)(symbol, left, right)

    return emit


def _mask_of(dialect: Dialect, symbol: str) -> Emit:
    return lambda builder, *operands: dialect.to_mask(builder, _comparison(symbol)(builder, *operands))


def _extreme(symbol: str) -> Emit:
    return lambda builder, element, a, b: builder.select(_comparison(symbol)(builder, element, a, b), a, b)


def _define(dialect: Dialect, function: Any, arity: int, emit: Emit, result: Any = None) -> None:
    base: Any = dialect.templates.AbstractTemplate

    @dialect.templates.infer_global(function)
    class Typing(base):  # type: ignore[misc]
        def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            kind = dialect.common_type(*operands)
            return (result or kind)(*operands) if kind is not None and len(operands) == arity else None

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        kind, pairs = dialect.common_type(*signature.args), zip(values, signature.args, strict=True)
        return emit(builder, kind.element, *[dialect.as_lanes(context, builder, *pair, kind) for pair in pairs])

    dialect.extending.lower_builtin(function, *[dialect.lanes] * arity)(lower)
    for number in NUMBERS if arity == 2 else ():
        dialect.extending.lower_builtin(function, dialect.lanes, number)(lower)
        dialect.extending.lower_builtin(function, number, dialect.lanes)(lower)


def define_operators(dialect: Dialect) -> None:
    """Teach a compiler the operators on lanes, and `min`, `max`, `abs`, `sqrt` and `floor`."""
    for name, emit in {
        "add": _sum(dialect, subtract=False),
        "sub": _sum(dialect, subtract=True),
        "mul": instruction("fmul", "mul"),
        "truediv": instruction("fdiv", None),
        "and": instruction(None, "and_"),
        "or": instruction(None, "or_"),
        "xor": instruction(None, "xor"),
        "lshift": instruction(None, "shl"),
        "rshift": instruction(None, "lshr"),
    }.items():
        _define(dialect, getattr(operator, f"__{name}__"), 2, emit)
        _define(dialect, getattr(operator, f"__i{name}__"), 2, emit)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        _define(dialect, getattr(operator, name), 2, _mask_of(dialect, symbol), dialect.lanes(types.boolean))
    _define(dialect, operator.neg, 1, dialect.negate)
    _define(dialect, operator.invert, 1, instruction(None, "not_"))
    _define(dialect, min, 2, _extreme("<"))
    _define(dialect, max, 2, _extreme(">"))
    _define(dialect, abs, 1, dialect.magnitude)
    _define(dialect, sqrt, 1, float_function("sqrt"))
    _define(dialect, floor, 1, float_function("floor"))


def define_where(dialect: Dialect) -> Any:
    def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
        """`yes` in the lanes where `condition` holds, else `no`. Two plain numbers give float32 or int32 lanes."""
        kind = dialect.common_type(yes, no)
        if isinstance(yes, NUMBERS) and isinstance(no, NUMBERS):
            has_float = isinstance(yes, types.Float) or isinstance(no, types.Float)
            kind = dialect.lanes(types.float32 if has_float else types.int32)
        if kind is None or condition != dialect.lanes(types.boolean):
            return None

        def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            pairs = zip(values[1:], (yes, no), strict=True)
            choices = [dialect.as_lanes(context, builder, *pair, kind) for pair in pairs]
            return dialect.select(builder, values[0], *choices)

        return kind(condition, yes, no), lower

    return dialect.extending.intrinsic(where)
