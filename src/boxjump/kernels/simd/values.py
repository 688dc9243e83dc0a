"""The CPU's vector type: conversions, and what works across its lanes."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import intrinsic, models, register_model

from boxjump.kernels.cpus import IS_ARM, IS_X86
from boxjump.kernels.simd.arithmetic import (
    Dialect,
    call_llvm,
    define_operators,
    define_where,
    float_function,
    instruction,
    llvm_name,
)
from boxjump.kernels.simd.target import HAS_MASK_REGISTERS, LANES

I32, I64 = ir.IntType(32), ir.IntType(64)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: I32,
    types.uint64: I64,
    types.boolean: ir.IntType(1) if HAS_MASK_REGISTERS else I32,  # or else 0 and -1
}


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


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def broadcast(builder: Any, scalar: Any, count: int = LANES) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, scalar, I32(0)), blank, [0] * count)


def fence(builder: Any, vector: Any) -> Any:
    """The same value, which LLVM cannot merge with the instructions around it. It costs none itself."""
    kind = ir.VectorType(ir.DoubleType() if vector.type.element in (I64, ir.DoubleType()) else ir.FloatType(), LANES)
    fenced = call_llvm(builder, f"llvm.arithmetic.fence.{llvm_name(kind)}", kind, builder.bitcast(vector, kind))
    return builder.bitcast(fenced, vector.type)


def to_mask(builder: Any, truths: Any) -> Any:
    """From a bit a lane. Without the fence, LLVM would narrow it again, and then widen it for each use."""
    return truths if HAS_MASK_REGISTERS else fence(builder, builder.sext(truths, MASK.vector))


def to_truths(builder: Any, chosen: Any) -> Any:
    return chosen if HAS_MASK_REGISTERS else builder.icmp_signed("<", chosen, _repeated(chosen.type, 0))


def select(builder: Any, chosen: Any, yes: Any, no: Any) -> Any:
    """Where one side is zeros, an `and` with the mask is cheaper than a blend."""
    if not HAS_MASK_REGISTERS and yes.type.element in (I32, ir.FloatType()):
        if _is_zeros(no):
            return _keep(builder, chosen, yes)
        if _is_zeros(yes):
            return _keep(builder, builder.not_(chosen), no)
    return builder.select(to_truths(builder, chosen), yes, no)


def _is_zeros(vector: Any) -> bool:
    return isinstance(vector, ir.Constant) and vector == _repeated(vector.type, 0)


def _keep(builder: Any, chosen: Any, vector: Any) -> Any:
    return builder.bitcast(builder.and_(chosen, builder.bitcast(vector, chosen.type)), vector.type)


def _repeated(kind: Any, number: float) -> Any:
    return ir.Constant(kind, None if repr(number) in ("0", "0.0") else number)


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """`value` itself if it is a vector, else the number repeated."""
    if isinstance(given, Lanes):
        return value
    known = getattr(value, "constant", None)
    if isinstance(known, int | float) and wanted.element in (types.float32, types.float64):
        return _repeated(wanted.vector, float(known))
    if isinstance(known, int) and wanted.element == types.int32:
        return _repeated(wanted.vector, known)
    number = context.cast(builder, value, given, wanted.element)
    return broadcast(builder, builder.sext(number, wanted.vector.element) if wanted == MASK else number)


CPU = Dialect(
    Lanes,
    extending,
    templates,
    as_vector,
    instruction("fneg", "neg"),
    float_function("fabs"),
    float_function("fmuladd"),
    to_mask,
    select,
)
define_operators(CPU)
where = define_where(CPU)


def _conversion(element: Any) -> Any:
    wanted = Lanes(element)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        (given,), (value,) = signature.args, values
        if given == wanted or not isinstance(given, Lanes):
            return as_vector(context, builder, value, given, wanted)
        if given == MASK:
            return select(builder, value, _repeated(wanted.vector, 1), _repeated(wanted.vector, 0))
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
def any_lane(typing: Any, condition: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(to_truths(builder, values[0]), bits), bits(0))

    return types.boolean(MASK), lower


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2 and so on."""
    kind = Lanes(types.int32)
    return kind(), lambda *_: ir.Constant(kind.vector, list(range(LANES)))


@intrinsic
def roll(typing: Any, values: Any, up: Any) -> Any:
    """Move each lane's value to the next lane up, or else down, round a ring."""

    def lower(context: Any, builder: Any, signature: Any, given: list[Any]) -> Any:
        picks = ([(lane - shift) % LANES for lane in range(LANES)] for shift in (1, -1))
        return builder.select(given[1], *(shuffle(builder, given[0], given[0], each) for each in picks))

    return values(values, types.boolean), lower


@intrinsic
def lane_bits(typing: Any, condition: Any) -> Any:
    """A mask as a plain number, with a bit for each lane. A load waits far less for its store than for a mask's."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return builder.zext(builder.bitcast(to_truths(builder, values[0]), ir.IntType(LANES)), I64)

    return types.int64(MASK), lower


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    """The upper 64 bits of the product of two vectors of words."""
    kind, wide = Lanes(types.uint64), ir.VectorType(ir.IntType(128), LANES)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, ir.Constant(wide, [64] * LANES)), kind.vector)

    return kind(kind, kind), lower


# x86's MXCSR has one bit for results and one for operands. ARM's FPCR.FZ covers both.
_FLUSH_BITS = 0x8040 if IS_X86 else 1 << 24


def _access_mxcsr(builder: Any, instruction: str, mode: Any) -> Any:
    slot = cgutils.alloca_once_value(builder, mode)
    call_llvm(builder, f"llvm.x86.sse.{instruction}", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    return builder.load(slot)


def _get_float_mode(builder: Any) -> Any:
    if IS_ARM:
        return builder.trunc(call_llvm(builder, "llvm.aarch64.get.fpcr", I64), I32)  # the upper half is reserved
    return _access_mxcsr(builder, "stmxcsr", I32(0)) if IS_X86 else I32(0)


def _set_float_mode(builder: Any, mode: Any) -> None:
    if IS_ARM:
        call_llvm(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), builder.zext(mode, I64))
    elif IS_X86:
        _access_mxcsr(builder, "ldmxcsr", mode)


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Treat floats under 1e-38 as 0 on this thread, and return the mode that `restore_denormals` takes.

    A settling pile's speeds decay through that range, where x86 takes over a hundred cycles per instruction. ARM
    flushes them too, so that it gives the same bytes.
    """

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        mode = _get_float_mode(builder)
        _set_float_mode(builder, builder.or_(mode, I32(_FLUSH_BITS)))
        return mode

    return types.int32(), lower


@intrinsic
def keep_denormals(typing: Any) -> Any:
    """The reverse of `flush_denormals`, with the same result."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        mode = _get_float_mode(builder)
        _set_float_mode(builder, builder.and_(mode, I32(~_FLUSH_BITS)))
        return mode

    return types.int32(), lower


@intrinsic
def restore_denormals(typing: Any, mode: Any) -> Any:
    return types.none(types.int32), lambda _, builder, __, values: _set_float_mode(builder, values[0])
