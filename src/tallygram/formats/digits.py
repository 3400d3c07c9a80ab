"""Reads decimal digits eight at a time, for the kernels that parse numbers."""

from tallygram.kernels.jit import inlined


@inlined
def number_of(eight: int, count: int) -> int:
    """The first `count` of eight bytes, as a number. Pairs are combined, then fours, then all."""
    number = ((eight << (32 - 4 * count)) << (32 - 4 * count)) & 0x0F0F0F0F0F0F0F0F
    number = (number * 10 + (number >> 8)) & 0x00FF00FF00FF00FF
    number = (number * 100 + (number >> 16)) & 0x0000FFFF0000FFFF
    return (number * 10000 + (number >> 32)) & 0xFFFFFFFF
