"""The few machine operations that kernels need and numba has no word for."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT32, INT64 = ir.IntType(32), ir.IntType(64)
LANES = 32
STREAMS = 4
# For an index known not to be negative: it spares numba its test for counting from the end.
unsigned: Any = np.uint64
# An operation's numbers: LLVM's values while it is written, and of these types in a kernel.
Int = Annotated[Any, types.int64]
Float = Annotated[Any, types.float32]


class Array(NamedTuple):
    """An array or bytes, as an operation is given it."""

    context: Any
    start: Any
    size: Any
    element: Any


def operation(write: Callable[..., Any]) -> Any:
    """`write` emits LLVM code through its first argument. Kernels call it with the others."""
    _, *parameters, result = write.__annotations__.values()

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [
            _opened(context, builder, kind, value) if wanted is Array else value
            for wanted, kind, value in zip(parameters, signature.args, values, strict=True)
        ]
        answer = write(builder, *given)
        return context.get_dummy_value() if result is None else answer

    @wraps(write)
    def typed(_typing: Any, *kinds: Any) -> Any:
        pairs = zip(parameters, kinds, strict=True)
        taken = [kind if wanted is Array else get_args(wanted)[1] for wanted, kind in pairs]
        return (types.none if result is None else get_args(result)[1])(*taken), generate

    return intrinsic(typed)


def _opened(context: Any, builder: Any, kind: Any, value: Any) -> Array:
    array = context.make_array(kind)(context, builder, value)
    return Array(context, array.data, array.nitems, context.get_data_type(kind.dtype))


def pointer(builder: Any, array: Array, index: Int, count: Int, kind: Any) -> Any:
    """To `count` elements from `index` on, taken as of this `kind`. Tests check the bounds."""
    if array.context.enable_boundscheck:
        for edge in index, builder.add(index, builder.sub(count, INT64(1))):
            cgutils.do_boundscheck(array.context, builder, edge, array.size)
    return builder.bitcast(builder.gep(array.start, [index]), kind.as_pointer())


def _byte(builder: Any, array: Array, position: Int) -> Any:
    return builder.gep(builder.bitcast(array.start, cgutils.voidptr_t), [position])


@operation
def load64(builder: Any, data: Array, position: Int) -> Int:
    """The eight bytes at `data[position:]`, little-endian."""
    return builder.load(pointer(builder, data, position, INT64(8), INT64), align=1)


@operation
def store64(builder: Any, data: Array, position: Int, value: Int) -> None:
    """Overwrite the eight bytes at `data[position:]`."""
    builder.store(value, pointer(builder, data, position, INT64(8), INT64), align=1)


@operation
def prefetch(builder: Any, array: Array, byte: Int) -> None:
    """Start loading the array's cache line at this byte offset. Any offset is safe."""
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    read, keep_close, data_cache = INT32(0), INT32(3), INT32(1)
    builder.call(function, [_byte(builder, array, byte), read, keep_close, data_cache])


@operation
def add_to(builder: Any, array: Array, index: Int, amount: Int) -> None:
    """`array[index] += amount`, as one step that no other thread can come between."""
    place = pointer(builder, array, index, INT64(1), array.element)
    builder.atomic_rmw("add", place, builder.trunc(amount, array.element), "monotonic")


@operation
def trailing_zeros(builder: Any, value: Int) -> Int:
    return builder.cttz(value, cgutils.false_bit)


@operation
def leading_zeros(builder: Any, value: Int) -> Int:
    return builder.ctlz(value, cgutils.false_bit)


@operation
def ones(builder: Any, value: Int) -> Int:
    """How many bits are set."""
    return builder.ctpop(value)


def _vector(builder: Any, array: Array, start: Int, lanes: int = LANES) -> Any:
    return pointer(builder, array, start, INT64(lanes), ir.VectorType(array.element, lanes))


def in_every_lane(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, vector.count)(None))


def _compared(builder: Any, operator: str, array: Array, start: Int, other: Any) -> Int:
    """`other` is a number, or has one for each lane."""
    lanes = builder.load(_vector(builder, array, start), align=1)
    others = other if other.type == lanes.type else in_every_lane(builder, lanes.type, other)
    flags = builder.icmp_unsigned(operator, lanes, others)
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), INT64)


@operation
def equal_lanes(builder: Any, array: Array, start: Int, value: Int) -> Int:
    """Bit i is set if `array[start + i] == value`, for i below LANES."""
    return _compared(builder, "==", array, start, value)


@operation
def lower_lanes(builder: Any, array: Array, start: Int, value: Int) -> Int:
    """Bit i is set if `array[start + i] < value`, for i below LANES."""
    return _compared(builder, "<", array, start, value)


