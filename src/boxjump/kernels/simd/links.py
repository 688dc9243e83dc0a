"""What moves values between a block's lanes. A GPU's thread has only one lane, so these have no form there.

A *link* says where one lane's value of a field lies in a table. A field of QUADS holds four values for each lane, side
by side, so that one plain load fetches them. A table's quads share their links, as do its INTS. Shuffles are
cheapest within each four lanes, so lanes k, k + 4 and so on have their quads in the field's vector k.
"""

from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from boxjump.kernels.simd.arithmetic import call_llvm
from boxjump.kernels.simd.memory import spill, transpose_fours
from boxjump.kernels.simd.target import LANES
from boxjump.kernels.simd.values import I32, I64, Lanes, shuffle

Links: TypeAlias = Any  # from `links_in`

_INTS, _LINKS = Lanes(types.int32), types.CPointer(types.int32)


class _Field(NamedTuple):
    lanes: Lanes
    is_quads: bool
    offset: int

    def address(self, builder: Any, row: Any) -> Any:
        return builder.bitcast(builder.gep(row, [I64(self.offset)]), self.lanes.vector.element.as_pointer())


def _field(rows: Any, name: Any) -> _Field:
    """The field of a row or a table that a string constant names."""
    stored = rows.record.typeof(name.literal_value)
    return _Field(Lanes(stored.dtype), stored.ndim == 2, rows.record.offset(name.literal_value))


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, first, second, list(range(2 * first.type.count))) for first, second in pairs]
    return parts[0]


def _follow(builder: Any, start: Any, links: Any, lane: int) -> Any:
    return builder.gep(start, [builder.zext(builder.load(builder.gep(links, [I32(lane)])), I64)])


@intrinsic(prefer_literal=True)
def link_to(typing: Any, table: Any, name: Any, rows: Any, lanes: Any) -> Any:
    """The links to a field in these rows and lanes. The lanes count modulo LANES."""
    is_quads = _field(table, name).is_quads

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        def each(number: int) -> Any:
            return ir.Constant(_INTS.vector, number)

        word = builder.and_(values[3], each(LANES - 4 if is_quads else LANES - 1))
        if is_quads:
            word = builder.add(word, builder.mul(builder.and_(values[3], each(3)), each(LANES)))
        return builder.add(builder.mul(values[2], each(table.record.size // 4)), word)

    return _INTS(table, name, _INTS, _INTS), lower


@intrinsic(prefer_literal=True)
def links_in(typing: Any, row: Any, name: Any) -> Any:
    """A field of links, by its address: following them takes one lane at a time, which is fastest from memory."""
    field = _field(row, name)
    return _LINKS(row, name), lambda _, builder, __, values: field.address(builder, values[0])


@intrinsic(prefer_literal=True)
def store_quads(typing: Any, row: Any, name: Any, given: Any) -> Any:
    """Set a field of quads from a tuple of four values, or of only the first or the first three."""
    field = _field(row, name)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        start = builder.bitcast(field.address(builder, values[0]), field.lanes.vector.as_pointer())
        columns = [builder.extract_value(values[2], index) for index in range(len(given))]
        for index, vector in enumerate(transpose_fours(builder, columns)):
            builder.store(vector, builder.gep(start, [I32(index)]), align=4)

    return types.void(row, name, types.UniTuple(field.lanes, len(given))), lower


@intrinsic(prefer_literal=True)
def load_linked(typing: Any, table: Any, name: Any, links: Any) -> Any:
    """The four values that a field of quads holds at each link."""
    field = _field(table, name)
    piece = ir.VectorType(field.lanes.vector.element, 4).as_pointer()

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        start = field.address(builder, values[0])
        addresses = (builder.bitcast(_follow(builder, start, values[2], lane), piece) for lane in range(LANES))
        loaded = [builder.load(address, align=4) for address in addresses]
        columns = transpose_fours(builder, [_join(builder, loaded[k::4]) for k in range(4)])
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(field.lanes, 4)(table, name, _LINKS), lower


@intrinsic(prefer_literal=True)
def store_linked(typing: Any, table: Any, name: Any, links: Any, value: Any) -> Any:
    """Set a field of INTS at each lane's link, to that lane's value."""
    field = _field(table, name)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        start = field.address(builder, values[0])
        own = spill(builder, values[3])
        for lane in range(LANES):
            builder.store(own(lane), _follow(builder, start, values[2], lane))

    return types.void(table, name, _LINKS, _INTS), lower


def _reduction(operation: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return builder.sext(call_llvm(builder, f"llvm.vector.reduce.{operation}.v{LANES}i32", I32, values[0]), I64)

    return intrinsic(lambda typing, values: (types.int64(_INTS), lower))


# One number from all the lanes' integers: the greatest, and the bits that any has.
lane_maximum = _reduction("smax")
lane_union = _reduction("or")


@intrinsic
def sum_before(typing: Any, values: Any) -> Any:
    """In each lane, the sum of the lower lanes' integers."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        total, zeros = values[0], ir.Constant(_INTS.vector, None)
        for shift in (1 << power for power in range(LANES.bit_length() - 1)):
            total = builder.add(total, shuffle(builder, zeros, total, list(range(LANES - shift, 2 * LANES - shift))))
        return builder.sub(total, values[0])

    return _INTS(_INTS), lower
