"""One world's value in a GPU thread.

It is a type of its own, because Numba's float32 would widen on meeting a plain number.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import extending, types
from numba.cuda.extending import intrinsic, models, register_model
from numba.cuda.typing import templates

from boxjump.kernels.simd.arithmetic import Dialect, define_operators, define_where, float_function


class Lane(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lane({element})")


MASK = Lane(types.boolean)


@register_model(Lane)
class _LaneModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lane) -> None:
        super().__init__(manager, kind, manager.lookup(kind.element).get_value_type())


def _as_lane(context: Any, builder: Any, value: Any, given: Any, wanted: Lane) -> Any:
    """Convert a plain number. A lane must be of the wanted type already: different ones never mix silently."""
    if not isinstance(given, Lane):
        return context.cast(builder, value, given, wanted.element)
    if given != wanted:
        raise TypeError(f"{given} is used as {wanted}")
    return value


def _negate(builder: Any, element: Any, value: Any) -> Any:
    # NVVM's dialect of LLVM has no fneg.
    return builder.fsub(value.type(-0.0), value) if isinstance(element, types.Float) else builder.neg(value)


def _magnitude(builder: Any, element: Any, value: Any) -> Any:
    """Clear a float's sign bit, as NVVM refuses llvm.fabs."""
    if not isinstance(element, types.Float):
        raise TypeError(f"abs is not defined on a lane of {element}")
    bits = ir.IntType(element.bitwidth)
    return builder.bitcast(builder.and_(builder.bitcast(value, bits), bits((1 << bits.width - 1) - 1)), value.type)


GPU = Dialect(Lane, extending, templates, _as_lane, _negate, _magnitude, float_function("fma"))
define_operators(GPU)
where = define_where(GPU)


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