@operation
def equal_bytes(builder: Any, left: Array, start: Int, right: Array, other: Int) -> Int:
    """Bit i is set if `left[start + i] == right[other + i]`, for i below LANES."""
    theirs = builder.load(_vector(builder, right, other), align=1)
    return _compared(builder, "==", left, start, theirs)


@operation
def copy_lanes(builder: Any, source: Array, start: Int, target: Array, place: Int) -> None:
    """`target[place : place + LANES] = source[start : start + LANES]`."""
    lanes = builder.load(_vector(builder, source, start), align=1)
    builder.store(lanes, _vector(builder, target, place), align=1)


def _stream_parts(builder: Any, words: Array, first: Int, bit: Int) -> tuple[Any, ...]:
    """Pointers to the two words that hold the values at this bit, and the shifts into each."""
    index = builder.add(first, builder.mul(builder.lshr(bit, INT64(6)), INT64(STREAMS)))
    low = _vector(builder, words, index, STREAMS)
    high = _vector(builder, words, builder.add(index, INT64(STREAMS)), STREAMS)
    vector, shift = ir.VectorType(INT64, STREAMS), builder.and_(bit, INT64(63))
    # The rest is shifted by one and then by 63 - shift, since a shift by 64 is undefined.
    shifts = shift, INT64(1), builder.sub(INT64(63), shift)
    return low, high, *(in_every_lane(builder, vector, each) for each in shifts)


@operation
def read_streams(builder: Any, words: Array, first: Int, bit: Int, values: Array, at: Int) -> None:
    """From `words[first]` on, STREAMS streams of bits take a word each in turn.

    `values[at + i]` gets the 64 bits from this `bit` of stream i.
    """
    low, high, shift, one, rest = _stream_parts(builder, words, first, bit)
    upper = builder.shl(builder.shl(builder.load(high, align=1), one), rest)
    lower = builder.lshr(builder.load(low, align=1), shift)
    builder.store(builder.or_(lower, upper), _vector(builder, values, at, STREAMS), align=1)


@operation
def write_streams(builder: Any, words: Array, first: Int, bit: Int, values: Array, at: Int) -> None:
    """The reverse of `read_streams`. It only sets bits, so the words begin as zeros."""
    low, high, shift, one, rest = _stream_parts(builder, words, first, bit)
    given = builder.load(_vector(builder, values, at, STREAMS), align=1)
    parts = builder.shl(given, shift), builder.lshr(builder.lshr(given, one), rest)
    for word, part in zip((low, high), parts, strict=True):
        builder.store(builder.or_(builder.load(word, align=1), part), word, align=1)


def _array(context: Any, builder: Any, kind: Any, data: Any, *shape: Any) -> Any:
    """Of one dimension or two."""
    array, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    width = INT64(context.get_abi_sizeof(element))
    strides = [*(builder.mul(columns, width) for columns in shape[1:]), width]
    fields = {"shape": list(shape), "strides": strides, "itemsize": width, "meminfo": None}
    context.populate_array(array, data=builder.bitcast(data, element.as_pointer()), **fields)
    return array._getvalue()


@intrinsic(prefer_literal=True)
def on_stack(_typing: Any, rows: Any, columns: Any, dtype: Any) -> Any:
    """A matrix of constant shape that lasts until the kernel returns, and costs no allocation."""
    kind = types.Array(dtype.dtype, 2, "C")

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        size = rows.literal_value * columns.literal_value
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size)
        return _array(context, builder, kind, data, *args[:2])

    return kind(rows, columns, dtype), generate


@intrinsic
def as_row(_typing: Any, buffer: Any, size: Any) -> Any:
    """The start of an array or a bytearray, as a matrix with one row of 64-bit integers."""
    kind = types.Array(types.int64, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = _opened(context, builder, buffer, args[0]).start
        return _array(context, builder, kind, data, INT64(1), args[1])

    return kind(buffer, types.int64), generate


@intrinsic
def as_array(_typing: Any, buffer: Any, position: Any, size: Any, dtype: Any) -> Any:
    """`size` read-only elements from this byte of an array or bytes. The caller vouches for it."""
    kind = types.Array(dtype.dtype, 1, "C", readonly=True)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = _byte(builder, _opened(context, builder, buffer, args[0]), args[1])
        return _array(context, builder, kind, data, args[2])

    return kind(buffer, types.int64, types.int64, dtype), generate


@intrinsic(prefer_literal=True)
def row_as_tuple(_typing: Any, matrix: Any, row: Any, size: Any) -> Any:
    """Only the fields that are then used are loaded."""
    kind = types.UniTuple(matrix.dtype, size.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        source = _opened(context, builder, matrix, args[0])
        first = pointer(builder, source, builder.mul(args[1], args[2]), args[2], source.element)
        fields = [builder.load(builder.gep(first, [INT64(n)])) for n in range(kind.count)]
        return context.make_tuple(builder, kind, fields)

    return kind(matrix, types.int64, size), generate
