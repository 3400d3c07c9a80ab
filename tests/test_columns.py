import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import shrunk
from tallygram.columns.blocks import Workspace
from tallygram.execution.budget import Budget


@pytest.mark.parametrize("dtype", ["i8", "i4", "u8", "u4", "f8", "f4", "u1", "?"])
@given(seed=st.integers(0, 999), size=st.integers(1, 1500), pool=st.sampled_from([1e-9, 0.4]))
def test_a_column_gives_back_every_bit(dtype, seed, size, pool):
    generator = np.random.default_rng(seed)
    with shrunk(block=320, pool_share=pool):
        space = Workspace(Budget.of("1G", 1), ".")
    for width in range(0, 64, 1 + seed % 3):
        numbers = generator.integers(-(1 << 63), (1 << 63) - 1, size) >> width
        whole = dtype.replace("f", "i")
        values = (numbers if seed % 2 else numbers + (1 << 40)).astype(whole).view(dtype)
        column = space.stored([values], dtype)
        start, end = sorted(generator.integers(0, size + 1, 2).tolist())
        assert column.read(0, size).tobytes() == values.tobytes()
        assert column.read(start, end).tobytes() == values[start:end].tobytes()
        assert dtype[0] != "i" or column.least == values.min()
