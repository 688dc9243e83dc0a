"""One world's value in a GPU thread, and its arithmetic.

It is a type of its own, because Numba's float32 would widen on meeting a plain number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic, lower_builtin, models, register_model
from numba.cuda.typing.templates import AbstractTemplate, infer_global

_NUMBERS = (types.Number, types.Boolean)


class Lane(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lane({element})")


MASK = Lane(types.boolean)


@register_model(Lane)
class _LaneModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lane) -> None:
        super().__init__(manager, kind, manager.lookup(kind.element).get_value_type())


def as_element(context: Any, builder: Any, value: Any, given: Any, element: Any) -> Any:
    """Convert a plain number. A lane must hold `element` already: different ones never mix silently."""
    if not isinstance(given, Lane):
        return context.cast(builder, value, given, element)
    if given.element != element:
        raise TypeError(f"{given} is used as {element}")
    return value


def _common_type(*operands: Any) -> Lane | None:
    lanes = {operand for operand in operands if not isinstance(operand, _NUMBERS)}
    only = lanes.pop() if len(lanes) == 1 else None
    return only if isinstance(only, Lane) else None


def _define(function: Any, arity: int, emit: Callable[..., Any], result: Lane | None = None) -> None:
    """Teach numba-cuda `function` on lanes. `emit` takes the builder, the element type and the operands."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            kind = _common_type(*operands)
            return (result or kind)(*operands) if kind is not None and len(operands) == arity else None

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        kind = _common_type(*signature.args)
        assert kind is not None
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, kind.element, *[as_element(context, builder, *pair, kind.element) for pair in pairs])

    lower_builtin(function, *[Lane] * arity)(lower)
    for number in _NUMBERS if arity == 2 else ():
        lower_builtin(function, Lane, number)(lower)
        lower_builtin(function, number, Lane)(lower)


def _instruction(for_floats: str | None, for_integers: str | None) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        name = for_floats if isinstance(element, types.Float) else for_integers
        if name is None:
            raise TypeError(f"{for_floats or for_integers} is not defined on a lane of {element}")
        return getattr(builder, name)(*operands)

    return emit


def _float_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        kind = operands[0].type
        signature, full_name = ir.FunctionType(kind, [kind] * len(operands)), f"llvm.{name}.{kind.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), operands)

    return emit


def _negate(builder: Any, element: Any, value: Any) -> Any:
    # NVVM's dialect of LLVM has no fneg.
    return builder.fsub(value.type(-0.0), value) if isinstance(element, types.Float) else builder.neg(value)


def _magnitude(builder: Any, element: Any, value: Any) -> Any:
    """Clear a float's sign bit, as NVVM refuses llvm.fabs."""
    if not isinstance(element, types.Float):
        raise TypeError(f"abs is not defined on a lane of {element}")
    bits = ir.IntType(element.bitwidth)
    return builder.bitcast(builder.and_(builder.bitcast(value, bits), bits((1 << bits.width - 1) - 1)), value.type)


def _sum(subtract: bool) -> Callable[..., Any]:
    """Add or subtract, fusing the same float32 products as the CPU does."""
    plain, fused = _instruction("fsub", "sub") if subtract else _instruction("fadd", "add"), _float_function("fma")

    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        def signed(value: Any) -> Any:
            return _negate(builder, element, value) if subtract else value

        if element == types.float32 and getattr(right, "opname", None) == "fmul":
            return fused(builder, element, signed(right.operands[0]), right.operands[1], left)
        if element == types.float32 and getattr(left, "opname", None) == "fmul":
            return fused(builder, element, *left.operands, signed(right))
        return plain(builder, element, left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if element == types.int32 else builder.icmp_unsigned)(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, element, a, b: builder.select(_comparison(symbol)(builder, element, a, b), a, b)


def sqrt(value: Any) -> Any:
    raise TypeError("sqrt works on a lane, inside a kernel")


def floor(value: Any) -> Any:
    raise TypeError("floor works on a lane, inside a kernel")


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
_define(operator.neg, 1, _negate)
_define(operator.invert, 1, _instruction(None, "not_"))  # a mask is one bit, so this is logical
_define(min, 2, _extreme("<"))
_define(max, 2, _extreme(">"))
_define(abs, 1, _magnitude)
_define(sqrt, 1, _float_function("sqrt"))
_define(floor, 1, _float_function("floor"))


def _conversion(element: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        (given,), (value,) = signature.args, values
        return context.cast(builder, value, given.element if isinstance(given, Lane) else given, element)

    return intrinsic(lambda typing, value: (Lane(element)(value), lower))


floats = _conversion(types.float32)
doubles = _conversion(types.float64)
ints = _conversion(types.int32)
words = _conversion(types.uint64)
mask = _conversion(types.boolean)


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    kind = _common_type(yes, no)
    if isinstance(yes, _NUMBERS) and isinstance(no, _NUMBERS):
        kind = Lane(types.float32 if isinstance(yes, types.Float) or isinstance(no, types.Float) else types.int32)
    if kind is None or condition != MASK:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        pairs = zip(values[1:], (yes, no), strict=True)
        return builder.select(values[0], *[as_element(context, builder, *pair, kind.element) for pair in pairs])

    return kind(condition, yes, no), lower


@intrinsic
def plain(typing: Any, value: Any) -> Any:
    """The lane's value as an ordinary number."""
    return value.element(value), lambda _, __, ___, values: values[0]


@intrinsic
def lane(typing: Any, value: Any) -> Any:
    """An ordinary number as a lane of its own type."""
    return Lane(value)(value), lambda _, __, ___, values: values[0]


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    return types.boolean(MASK), lambda _, __, ___, values: values[0]


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    kind, wide = Lane(types.uint64), ir.IntType(128)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, wide(64)), values[0].type)

    return kind(kind, kind), lower
