"""Vector arithmetic for kernels, which numba would otherwise do one float at a time.

A vector is `size` floats from an offset in a flat array, and `size` is a multiple of WIDTH.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 8
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_FAST = ("contract", "reassoc")


def _pointers(context: Any, builder: Any, signature: Any, args: Any, *starts: Any) -> list[Any]:
    """`args` begin with the array and the size."""
    array, size = context.make_array(signature.args[0])(context, builder, args[0]), args[1]
    for start in starts if context.enable_boundscheck else ():
        for offset in start, builder.add(start, builder.sub(size, _INT64(1))):
            cgutils.do_boundscheck(context, builder, offset, array.nitems)
    return [builder.bitcast(builder.gep(array.data, [at]), _FLOATS.as_pointer()) for at in starts]


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, WIDTH)(order))


def _plus_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=_FAST), flags=_FAST)


@intrinsic
def dot(_typing: Any, array: Any, size: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _pointers(context, builder, signature, args, *args[2:])
        total = cgutils.alloca_once(builder, _FLOATS)
        builder.store(_FLOATS(None), total)
        with cgutils.for_range(builder, builder.udiv(args[1], _INT64(WIDTH))) as loop:
            parts = [builder.load(builder.gep(v, [loop.index]), align=4) for v in vectors]
            builder.store(_plus_product(builder, builder.load(total), *parts), total)
        sums = builder.load(total)
        for step in 4, 2, 1:
            sums = builder.fadd(sums, _shuffled(builder, sums, [i ^ step for i in range(WIDTH)]))
        return builder.extract_element(sums, _INT32(0))

    return types.float32(array, types.int64, types.int64, types.int64), generate


@intrinsic
def attract(_typing: Any, array: Any, size: Any, left: Any, right: Any, factor: Any) -> Any:
    """Add `factor` times each of two vectors to the other."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _pointers(context, builder, signature, args, *args[2:4])
        first = builder.insert_element(_FLOATS(None), args[4], _INT32(0))
        factors = _shuffled(builder, first, [0] * WIDTH)
        with cgutils.for_range(builder, builder.udiv(args[1], _INT64(WIDTH))) as loop:
            places = [builder.gep(vector, [loop.index]) for vector in vectors]
            parts = [builder.load(place, align=4) for place in places]
            for place, own, other in zip(places, parts, reversed(parts), strict=True):
                builder.store(_plus_product(builder, own, factors, other), place, align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, types.int64, types.float32), generate
