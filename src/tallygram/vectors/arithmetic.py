"""Vector arithmetic for kernels, which numba would otherwise do one float at a time.

A vector is `size` floats from an offset in a flat array, and `size` is a multiple of WIDTH.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from tallygram.kernels.intrinsics import (
    INT32,
    INT64,
    Array,
    Float,
    Int,
    in_every_lane,
    operation,
    pointer,
)

WIDTH = 8
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_FAST = ("contract", "reassoc")


def _vectors(builder: Any, array: Array, size: Int, *starts: Int) -> list[Any]:
    return [pointer(builder, array, start, size, _FLOATS) for start in starts]


def _plus_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=_FAST), flags=_FAST)


@operation
def dot(builder: Any, array: Array, size: Int, left: Int, right: Int) -> Float:
    vectors = _vectors(builder, array, size, left, right)
    total = cgutils.alloca_once(builder, _FLOATS)
    builder.store(_FLOATS(None), total)
    with cgutils.for_range(builder, builder.udiv(size, INT64(WIDTH))) as loop:
        parts = [builder.load(builder.gep(vector, [loop.index]), align=4) for vector in vectors]
        builder.store(_plus_product(builder, builder.load(total), *parts), total)
    sums = builder.load(total)
    for step in 4, 2, 1:
        partners = ir.VectorType(INT32, WIDTH)([lane ^ step for lane in range(WIDTH)])
        sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
    return builder.extract_element(sums, INT32(0))


@operation
def attract(builder: Any, array: Array, size: Int, left: Int, right: Int, factor: Float) -> None:
    """Add `factor` times each of two vectors to the other."""
    vectors = _vectors(builder, array, size, left, right)
    factors = in_every_lane(builder, _FLOATS, factor)
    with cgutils.for_range(builder, builder.udiv(size, INT64(WIDTH))) as loop:
        places = [builder.gep(vector, [loop.index]) for vector in vectors]
        parts = [builder.load(place, align=4) for place in places]
        for place, own, other in zip(places, parts, reversed(parts), strict=True):
            builder.store(_plus_product(builder, own, factors, other), place, align=4)
