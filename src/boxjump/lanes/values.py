"""The vector type, and its arithmetic."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from boxjump.lanes.target import IS_X86, LANES

I32 = ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: I32,
    types.uint64: ir.IntType(64),
    types.boolean: ir.IntType(1),
}
_NUMBERS = (types.Number, types.Boolean)


class Lanes(types.Type):  # type: ignore[misc]
    """One `element` for each world of a block."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.element], LANES)


MASK = Lanes(types.boolean)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def llvm_name(kind: Any) -> str:
    """A type as the names of LLVM's intrinsics spell it."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{llvm_name(kind.element)}"
    return str(kind.intrinsic_name)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def broadcast(builder: Any, scalar: Any, count: int = LANES) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, scalar, I32(0)), blank, [0] * count)


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """`value` itself if it is a vector, else the number repeated."""
    if isinstance(given, Lanes):
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.element))


def common_type(*operands: Any) -> Lanes | None:
    """The one vector type among vectors and numbers; different vector types never mix silently."""
    vectors = {operand for operand in operands if not isinstance(operand, _NUMBERS)}
    only = vectors.pop() if len(vectors) == 1 else None
    return only if isinstance(only, Lanes) else None


def _define(function: Any, arity: int, emit: Callable[..., Any], result: Lanes | None = None) -> None:
    """Teach Numba `function` on vectors. `emit` takes the builder, the element type and the operands."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            kind = common_type(*operands)
            return (result or kind)(*operands) if kind is not None and len(operands) == arity else None

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        kind = common_type(*signature.args)
        assert kind is not None
        operands = [as_vector(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, kind.element, *operands)

    lower_builtin(function, *[Lanes] * arity)(lower)
    for number in _NUMBERS if arity == 2 else ():
        lower_builtin(function, Lanes, number)(lower)
        lower_builtin(function, number, Lanes)(lower)


def _instruction(for_floats: str | None, for_integers: str | None) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        name = for_floats if isinstance(element, types.Float) else for_integers
        if name is None:
            raise TypeError(f"{for_floats or for_integers} is not defined on lanes of {element}")
        return getattr(builder, name)(*operands)

    return emit


def _sum(subtract: bool) -> Callable[..., Any]:
    """Add or subtract, fusing a float32 product that is an operand.

    Fusing here, by the shape of the source, gives every copy of an expression the same rounding. LLVM's own
    contraction may round two copies differently, and which copy runs can depend on the other lanes.
    """
    plain = _instruction("fsub", "sub") if subtract else _instruction("fadd", "add")

    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        signed = builder.fneg if subtract else lambda value: value
        if element == types.float32 and getattr(right, "opname", None) == "fmul":
            operands = signed(right.operands[0]), right.operands[1], left
        elif element == types.float32 and getattr(left, "opname", None) == "fmul":
            operands = left.operands[0], left.operands[1], signed(right)
        else:
            return plain(builder, element, left, right)
        return call_llvm(builder, f"llvm.fmuladd.{llvm_name(left.type)}", left.type, *operands)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if element == types.int32 else builder.icmp_unsigned)(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, element, a, b: builder.select(_comparison(symbol)(builder, element, a, b), a, b)


def _float_function(name: str) -> Callable[..., Any]:
    return lambda builder, _, value: call_llvm(builder, f"llvm.{name}.{llvm_name(value.type)}", value.type, value)


def sqrt(value: Any) -> Any:
    raise TypeError("sqrt works on lanes, inside a kernel")


def floor(value: Any) -> Any:
    raise TypeError("floor works on lanes, inside a kernel")


for _name, _emit in {
    "add": _sum(subtract=False),
    "sub": _sum(subtract=True),
    "mul": _instruction("fmul", "mul"),
    "truediv": _instruction("fdiv", None),
    "and": _instruction(None, "and_"),
    "or": _instruction(None, "or_"),
    "xor": _instruction(None, "xor"),
    "lshift": _instruction(None, "shl"),
    "rshift": _instruction(None, "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), 2, _emit)
    _define(getattr(operator, f"__i{_name}__"), 2, _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, _comparison(_symbol), MASK)
_define(operator.neg, 1, _instruction("fneg", "neg"))
_define(operator.invert, 1, lambda builder, _, value: builder.xor(value, ir.Constant(value.type, [-1] * LANES)))
_define(min, 2, _extreme("<"))
_define(max, 2, _extreme(">"))
_define(abs, 1, _float_function("fabs"))
_define(sqrt, 1, _float_function("sqrt"))
_define(floor, 1, _float_function("floor"))


def _conversion(element: Any) -> Any:
    wanted = Lanes(element)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        (given,), (value,) = signature.args, values
        if given == wanted or not isinstance(given, Lanes):
            return as_vector(context, builder, value, given, wanted)
        if not isinstance(element, types.Float):
            convert = builder.fptosi if isinstance(given.element, types.Float) else builder.zext
        elif isinstance(given.element, types.Float):
            convert = builder.fpext if element == types.float64 else builder.fptrunc
        else:
            convert = builder.sitofp if given.element == types.int32 else builder.uitofp
        return convert(value, wanted.vector)

    return intrinsic(lambda typing, value: (wanted(value), lower))


# Each converts a vector, or repeats a number. True becomes 1, and floats become integers by truncation.
floats = _conversion(types.float32)
doubles = _conversion(types.float64)
ints = _conversion(types.int32)
words = _conversion(types.uint64)
mask = _conversion(types.boolean)


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where `condition` holds, else `no`. Two plain numbers give float32 or int32 lanes."""
    kind = common_type(yes, no)
    if isinstance(yes, _NUMBERS) and isinstance(no, _NUMBERS):
        kind = Lanes(types.float32 if isinstance(yes, types.Float) or isinstance(no, types.Float) else types.int32)
    if kind is None or condition != MASK:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        choices = as_vector(context, builder, values[1], yes, kind), as_vector(context, builder, values[2], no, kind)
        return builder.select(values[0], *choices)

    return kind(condition, yes, no), lower


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(MASK), lower


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2 and so on."""
    kind = Lanes(types.int32)
    return kind(), lambda *_: ir.Constant(kind.vector, list(range(LANES)))


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    """The upper 64 bits of the product of two vectors of words."""
    kind, wide = Lanes(types.uint64), ir.VectorType(ir.IntType(128), LANES)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, ir.Constant(wide, [64] * LANES)), kind.vector)

    return kind(kind, kind), lower


def _access_float_mode(builder: Any, instruction: str, mode: Any) -> Any:
    if not IS_X86:
        return mode
    slot = cgutils.alloca_once_value(builder, mode)
    call_llvm(builder, f"llvm.x86.sse.{instruction}", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    return builder.load(slot)


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Treat floats under 1e-38 as 0 on this thread, and return the mode that `restore_denormals` takes.

    A settling pile's speeds decay through that range, where x86 takes over a hundred cycles per instruction.
    """

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        mode = _access_float_mode(builder, "stmxcsr", I32(0))
        _access_float_mode(builder, "ldmxcsr", builder.or_(mode, I32(0x8040)))  # flush to zero, denormals are zero
        return mode

    return types.int32(), lower


@intrinsic
def restore_denormals(typing: Any, mode: Any) -> Any:
    return types.int32(types.int32), lambda _, builder, __, values: _access_float_mode(builder, "ldmxcsr", values[0])
